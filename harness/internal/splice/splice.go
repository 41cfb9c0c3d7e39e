// Package splice makes new tapes from old ones: a slice of one tape, a merge of
// several, or the join of the tapes that a store's workers recorded.
//
// It never copies records. It replays the old tapes through the indexer and
// records that replay, so the new tape holds just what its range needs. The rows
// of the replay must match the digests that the old tapes claim. The new tape has
// evidence for an audit only if every old tape has it.
package splice

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"

	"github.com/mynah-indexer/mynah/harness/internal/fleet"
	"github.com/mynah-indexer/mynah/harness/internal/live"
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/recording"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// Tape describes a tape that has been written.
type Tape struct {
	Path string
	// Proven says that it holds the evidence for an audit.
	Proven bool
	Result indexer.Result
}

// Blocks is the range of a slice. An end that is nil is the source's own.
type Blocks struct {
	From, To *uint64
}

// MismatchError means that tapes cannot be merged, because they do not belong together.
type MismatchError struct {
	Reason string
}

func (e *MismatchError) Error() string { return e.Reason }

// Open opens tapes that each cover a range of blocks, as those that mynah recorded do.
func Open(paths ...string) (opened []*tapes.Tape, closeAll func(), err error) {
	var all []*tapes.Tape
	closeAll = func() {
		for _, tape := range all {
			_ = tape.Close() // It was only read.
		}
	}

	for _, path := range paths {
		tape, err := tapes.Open(path)
		if err != nil {
			closeAll()
			return nil, nil, err
		}
		all = append(all, tape)

		if tape.Range() == nil {
			err := fmt.Errorf("%w here: %s", tapes.ErrForeign, tape.Coverage())
			closeAll()
			return nil, nil, err
		}
	}
	return all, closeAll, nil
}

// Slice writes a new tape at path that holds some of the blocks of the source.
func Slice(ctx context.Context, source string, blocks Blocks, path string, log *slog.Logger) (Tape, error) {
	sources, closeAll, err := Open(source)
	if err != nil {
		return Tape{}, err
	}
	defer closeAll()

	p, err := planFor(sources)
	if err != nil {
		return Tape{}, err
	}

	from := *cmp.Or(blocks.From, &p.from)
	to := *cmp.Or(blocks.To, &p.to)
	if from < p.from || to > p.to {
		return Tape{}, fmt.Errorf("%w: it has blocks %d to %d", replay.ErrNotCovered, p.from, p.to)
	}
	p.from, p.to = from, to

	return p.record(ctx, sources[0], path, log)
}

// Merge writes a new tape at path that holds all blocks of the sources. They
// must be of one nest, and leave no gap.
func Merge(ctx context.Context, paths []string, path string, log *slog.Logger) (Tape, error) {
	sources, closeAll, err := Open(paths...)
	if err != nil {
		return Tape{}, err
	}
	defer closeAll()

	answers, err := tapes.Union(paths...)
	if err != nil {
		return Tape{}, err
	}
	defer answers.Close()

	p, err := planFor(sources)
	if err != nil {
		return Tape{}, err
	}
	return p.record(ctx, answers, path, log)
}

// JoinStore writes a new tape at path from the tapes of a store's spans.
func JoinStore(ctx context.Context, location, path string, log *slog.Logger) (Tape, error) {
	source, err := fleet.OpenSource(ctx, location)
	if err != nil {
		return Tape{}, err
	}

	downloads, err := os.MkdirTemp("", "mynah-")
	if err != nil {
		return Tape{}, err
	}
	defer os.RemoveAll(downloads)

	answers, err := source.Facts(ctx, downloads)
	if err != nil {
		return Tape{}, err
	}
	defer answers.Close()

	p := plan{nest: source.Nest, from: source.From, to: source.To, proven: source.Proven, claims: source.Claims}
	return p.record(ctx, answers, path, log)
}

// plan is what a new tape is to hold.
type plan struct {
	nest     *nest.Nest
	from, to uint64
	proven   bool
	// claims are the old sessions whose digests the new rows must match.
	claims []*tapes.Session
}

// planFor returns the plan that covers all of the sources. It sorts them by their first block.
func planFor(sources []*tapes.Tape) (plan, error) {
	slices.SortStableFunc(sources, func(a, b *tapes.Tape) int { return cmp.Compare(a.Range().From, b.Range().From) })
	first := sources[0]

	n, err := replay.Nest(first)
	if err != nil {
		return plan{}, err
	}

	p := plan{nest: n, from: first.Range().From, to: first.Range().To, proven: true}
	for _, tape := range sources {
		if tape.Latest().Nest != first.Latest().Nest {
			return plan{}, &MismatchError{Reason: fmt.Sprintf("%s and %s are of different nests", first.Name(), tape.Name())}
		}
		if tape.Range().From > p.to+1 {
			return plan{}, &MismatchError{Reason: fmt.Sprintf("no tape has blocks %d to %d", p.to+1, tape.Range().From-1)}
		}

		p.to = max(p.to, tape.Range().To)
		p.proven = p.proven && recording.HasEvidence(tape, n)
		p.claims = append(p.claims, replay.Claims(tape)...)
	}
	return p, nil
}

// record carries out the plan, with the answers on another tape.
func (p plan) record(ctx context.Context, answers *tapes.Tape, path string, log *slog.Logger) (Tape, error) {
	data, err := os.MkdirTemp("", "mynah-")
	if err != nil {
		return Tape{}, err
	}
	defer os.RemoveAll(data)

	run := live.Options{Nest: p.nest, Data: data, From: &p.from, Settings: indexer.DefaultSettings(), Log: log}
	run.Settings.To = &p.to
	run.Settings.Prove = p.proven

	checkClaims := func(d *indexer.Dataset) error { return replay.CheckClaims(p.claims, d) }
	result, err := live.Rerecord(ctx, run, answers, path, checkClaims)
	return Tape{Path: path, Proven: p.proven, Result: result}, err
}
