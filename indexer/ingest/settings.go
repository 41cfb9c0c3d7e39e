// Package ingest is the pipeline: it plans windows of blocks, fetches and
// decodes them, and hands the batches to storage in block order. The hot,
// direct and pipelined paths are three schedules of these same stages.
package ingest

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/ipfs"
	"github.com/mynah-indexer/mynah/indexer/loop"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rpc"
)

// Path is a schedule of the pipeline's stages.
type Path string

const (
	// Hot writes each window to Pebble and seals from there.
	Hot Path = "hot"
	// Direct seals one window at a time.
	Direct Path = "direct"
	// Pipelined fetches, decodes and seals at once, and commits in order.
	Pipelined Path = "pipelined"
)

// Paths lists every path.
var Paths = []Path{Hot, Direct, Pipelined}

// ErrSettings means that a run was asked for that cannot be made.
var ErrSettings = errors.New("cannot backfill")

// Settings is all that steers the fetcher besides the nest and its inputs.
// None of it changes a row.
type Settings struct {
	Endpoints []string `json:"endpoints"`
	// StateEndpoints, if any, answer contract calls instead of Endpoints.
	StateEndpoints []string      `json:"state_endpoints,omitempty"`
	Gateways       []string      `json:"gateways,omitempty"`
	IPFSDeadline   time.Duration `json:"ipfs_deadline_ns"`
	Path           Path          `json:"path"`
	Window         uint64        `json:"window"`
	Concurrency    int           `json:"concurrency"`
	Timeout        time.Duration `json:"timeout_ns"`
	// Prove fetches and checks the evidence for every row.
	Prove bool `json:"prove,omitempty"`
	// Poll is how often a follower asks for the head.
	Poll time.Duration `json:"poll_ns,omitempty"`
	// To is the last block; nil means the finalized one.
	To     *uint64 `json:"to,omitempty"`
	Resume Resume  `json:"resume"`
}

// Resume is where a run takes up a dataset.
type Resume struct {
	// First is the dataset's first block, and Next the first that it lacks.
	First uint64 `json:"first"`
	Next  uint64 `json:"next"`
	// Discovered is the first block not yet searched for factories' children.
	Discovered uint64 `json:"discovered"`
	// Anchor is the latest final block whose hash is known, which must still be on the chain.
	// Waiting is the documents that final rows wait for.
	Anchor  *evm.Link         `json:"anchor,omitempty"`
	Waiting []nest.Unresolved `json:"waiting,omitempty"`
}

// DefaultSettings returns the settings that suit most endpoints.
func DefaultSettings() Settings {
	return Settings{Path: Pipelined, Window: 100_000, Concurrency: 8, Timeout: 30 * time.Second, IPFSDeadline: 2 * time.Minute, Poll: 2 * time.Second}
}

// MaxBlock keeps all arithmetic on block numbers clear of overflow.
const MaxBlock = 1 << 62

// Check refuses settings that are out of range.
func (s Settings) Check() error {
	switch {
	case !slices.Contains(Paths, s.Path):
		return fmt.Errorf("%w: --path is hot, direct or pipelined, not %q", ErrSettings, s.Path)
	case s.Window < 1:
		return fmt.Errorf("%w: --window must be at least 1", ErrSettings)
	case s.Concurrency < 1 || s.Concurrency > rpc.MaxConcurrency:
		return fmt.Errorf("%w: --concurrency must be from 1 to %d", ErrSettings, rpc.MaxConcurrency)
	case s.Timeout <= 0 || s.IPFSDeadline <= 0 || s.Poll <= 0:
		return fmt.Errorf("%w: --timeout, --poll and --ipfs-deadline must be above zero", ErrSettings)
	case s.To != nil && *s.To < s.Resume.First:
		return fmt.Errorf("%w: the range would end at block %d, before its first block %d; change --from or --to", ErrSettings, *s.To, s.Resume.First)
	}
	_, err := s.WithoutKeys()
	return err
}

// WithoutKeys returns the settings with each URL cut down to its origin.
func (s Settings) WithoutKeys() (_ Settings, err error) {
	for i, urls := range []*[]string{&s.Endpoints, &s.StateEndpoints, &s.Gateways} {
		if err == nil && (i == 0 || len(*urls) > 0) {
			*urls, err = rpc.Origins(*urls)
		}
	}
	return s, err
}

// Clients returns the clients that the settings describe, for the tasks of l.
func (s Settings) Clients(l *loop.Loop, world env.World, n *nest.Nest) (chain, state *rpc.Client, documents *ipfs.Client, err error) {
	public, err := s.WithoutKeys()
	if err != nil {
		return nil, nil, nil, err
	}
	if n.HasDocuments() && len(s.Gateways) == 0 {
		return nil, nil, nil, fmt.Errorf("%w: the nest has [[ipfs]], so name a gateway with --ipfs URL or MYNAH_IPFS", ErrSettings)
	}
	options := rpc.Options{Endpoints: s.Endpoints, ChainID: n.ChainID, Concurrency: s.Concurrency, Timeout: s.Timeout}
	chain, err = rpc.New(l, world, options)
	if state = chain; err == nil && len(s.StateEndpoints) > 0 {
		options.Endpoints, options.FirstID = s.StateEndpoints, 1<<30
		state, err = rpc.New(l, world, options)
	}
	// A gateway may have to find a document first, so it gets longer than a node.
	documents = ipfs.New(l, world, ipfs.Options{Gateways: s.Gateways, Names: public.Gateways, Concurrency: s.Concurrency, Timeout: 2 * s.Timeout, Deadline: s.IPFSDeadline})
	return chain, state, documents, err
}
