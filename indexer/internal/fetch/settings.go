package fetch

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rpc"
)

// Path is a schedule of the pipeline's stages.
type Path string

const (
	// Hot writes each window to the hot store, and seals from there.
	Hot Path = "hot"
	// Direct seals one window at a time.
	Direct Path = "direct"
	// Pipelined fetches, decodes and seals at once, and commits in order.
	Pipelined Path = "pipelined"
)

// Paths lists every path.
var Paths = []Path{Hot, Direct, Pipelined}

// MaxBlock keeps all arithmetic on block numbers clear of overflow.
const MaxBlock = 1 << 62

var (
	// ErrSettings means that a run was asked for that cannot be made.
	ErrSettings = errors.New("cannot backfill")
	// ErrNoGateway is the ErrSettings of a nest with documents and no gateway.
	ErrNoGateway = fmt.Errorf("%w: the nest has [[ipfs]], and no gateway is set", ErrSettings)
)

// SettingError is the ErrSettings of one setting that is out of range.
type SettingError struct {
	// Setting is its name in lower case, with a hyphen between words.
	Setting string
	Problem string
}

func (e *SettingError) Error() string {
	return fmt.Sprintf("%v: %s %s", ErrSettings, e.Setting, e.Problem)
}

func (e *SettingError) Unwrap() error { return ErrSettings }

// Settings is all that steers a run besides the nest and the answers. None of it changes a row.
// A tape keeps it as JSON, so that the run can be repeated exactly.
type Settings struct {
	// Endpoints are the URLs of JSON-RPC nodes, and Gateways those of IPFS gateways.
	Endpoints []string `json:"endpoints"`
	Gateways  []string `json:"gateways,omitempty"`
	// StateEndpoints, if any, answer contract calls instead of Endpoints.
	StateEndpoints []string `json:"state_endpoints,omitempty"`
	// TraceEndpoints, if any, serve traces instead of Endpoints.
	TraceEndpoints []string `json:"trace_endpoints,omitempty"`

	// To is the last block of a backfill. If it is nil, that is the last final one.
	To   *uint64 `json:"to,omitempty"`
	Path Path    `json:"path"`
	// Window is the most blocks in one request, and Concurrency the most requests at once.
	Window      uint64 `json:"window"`
	Concurrency int    `json:"concurrency"`
	// Timeout bounds one request, and IPFSDeadline all tries for one document.
	Timeout      time.Duration `json:"timeout_ns"`
	IPFSDeadline time.Duration `json:"ipfs_deadline_ns"`
	// Poll is how often a follower asks for the head. With HeadHints, it also asks when World.Heads says to.
	Poll      time.Duration `json:"poll_ns,omitempty"`
	HeadHints bool          `json:"head_hints,omitempty"`

	// Prove fetches and checks the evidence for every row.
	Prove bool `json:"prove,omitempty"`
	// ProveCalls, with Prove, also fetches the state that contract calls read, and runs them.
	ProveCalls bool `json:"prove_calls,omitempty"`
	// Checks makes extra calls to find out whether an endpoint leaves out logs.
	Checks bool `json:"checks,omitempty"`
	// SaveCalls asks for more in each call, which takes more memory.
	SaveCalls bool `json:"save_calls,omitempty"`

	// Resume is where the run takes up its dataset. If it is zero, the dataset is asked.
	Resume Resume `json:"resume"`
}

// Resume is where a run takes up a dataset. A run decides what to fetch from this alone, and
// never from what is stored. That is what lets one run of many be repeated by itself.
type Resume struct {
	// First is the dataset's first block, and Next the first block after its final ones.
	First uint64 `json:"first"`
	Next  uint64 `json:"next"`
	// Discovered is the first block that has not been searched for factories' children.
	Discovered uint64 `json:"discovered"`
	// Anchor is the latest final block whose hash is known. It must still be on the chain.
	Anchor *evm.Link `json:"anchor,omitempty"`
	// Waiting is the documents that final rows wait for.
	Waiting []nest.Unresolved `json:"waiting,omitempty"`
}

// IsZero reports whether nothing is set.
func (r Resume) IsZero() bool {
	return r.First == 0 && r.Next == 0 && r.Discovered == 0
}

// DefaultSettings returns the settings that suit most endpoints.
func DefaultSettings() Settings {
	return Settings{
		Path:         Pipelined,
		Window:       1_000_000_000,
		Concurrency:  24,
		Timeout:      30 * time.Second,
		IPFSDeadline: 2 * time.Minute,
		Poll:         2 * time.Second,
		ProveCalls:   true,
		Checks:       true,
		SaveCalls:    true,
	}
}

// ForTape returns the settings for a transport that answers from a tape, whatever the URL.
// The tape's answers were checked when they were recorded, and its calls cost nothing.
func (s Settings) ForTape() Settings {
	s.Endpoints = []string{"http://tape"}
	s.Gateways = s.Endpoints
	s.StateEndpoints = nil
	s.TraceEndpoints = nil
	s.Checks = false
	s.SaveCalls = false
	return s
}

// Check refuses settings that are out of range.
func (s Settings) Check() error {
	const positive = "must be above zero"

	switch {
	case !slices.Contains(Paths, s.Path):
		return &SettingError{Setting: "path", Problem: fmt.Sprintf("is hot, direct or pipelined, not %q", s.Path)}
	case s.Window < 1:
		return &SettingError{Setting: "window", Problem: "must be at least 1"}
	case s.Concurrency < 1 || s.Concurrency > rpc.MaxConcurrency:
		return &SettingError{Setting: "concurrency", Problem: fmt.Sprintf("must be from 1 to %d", rpc.MaxConcurrency)}
	case s.Timeout <= 0:
		return &SettingError{Setting: "timeout", Problem: positive}
	case s.Poll <= 0:
		return &SettingError{Setting: "poll", Problem: positive}
	case s.IPFSDeadline <= 0:
		return &SettingError{Setting: "ipfs-deadline", Problem: positive}
	case s.To != nil && *s.To < s.Resume.First:
		return &SettingError{Setting: "to", Problem: fmt.Sprintf("would end the range at block %d, before its first block %d", *s.To, s.Resume.First)}
	}

	_, err := s.WithoutKeys()
	return err
}

// WithoutKeys returns the settings with each URL cut down to its origin.
func (s Settings) WithoutKeys() (Settings, error) {
	var err error
	s.Endpoints, err = rpc.Origins(s.Endpoints)

	for _, optional := range []*[]string{&s.StateEndpoints, &s.TraceEndpoints, &s.Gateways} {
		if err == nil && len(*optional) > 0 {
			*optional, err = rpc.Origins(*optional)
		}
	}
	return s, err
}
