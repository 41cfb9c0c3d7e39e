package cli

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/harness/internal/bench"
	"github.com/mynah-indexer/mynah/harness/internal/meter"
	"github.com/mynah-indexer/mynah/harness/internal/trial"
	"github.com/mynah-indexer/mynah/harness/internal/trial/scenario"
)

type trialCommand struct {
	app  *app
	dir  string
	tape string
	out  reportFlag
	init bool
	only []string
	seed uint64
	keep string
}

func newTrialCommand(a *app) *cobra.Command {
	c := &trialCommand{app: a, seed: trial.DefaultSeed}
	cmd := &cobra.Command{
		Use:   "trial [--init [-- COMMAND...]]",
		Short: "Put any indexer through reorgs, faults and restarts, and judge its rows",
		Long: `The program that trial.toml names is run once for each scenario, against a chain that is staged from a tape.
With no tape, the synthetic chain is used. The expected rows are mynah's own backfill of that chain.`,
		Example: `  mynah trial --init --replay run.tape -- python3 indexer.py
  mynah trial --out reports
  mynah trial --only reorgs/deep --keep failed`,
		RunE: c.run,
	}

	c.out.add(cmd)
	numberFlag(cmd, &c.seed, "seed", "chooses the blocks at which faults and forks happen")

	flags := cmd.Flags()
	flags.StringVar(&c.dir, "dir", ".", "the `folder` of trial.toml")
	flags.StringVar(&c.tape, "replay", "", "stage the chain from this `tape` (default: the one in trial.toml)")
	flags.BoolVar(&c.init, "init", false, "write a first trial.toml")
	flags.StringSliceVar(&c.only, "only", nil, "run only these `groups` or scenarios; the groups are "+strings.Join(scenario.Groups, ", "))
	flags.StringVar(&c.keep, "keep", "", "leave each scenario's scratch folder and output in this `folder`")
	return cmd
}

func (c *trialCommand) run(cmd *cobra.Command, args []string) error {
	if c.init {
		return c.writeFirstFile(cmd.Context(), args)
	}
	if len(args) > 0 {
		return usagef("a command goes only with --init; name a tape with --replay, and groups with --only")
	}
	if _, err := scenario.Select(c.only); err != nil {
		return err
	}

	config, err := trial.Load(c.dir)
	if err != nil {
		return err
	}
	if c.tape != "" {
		config.Chain.Tape = c.tape
	}

	ground, err := trial.Stage(cmd.Context(), config)
	if err != nil {
		return err
	}
	defer ground.Close()

	t := &trial.Trial{
		Config:   config,
		Ground:   ground,
		Seed:     c.seed,
		Only:     c.only,
		Keep:     c.keep,
		Repeat:   func(scenario string) string { return trialCommandLine(c.dir, c.tape, scenario, c.seed) },
		Progress: c.app.showTrialProgress,
	}
	results, err := t.Run(cmd.Context())
	if err != nil {
		return err
	}

	r := t.Report(results)
	r.Include(bench.NewReport("", nil))
	return c.app.report(r, c.out)
}

func (c *trialCommand) writeFirstFile(ctx context.Context, command []string) error {
	if err := trial.Init(ctx, c.dir, c.tape, command); err != nil {
		return err
	}
	path := filepath.Join(c.dir, trial.FileName)
	return c.app.print(map[string]string{"file": path}, "wrote %s; say there how to run your program and read its rows, then run `mynah trial`\n", path)
}

// gateTrials returns what a gate holds its trials with.
func (a *app) gateTrials() meter.Trials {
	return meter.Trials{
		Repeat:   func(dir, scenario string) string { return trialCommandLine(dir, "", scenario, trial.DefaultSeed) },
		Progress: a.showTrialProgress,
	}
}

func (a *app) showTrialProgress(result trial.Result) {
	fmt.Fprintf(a.console, "%s: %s\n", result.Scenario, result.Status)
}

// trialCommandLine returns the command that repeats one scenario. The tape may be "".
func trialCommandLine(dir, tape, scenario string, seed uint64) string {
	line := "mynah trial --dir " + shellWord(dir)
	if tape != "" {
		line += " --replay " + shellWord(tape)
	}
	return fmt.Sprintf("%s --only %s --seed %d", line, scenario, seed)
}

var plainWord = regexp.MustCompile(`^[\w./:@+-]+$`)

// shellWord quotes text, if need be, so that a shell takes it as one argument.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
