// Package env defines the few interfaces through which the indexer's
// packages see the world. Whoever supplies them decides whether a run is
// live, recorded, replayed or simulated; the indexer cannot tell.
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
	Transport http.RoundTripper
	Clock     Clock
	FS        vfs.FS
	Journal   Journal
	// Script, when set, dictates the order and time of the fetcher's inputs.
	Script Script
	// Order, when set, makes a run repeatable without a script: slow work is done one
	// piece at a time, and Order picks which of the n that wait is next.
	Order   func(n int) int
	Log     *slog.Logger
	Monitor Monitor
}

// NewWorld returns the real clock and disk behind the given transport.
func NewWorld(transport http.RoundTripper, log *slog.Logger) World {
	return World{Transport: transport, Clock: systemClock{}, FS: vfs.Default, Journal: NoJournal{}, Log: log, Monitor: noMonitor{}}
}

// Clock tells the time and waits.
type Clock interface {
	Now() time.Time
	// After waits. idle says that nothing else is under way, so a virtual clock may jump.
	After(d time.Duration, idle bool) <-chan time.Time
}

type systemClock struct{}

func (systemClock) Now() time.Time                                 { return time.Now() }
func (systemClock) After(d time.Duration, _ bool) <-chan time.Time { return time.After(d) }

// Journal hears what a recorder cannot see on the wire.
type Journal interface {
	// Reject says that no part of an answer may be believed.
	Reject(answer *http.Response, reason string)
	// Input notes which input the fetcher took next, and when.
	Input(id uint64, at time.Duration)
	// Sync makes all answers so far durable. It is called before the blocks
	// below next are committed.
	Sync(next uint64) error
}

// NoJournal is the Journal of a run that is not recorded.
type NoJournal struct{}

func (NoJournal) Reject(*http.Response, string) {}
func (NoJournal) Input(uint64, time.Duration)   {}
func (NoJournal) Sync(uint64) error             { return nil }

// Monitor counts what the fetcher does.
type Monitor interface {
	// Request is told how each request ended: "ok", or the class of its failure.
	Request(endpoint, method, outcome string)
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
	var p interface{ Permanent() bool }
	return errors.As(err, &p) && p.Permanent()
}

// IsMiss reports whether a transport has said that it simply has no answer, by
// returning an error with a Miss method. Another question may still have one.
func IsMiss(err error) bool {
	var m interface{ Miss() bool }
	return errors.As(err, &m) && m.Miss()
}
