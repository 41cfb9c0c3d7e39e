// Package trial puts an indexer, written in any language, through reorgs, provider faults and
// restarts, and judges the rows that it ends up with.
//
// A trial has three parts. Package stage builds a chain from a tape, and mynah's own backfill of
// that chain gives the expected rows. Package scenario plays one kind of trouble on the chain, in
// step with the program's requests. This package starts the program afresh for each scenario, reads
// its rows through parity, and turns what happened into a report.
//
// A pass is earned: the rows must be right, there must be some, and every planned fault must have
// fired. A failure does not depend on the machine's load, because the only deadline is on a clock
// that stops while the program waits for a processor, a disk or an answer.
package trial

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/mynah-indexer/mynah/harness/internal/trial/scenario"
	"github.com/mynah-indexer/mynah/reports"
)

// DefaultSeed is the seed of a trial that is given none.
const DefaultSeed = 1

// Trial is one program on one ground.
type Trial struct {
	Config *Config
	Ground *Ground
	// Seed chooses the blocks at which faults and forks happen.
	Seed uint64
	// Only, if set, replaces the config's list of groups and scenarios.
	Only []string

	// The rest are optional.

	// Keep is a folder in which each scenario's scratch folder and output are left.
	Keep string
	// Repeat returns the command that runs one scenario again.
	Repeat func(scenario string) string
	// Progress is told of each result as it comes, one at a time.
	Progress func(Result)

	progressMu sync.Mutex
}

func (t *Trial) only() []string {
	if len(t.Only) > 0 {
		return t.Only
	}
	return t.Config.Only
}

// Run plays the scenarios, and returns their results in the catalogue's order.
func (t *Trial) Run(ctx context.Context) ([]Result, error) {
	scenarios, err := scenario.Select(t.only())
	if err != nil {
		return nil, err
	}
	expected, err := t.Ground.expect(ctx, t.Config)
	defer expected.close()
	if err != nil {
		return nil, err
	}

	results := make([]Result, len(scenarios))
	running, ctx := errgroup.WithContext(ctx)
	running.SetLimit(int(t.Config.Program.Parallel))
	for i, s := range scenarios {
		if s.Group != scenario.Clean {
			running.Go(func() error { return t.play(ctx, expected, s, &results[i]) })
			continue
		}

		// The clean scenario comes first and runs alone, because it is timed. If it fails, so would
		// the others, and slowly.
		if err := t.play(ctx, expected, s, &results[i]); err != nil || results[i].Status != reports.Pass {
			return results[:1], err
		}
	}
	return results, running.Wait()
}

func (t *Trial) play(ctx context.Context, expected expectations, s scenario.Scenario, result *Result) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	*result = Result{Group: s.Group, Scenario: s.String()}

	plan := s.Plan(t.Ground.chain, t.Seed, t.Ground.reorgDepth)
	if plan.Impossible != "" {
		result.Status = reports.Unclear
		result.Summary = plan.Impossible
	} else if err := t.playPlan(ctx, expected, plan, result); err != nil {
		return err
	}

	if t.Repeat != nil && slices.Contains([]reports.Status{reports.Fail, reports.Unclear}, result.Status) {
		result.detailf("repeat: %s", t.Repeat(result.Scenario))
	}
	if t.Progress != nil {
		t.progressMu.Lock()
		defer t.progressMu.Unlock()
		t.Progress(*result)
	}
	return nil
}

func (t *Trial) playPlan(ctx context.Context, expected expectations, plan scenario.Plan, result *Result) (err error) {
	folder, err := t.newFolder(result.Scenario)
	if err != nil {
		return err
	}
	if t.Keep == "" {
		defer func() { err = errors.Join(err, os.RemoveAll(folder)) }()
	}

	s := &session{config: t.Config, expected: expected}
	defer s.close()
	if err := s.open(ctx, t.Ground, plan, folder); err != nil {
		return err
	}
	if err := s.prepare(ctx); err != nil {
		return err
	}

	end, err := s.watch(ctx)
	if err != nil {
		return err
	}
	result.judge(s, plan, end)
	return nil
}

// newFolder makes a scenario's folder. Its name is unique, and also fit to name a database or a schema.
func (t *Trial) newFolder(name string) (string, error) {
	parent := t.Keep
	if parent == "" {
		parent = os.TempDir()
	}

	name = strings.NewReplacer("/", "_", "-", "_").Replace(name)
	folder, err := filepath.Abs(filepath.Join(parent, fmt.Sprintf("%s_%s", name, strings.ToLower(rand.Text()[:8]))))
	if err != nil {
		return "", err
	}
	return folder, os.MkdirAll(folder, 0o700)
}
