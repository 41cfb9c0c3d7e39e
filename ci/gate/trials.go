package gate

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/mynah-indexer/mynah/ci/revision"
	"github.com/mynah-indexer/mynah/reports"
)

// Trial is a [[trials]] entry. It judges the program that a trial.toml names, and not mynah.
type Trial struct {
	Name string `toml:"name"`
	// Dir is the folder of the trial.toml. It is relative to the file until that is loaded.
	Dir string `toml:"dir"`
	// Only, if set, replaces the trial.toml's list of groups and scenarios.
	Only []string `toml:"only"`

	// MaxRSS is for the program's process tree, and MaxCalls for its clean run.
	MaxRSS   string  `toml:"max_rss"`
	MaxCalls *uint64 `toml:"max_calls"`

	Throughput *TrialThroughput `toml:"throughput"`

	maxRSS uint64
}

// TrialThroughput is the slowdown of the program's clean run to catch, against a base.
type TrialThroughput struct {
	// Base is a revision of the repository that holds the trial. BaseCommand is instead another
	// command for the same trial.toml.
	Base        string   `toml:"base"`
	BaseCommand []string `toml:"base_command"`
	Wall        float64  `toml:"wall_slowdown"`
	Budget      string   `toml:"budget"`

	budget time.Duration
}

// TrialRun is what a gate asks of a trial.
type TrialRun struct {
	Dir  string
	Only []string
	// MaxRSS is zero, and MaxCalls nil, if the gate sets no such limit.
	MaxRSS   uint64
	MaxCalls *uint64
	// Base is nil unless throughput is to be judged.
	Base *TrialBase
}

// TrialBase is the program that a trial's is timed against. One of Dir and Command is set.
type TrialBase struct {
	Name string
	// Dir is the trial's folder in a copy of another revision.
	Dir     string
	Command []string

	// Wall is the slowdown to catch.
	Wall   float64
	Budget time.Duration
}

// readTrial checks and completes a [[trials]] entry.
func (f *File) readTrial(place string, t *Trial) {
	t.Name = cmp.Or(t.Name, t.Dir, "trial")
	t.Dir = f.resolve(t.Dir)
	if t.MaxRSS != "" {
		t.maxRSS = f.size(place+".max_rss", t.MaxRSS)
	}

	if speed := t.Throughput; speed != nil {
		speed.Wall = f.slowdown(place+".throughput.wall_slowdown", cmp.Or(speed.Wall, DefaultWall))
		speed.budget = f.duration(place+".throughput.budget", cmp.Or(speed.Budget, DefaultBudget.String()))
		if speed.Base != "" && len(speed.BaseCommand) > 0 {
			f.toml.Failf(place+".throughput", "give base or base_command, not both")
		}
	}
}

// judgeTrials adds every trial to the report.
func (f *File) judgeTrials(ctx context.Context, o Options, all *reports.Report) error {
	for _, t := range f.Trials {
		r, err := judgeTrial(ctx, o, t)
		if err != nil {
			return fmt.Errorf("trial %s: %w", t.Name, err)
		}
		if len(f.Gates)+len(f.Trials) > 1 {
			r.Prefix(t.Name + ": ")
		}
		all.Include(r)
	}
	return nil
}

func judgeTrial(ctx context.Context, o Options, t Trial) (*reports.Report, error) {
	run := TrialRun{Dir: t.Dir, Only: t.Only, MaxRSS: t.maxRSS, MaxCalls: t.MaxCalls}
	timed := t.Throughput != nil && !o.SkipTiming

	var err error
	if timed {
		run.Base, err = findTrialBase(ctx, o, t)
		if err != nil {
			return nil, err
		}
	}

	r, err := o.RunTrial(ctx, run)
	switch {
	case err != nil:
		return nil, err
	case timed && run.Base == nil:
		r.Add(reports.Check{Name: "throughput", Status: reports.Unclear, Summary: "there is no base to compare with"})
	case t.Throughput != nil && !timed:
		r.Note("not judged", "throughput")
	}
	return r, nil
}

// findTrialBase returns the base in the options if that is a revision, or else the trial's own, or else nil.
func findTrialBase(ctx context.Context, o Options, t Trial) (*TrialBase, error) {
	speed := t.Throughput
	base := &TrialBase{Wall: speed.Wall, Budget: speed.budget}

	// A file in the options is a mynah binary, which is a base only for mynah's own replays.
	name := speed.Base
	if o.Base != "" && !isFile(o.Base) {
		name = o.Base
	}

	switch {
	case name == "" && len(speed.BaseCommand) == 0:
		return nil, nil
	case name == "":
		base.Name = fmt.Sprintf("the command %q", speed.BaseCommand)
		base.Command = speed.BaseCommand
		return base, nil
	}

	found, err := revision.Find(ctx, t.Dir, name)
	if err != nil {
		return nil, err
	}
	tree, err := found.Checkout(ctx, o.Scratch)
	if err != nil {
		return nil, err
	}
	base.Name = "the program of " + found.String()
	base.Dir, err = tree.Counterpart(t.Dir)
	return base, err
}
