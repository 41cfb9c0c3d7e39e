// Package env defines the few interfaces through which the indexer sees the
// world: a transport, a clock, a file system and a journal.
//
// Whoever supplies them decides whether a run is live, recorded, replayed or
// simulated. The indexer cannot tell, so a replay runs the very code that ran live.
package env

import (
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// World is everything outside the indexer.
type World struct {
	// Transport carries every request to a node or a gateway.
	Transport http.RoundTripper
	Clock     Clock
	FS        vfs.FS
	Journal   Journal
	Log       *slog.Logger
	Monitor   Monitor

	// Heads, when set, receives a value whenever the chain may have a new head.
	// It only makes a follower poll sooner, so it need not be truthful.
	Heads <-chan struct{}

	// Script, when set, dictates the order and the times of the fetcher's inputs.
	Script Script
	// Order, when set, makes a run repeatable without a script. Slow work is then
	// done one piece at a time, and Order picks the next of the n that are waiting.
	Order func(n int) int
}

// NewWorld returns the real clock and disk behind the given transport. If log is nil, nothing is logged.
func NewWorld(transport http.RoundTripper, log *slog.Logger) World {
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}

	return World{
		Transport: transport,
		Clock:     systemClock{},
		FS:        vfs.Default,
		Journal:   NoJournal{},
		Log:       log,
		Monitor:   noMonitor{},
	}
}

// Journal is told what a recorder cannot see on the wire.
type Journal interface {
	// Reject says that no part of an answer may be believed.
	Reject(answer *http.Response, reason string)
	// SetAside says that an answer only checks others, and that no row may come from it.
	SetAside(answer *http.Response)
	// Input notes which input the fetcher took next, and when.
	Input(id uint64, at time.Duration)
	// Sync makes all answers so far durable. It is called before the blocks
	// below next are committed.
	Sync(next uint64) error
}

// NoJournal is the Journal of a run that is not recorded.
type NoJournal struct{}

func (NoJournal) Reject(*http.Response, string) {}
func (NoJournal) SetAside(*http.Response)       {}
func (NoJournal) Input(uint64, time.Duration)   {}
func (NoJournal) Sync(uint64) error             { return nil }

// Monitor counts what the fetcher does.
type Monitor interface {
	// Request is told how each request ended: "ok", or the class of its failure.
	Request(endpoint, method, outcome string)
	// Document is told the status of each IPFS document that was sought.
	Document(status string)
}

type noMonitor struct{}

func (noMonitor) Request(_, _, _ string) {}
func (noMonitor) Document(string)        {}

// Script plays back what Journal.Input noted. Next returns io.EOF at the end.
type Script interface {
	Next() (id uint64, at time.Duration, err error)
}

// IsPermanent reports whether a transport has said that asking again is
// pointless, by returning an error with a Permanent method.
func IsPermanent(err error) bool {
	var marked interface{ Permanent() bool }
	return errors.As(err, &marked) && marked.Permanent()
}

// IsMiss reports whether a transport has said that it has no answer to a
// request, by returning an error with a Miss method. Another request may still have one.
func IsMiss(err error) bool {
	var marked interface{ Miss() bool }
	return errors.As(err, &marked) && marked.Miss()
}
