// Package ingest is the pipeline: it plans windows of blocks, fetches and
// decodes them, and hands the batches to storage in block order. The hot,
// direct and pipelined paths are three schedules of these same stages.
package ingest

import (
	"errors"
	"fmt"
	"slices"
	"time"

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
	Endpoints   []string      `json:"endpoints"`
	Path        Path          `json:"path"`
	Window      uint64        `json:"window"`
	Concurrency int           `json:"concurrency"`
	Timeout     time.Duration `json:"timeout_ns"`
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
}

// DefaultSettings returns the settings that suit most endpoints.
func DefaultSettings() Settings {
	return Settings{Path: Pipelined, Window: 100_000, Concurrency: 8, Timeout: 30 * time.Second}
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
	case s.Timeout <= 0:
		return fmt.Errorf("%w: --timeout must be above zero", ErrSettings)
	case s.To != nil && *s.To < s.Resume.First:
		return fmt.Errorf("%w: the range would end at block %d, before its first block %d; change --from or --to", ErrSettings, *s.To, s.Resume.First)
	}
	_, err := rpc.Origins(s.Endpoints)
	return err
}

// ClientOptions returns the settings that concern the RPC client.
func (s Settings) ClientOptions(n *nest.Nest) rpc.Options {
	return rpc.Options{Endpoints: s.Endpoints, ChainID: n.ChainID, Concurrency: s.Concurrency, Timeout: s.Timeout}
}
