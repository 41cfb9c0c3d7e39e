package indexer

import (
	"log/slog"
	"net/http"

	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/internal/dataset"
	"github.com/mynah-indexer/mynah/indexer/internal/fetch"
	"github.com/mynah-indexer/mynah/indexer/internal/follow"
)

// World is everything outside the indexer: a transport, a clock, a file system and a journal.
type World = env.World

// NewWorld returns the real clock and disk behind a transport. If log is nil, nothing is logged.
func NewWorld(transport http.RoundTripper, log *slog.Logger) World {
	return env.NewWorld(transport, log)
}

type (
	// Settings steers a run: its endpoints, its last block, and how much it does at once. None of it changes a row.
	Settings = fetch.Settings
	// Resume is where a run takes up a dataset.
	Resume = fetch.Resume
	// Path is a schedule of the pipeline's stages. All paths seal the same bytes.
	Path = fetch.Path
	// FetchProgress says how far a run has got with a range.
	FetchProgress = fetch.Progress
	// Findings is what a run has proven, and what it could not.
	Findings = fetch.Findings
	// Watch is one session of following the head: Settings, and functions that are told how it goes.
	Watch = follow.Watch
	// Status is how a follower is doing.
	Status = follow.Status

	// SettingError is the ErrSettings of one setting that is out of range.
	SettingError = fetch.SettingError
	// FinalChangedError is the ErrFinalChanged of one block, with the block to rewind to.
	FinalChangedError = follow.FinalChangedError
)

// These are the paths.
const (
	// Hot writes each window to the hot store, and seals from there.
	Hot = fetch.Hot
	// Direct seals one window at a time.
	Direct = fetch.Direct
	// Pipelined fetches, decodes and seals at once, and commits in order.
	Pipelined = fetch.Pipelined
)

// Paths lists every path.
var Paths = fetch.Paths

// MaxBlock is the highest block number that a dataset can have.
const MaxBlock = fetch.MaxBlock

// MostWindows is the most windows at once that may each take all of their budget of memory.
const MostWindows = fetch.MostWindows

// DefaultSettings returns the settings that suit most endpoints. They name none.
func DefaultSettings() Settings { return fetch.DefaultSettings() }

var (
	// ErrSettings means that a run was asked for that cannot be made.
	ErrSettings = fetch.ErrSettings
	// ErrNoGateway is the ErrSettings of a nest with documents and no gateway.
	ErrNoGateway = fetch.ErrNoGateway
	// ErrRange means that a dataset cannot have the blocks that were asked for.
	ErrRange = dataset.ErrRange
	// ErrNotFinal means that a range reaches blocks that can still change.
	ErrNotFinal = fetch.ErrNotFinal
	// ErrFinalChanged means that the chain no longer has a block that was stored as final.
	ErrFinalChanged = follow.ErrFinalChanged
)
