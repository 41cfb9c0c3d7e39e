package soak

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// Tape is a user's own tape and nest, to run on in the place of generated chains.
type Tape struct {
	*tapes.Tape
	Nest     *nest.Nest
	From, To uint64
	proves   bool
}

// Options describes a campaign.
type Options struct {
	Seeds []uint64
	// The rest are optional. Only lists which of a seed's troubles to keep, counted from 1.
	Only []int
	Tape *Tape
	// Refusals replaces the errors of some classes, by kind of trouble.
	Refusals map[string][]Refusal
	// Command starts the line that repeats a failure.
	Command  string
	Log      *slog.Logger
	Progress func(done int)
}

// Campaign runs seeds on all cores, and stops at the first that fails.
func Campaign(ctx context.Context, o Options) (*reports.Report, error) {
	r, fired := reports.New("soak"), map[string]int{}
	if r.Synthetic = o.Tape == nil; o.Tape != nil {
		o.Tape.proves, r.Synthetic = replay.HasEvidence(o.Tape.Tape, o.Tape.Nest), o.Tape.Nest.ChainID == nest.SyntheticChainID
	}
	var mu sync.Mutex
	var workers sync.WaitGroup
	var next, passed atomic.Int64
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(o.Seeds)) && ctx.Err() == nil; i = next.Add(1) - 1 {
				counts, failure := o.trySeed(ctx, o.Seeds[i], func() { next.Store(int64(len(o.Seeds))) })
				mu.Lock()
				for kind, count := range counts {
					fired[kind] += count
				}
				if failure != nil {
					r.Add(*failure)
				} else if done := passed.Add(1); o.Progress != nil {
					o.Progress(int(done))
				}
				mu.Unlock()
			}
		})
	}
	if workers.Wait(); ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	table := reports.Table{Title: "how often each kind of trouble fired", Columns: []string{"kind", "times"}}
	for _, kind := range slices.Sorted(maps.Keys(fired)) {
		table.Rows = append(table.Rows, []string{kind, fmt.Sprint(fired[kind])})
	}
	never := slices.DeleteFunc(allKinds(), func(kind string) bool { return fired[kind] > 0 })
	if r.Tables = append(r.Tables, table); len(r.Checks) == 0 && passed.Load() > 0 {
		check := reports.Judge("seeds", fmt.Sprintf("%d kept every promise; %d of %d kinds of trouble fired", passed.Load(), len(fired), len(allKinds())), nil)
		if check.Data = fired; len(never) > 0 && len(never) <= 20 {
			check.Details = []string{"never fired: " + strings.Join(never, ", ")}
		}
		r.Add(check)
	}
	return r, nil
}

// trySeed runs one seed. If it fails, it takes away each trouble that the failure does not need.
func (o Options) trySeed(ctx context.Context, seed uint64, failed func()) (map[string]int, *reports.Check) {
	whole := newPlan(seed, o.Tape)
	var kept []int
	for i := range whole.troubles {
		if o.Only == nil || slices.Contains(o.Only, i+1) {
			kept = append(kept, i)
		}
	}
	try := func(kept []int) (map[string]int, error) {
		p := whole
		p.troubles = nil
		for _, i := range kept {
			p.troubles = append(p.troubles, whole.troubles[i])
		}
		return carryOut(ctx, o, p)
	}
	fired, err := try(kept)
	if err == nil || ctx.Err() != nil {
		return fired, nil
	}
	failed()
	for i := len(kept) - 1; i >= 0 && o.Only == nil; i-- {
		fewer := slices.Delete(slices.Clone(kept), i, i+1)
		if _, still := try(fewer); still != nil && ctx.Err() == nil {
			kept, err = fewer, still
		}
	}
	lines, only := []string{err.Error(), whole.String()}, "0"
	for _, i := range kept {
		lines, only = append(lines, whole.troubles[i].String()), strings.TrimPrefix(fmt.Sprint(only, ",", i+1), "0,")
	}
	return fired, new(reports.Judge(fmt.Sprint("seed ", seed), "", append(lines, fmt.Sprintf("repeat it with: %s --seed %d --only %s", o.Command, seed, only))))
}
