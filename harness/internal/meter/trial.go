package meter

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/mynah-indexer/mynah/ci/gate"
	"github.com/mynah-indexer/mynah/harness/internal/bench"
	"github.com/mynah-indexer/mynah/harness/internal/trial"
	"github.com/mynah-indexer/mynah/harness/internal/trial/scenario"
	"github.com/mynah-indexer/mynah/reports"
)

// Trials holds the trials of a gate.
type Trials struct {
	// Repeat returns the command that runs one scenario of the trial in a folder again.
	Repeat   func(dir, scenario string) string
	Progress func(trial.Result)
}

// Run holds one trial, and then judges the program's costs unless its rows were wrong.
func (t Trials) Run(ctx context.Context, run gate.TrialRun) (*reports.Report, error) {
	config, err := trial.Load(run.Dir)
	if err != nil {
		return nil, err
	}
	if run.MaxRSS > 0 {
		config.Program.RSSLimit = run.MaxRSS
	}

	// Calls and times are those of the clean run, so it cannot be left out.
	if len(run.Only) > 0 {
		config.Only = run.Only
	}
	if len(config.Only) > 0 && (run.MaxCalls != nil || run.Base != nil) {
		config.Only = append(slices.Clip(config.Only), scenario.Clean)
	}

	ground, err := trial.Stage(ctx, config)
	if err != nil {
		return nil, err
	}
	defer ground.Close()

	candidate := &trial.Trial{
		Config:   config,
		Ground:   ground,
		Seed:     trial.DefaultSeed,
		Repeat:   func(scenario string) string { return t.Repeat(run.Dir, scenario) },
		Progress: t.Progress,
	}
	results, err := candidate.Run(ctx)
	if err != nil {
		return nil, err
	}
	r := candidate.Report(results)

	if run.MaxCalls != nil && results[0].Status == reports.Pass {
		r.Add(reports.AtMost("calls of "+config.Program.Name, float64(results[0].TotalCalls()), float64(*run.MaxCalls), reports.Count))
	}
	if run.Base == nil {
		return r, nil
	}
	if r.Verdict() == reports.Fail {
		r.Note("not judged", "throughput, because the program has failed")
		return r, nil
	}
	return r, compareTrials(ctx, r, config, ground, run.Base)
}

// compareTrials times clean runs of the program and of a base, in turn and on one chain.
func compareTrials(ctx context.Context, r *reports.Report, config *trial.Config, ground *trial.Ground, base *gate.TrialBase) error {
	r.Note("base", "%s", base.Name)

	// Another revision says for itself how it is run and read. It is held to the candidate's chain.
	baseConfig := *config
	baseConfig.Program.Command = base.Command
	if base.Dir != "" {
		loaded, err := trial.Load(base.Dir)
		if err != nil {
			r.Add(reports.Check{Name: "throughput", Status: reports.Unclear, Summary: "the base has no usable trial: " + err.Error()})
			return nil
		}
		baseConfig = *loaded
	}

	timer := func(side string, config *trial.Config) bench.Timer {
		return func(ctx context.Context) (time.Duration, error) { return timeCleanRun(ctx, side, config, ground) }
	}
	err := bench.CompareTimes(ctx, r, timer("base", &baseConfig), timer("candidate", config), base.Wall, base.Budget)

	wrong, isWrong := errors.AsType[*wrongRun](err)
	if !isWrong {
		return err
	}

	// A candidate with wrong rows is a failure, however fast it was. A base with wrong rows is no measure.
	check := reports.Check{Name: "throughput", Status: reports.Unclear, Summary: wrong.Error(), Details: wrong.result.Details}
	if wrong.side == "candidate" {
		check.Status = reports.Fail
	}
	r.Add(check)
	return nil
}

// wrongRun is a timed run that did not end with the right rows.
type wrongRun struct {
	side   string
	result trial.Result
}

func (w *wrongRun) Error() string {
	return fmt.Sprintf("a clean run of the %s did not pass: %s", w.side, w.result.Summary)
}

func timeCleanRun(ctx context.Context, side string, config *trial.Config, ground *trial.Ground) (time.Duration, error) {
	clean := &trial.Trial{Config: config, Ground: ground, Only: []string{scenario.Clean}}
	results, err := clean.Run(ctx)
	if errors.Is(err, trial.ErrSetup) {
		return 0, &wrongRun{side: side, result: trial.Result{Summary: err.Error()}}
	}
	if err != nil {
		return 0, err
	}
	if results[0].Status != reports.Pass {
		return 0, &wrongRun{side: side, result: results[0]}
	}
	return results[0].Took, nil
}
