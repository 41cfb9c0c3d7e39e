package soak

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/recording"
)

// Tape is a user's own tape and nest, to run on in the place of generated chains.
type Tape struct {
	Tape     *tapes.Tape
	Nest     *nest.Nest
	From, To uint64

	// proves says that the tape has the evidence for its rows.
	proves bool
}

// Options describes a campaign. All but Seeds are optional.
type Options struct {
	Seeds []uint64
	// Only lists which of a seed's troubles to keep, counted from 1. A lone 0 keeps none.
	Only []int
	Tape *Tape
	// Refusals replaces the errors of some classes, by kind of trouble.
	Refusals map[string][]Refusal
	// Command starts the line that repeats a failure.
	Command  string
	Log      *slog.Logger
	Progress func(done int)
}

// campaign is what the workers of one campaign share.
type campaign struct {
	options Options

	mu       sync.Mutex
	untried  []uint64
	passed   int
	fired    map[string]int
	failures []reports.Check
}

// Campaign runs seeds on all cores, and stops at the first that fails.
func Campaign(ctx context.Context, o Options) (*reports.Report, error) {
	if o.Tape != nil {
		o.Tape.proves = recording.HasEvidence(o.Tape.Tape, o.Tape.Nest)
	}

	if err := o.checkOnly(); err != nil {
		return nil, err
	}

	c := &campaign{options: o, untried: o.Seeds, fired: map[string]int{}}
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() { c.work(ctx) })
	}
	workers.Wait()

	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return c.report(), nil
}

// ErrNoSuchTrouble means that Options.Only names a trouble that a seed does not have.
var ErrNoSuchTrouble = errors.New("there is no such trouble")

// checkOnly refuses a selection that would leave out what it was meant to try.
func (o Options) checkOnly() error {
	if len(o.Only) == 0 {
		return nil
	}
	for _, seed := range o.Seeds {
		count := len(newPlan(seed, o.Tape).troubles)
		if slices.Min(o.Only) < 0 || slices.Max(o.Only) > count {
			return fmt.Errorf("%w: those of seed %d are numbered from 1 to %d", ErrNoSuchTrouble, seed, count)
		}
	}
	return nil
}

func (c *campaign) work(ctx context.Context) {
	for ctx.Err() == nil {
		seed, ok := c.takeSeed()
		if !ok {
			return
		}
		c.try(ctx, seed)
	}
}

func (c *campaign) takeSeed() (uint64, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.untried) == 0 {
		return 0, false
	}

	seed := c.untried[0]
	c.untried = c.untried[1:]
	return seed, true
}

// try runs one seed, and shrinks it if it fails.
func (c *campaign) try(ctx context.Context, seed uint64) {
	whole := newPlan(seed, c.options.Tape)
	var kept []int
	for i := range whole.troubles {
		if c.options.Only == nil || slices.Contains(c.options.Only, i+1) {
			kept = append(kept, i)
		}
	}

	fired, err := carryOut(ctx, c.options, whole.with(kept))
	c.count(fired, err == nil)
	if err == nil || ctx.Err() != nil {
		return
	}

	if c.options.Only == nil {
		kept, err = c.shrink(ctx, whole, kept, err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failures = append(c.failures, c.describe(whole, kept, err))
}

// count adds a seed's outcome. After a failure no more seeds are started.
func (c *campaign) count(fired map[string]int, passed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for kind, times := range fired {
		c.fired[kind] += times
	}

	if !passed {
		c.untried = nil
		return
	}
	c.passed++
	if c.options.Progress != nil {
		c.options.Progress(c.passed)
	}
}

// with returns the plan with only the troubles at the given indexes.
func (p *plan) with(kept []int) *plan {
	fewer := *p
	fewer.troubles = nil
	for _, i := range kept {
		fewer.troubles = append(fewer.troubles, p.troubles[i])
	}
	return &fewer
}

// shrink takes away each trouble that a failure does not need. It returns the rest, and how they fail.
func (c *campaign) shrink(ctx context.Context, whole *plan, kept []int, failure error) ([]int, error) {
	for i := len(kept) - 1; i >= 0; i-- {
		fewer := slices.Delete(slices.Clone(kept), i, i+1)
		_, err := carryOut(ctx, c.options, whole.with(fewer))
		if err != nil && ctx.Err() == nil {
			kept = fewer
			failure = err
		}
	}
	return kept, failure
}

// describe reports a failure with its plan, and with the command that repeats it.
func (c *campaign) describe(whole *plan, kept []int, failure error) reports.Check {
	shrunk := whole.with(kept)
	lines := []string{failure.Error(), shrunk.String()}
	for _, t := range shrunk.troubles {
		line := t.String()
		if t.lasts() {
			limits := shrunk.limitsIn(t.life)
			line += fmt.Sprintf(" of %d, which is %s", len(limits), setFields(limits[t.endpoint]))
		}
		lines = append(lines, line)
	}

	// No trouble has the number 0.
	numbers := []string{"0"}
	if len(kept) > 0 {
		numbers = nil
	}
	for _, i := range kept {
		numbers = append(numbers, fmt.Sprint(i+1))
	}

	lines = append(lines, fmt.Sprintf("repeat it with: %s --seed %d --only %s", c.options.Command, whole.seed, strings.Join(numbers, ",")))
	return reports.Judge(fmt.Sprint("seed ", whole.seed), "", lines)
}

func (c *campaign) report() *reports.Report {
	r := reports.New("soak")
	r.Synthetic = c.options.Tape == nil || c.options.Tape.Nest.ChainID == nest.SyntheticChainID

	table := reports.Table{Title: "how often each kind of trouble fired", Columns: []string{"kind", "times"}}
	for _, kind := range slices.Sorted(maps.Keys(c.fired)) {
		table.Rows = append(table.Rows, []string{kind, fmt.Sprint(c.fired[kind])})
	}
	r.Tables = append(r.Tables, table)

	if len(c.failures) > 0 || c.passed == 0 {
		r.Add(c.failures...)
		return r
	}

	summary := fmt.Sprintf("%d kept every promise; %d of %d kinds of trouble fired", c.passed, len(c.fired), len(allKinds()))
	check := reports.Judge("seeds", summary, nil)
	check.Data = c.fired

	const mostNamed = 20
	never := slices.DeleteFunc(allKinds(), func(kind string) bool { return c.fired[kind] > 0 })
	if len(never) > 0 && len(never) <= mostNamed {
		check.Details = []string{"never fired: " + strings.Join(never, ", ")}
	}
	r.Add(check)
	return r
}
