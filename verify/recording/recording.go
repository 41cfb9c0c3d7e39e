// Package recording is what mynah's own runs keep on a tape besides the exchanges: their
// settings, and how each run continues the one before it. Recording writes it, and replays read it.
package recording

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/tapes"
)

// These are the commands whose sessions can be repeated exactly.
const (
	BackfillCommand = "backfill"
	FollowCommand   = "run"
)

// Recorded is what a run keeps in its session's settings.
type Recorded struct {
	indexer.Settings
	// Continues says that the run took up the work of the one before it on the tape.
	Continues bool `json:"continues,omitempty"`
	// Borrows says that the run was told its factories' children, which other tapes of a store have.
	Borrows bool `json:"borrows,omitempty"`
	// Since is the first block of the followers that continue each other up to this one.
	Since uint64 `json:"since,omitempty"`
}

// Read returns what a session has kept.
func Read(begin *tapes.Begin) (Recorded, error) {
	var recorded Recorded
	if err := json.Unmarshal(begin.Settings, &recorded); err != nil {
		return recorded, fmt.Errorf("it is %w: its settings cannot be read: %w", tapes.ErrForeign, err)
	}
	return recorded, nil
}

// Run is a recorded backfill, or one session of a follower.
type Run struct {
	Session  *tapes.Session
	Recorded Recorded
}

// Runs returns the tape's last run, after the ones whose work it continues.
func Runs(tape *tapes.Tape) ([]Run, error) {
	var runs []Run
	for _, s := range slices.Backward(tape.Sessions()) {
		// A backfill that failed before it had settled on a range did nothing to continue.
		didNothing := s.Command == BackfillCommand && s.Range == nil && len(runs) > 0
		if didNothing || s.Command != BackfillCommand && s.Command != FollowCommand {
			continue
		}

		recorded, err := Read(&s.Begin)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", tape.Name(), err)
		}
		runs = append(runs, Run{Session: s, Recorded: recorded})
		if !recorded.Continues {
			break
		}
	}

	slices.Reverse(runs)
	return runs, nil
}

// Range returns the blocks that a replay of a tape covers. from and to are the ends that were asked for, or nil.
func Range(tape *tapes.Tape, n *nest.Nest, from, to *uint64) (first uint64, last *uint64) {
	first = n.FirstBlock()
	if covered := tape.Range(); covered != nil {
		first = covered.From
		last = &covered.To
	}
	return *cmp.Or(from, &first), cmp.Or(to, last)
}

// HasEvidence reports whether a tape says that all of its range was recorded with proofs.
func HasEvidence(tape *tapes.Tape, n *nest.Nest) bool {
	latest := tape.Latest()
	if latest == nil {
		return false
	}

	for _, s := range tape.Sessions() {
		holdsChildren := s.Replaces != "" && len(n.Factories) > 0
		isUsed := s == latest || s.Command == FollowCommand || holdsChildren
		recorded, _ := Read(&s.Begin) // Settings that cannot be read claim nothing.
		if isUsed && !recorded.Prove {
			return false
		}
	}
	return true
}
