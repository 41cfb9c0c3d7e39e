package cli

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/ci/gate"
	"github.com/mynah-indexer/mynah/harness/internal/bench"
	"github.com/mynah-indexer/mynah/harness/internal/meter"
)

type gateCommand struct {
	app       *app
	nest      nestFlags
	out       reportFlag
	firstTape string
	options   gate.Options
}

func newGateCommand(a *app) *cobra.Command {
	c := &gateCommand{app: a}
	cmd := &cobra.Command{
		Use:   "gate",
		Short: "Fail if a change alters the rows, or needs more memory, requests or time",
		Long: `It replays the tapes that the gates.toml in --dir names, with no network, and holds the results
against the baselines and limits in that file. Write the first such file with --init.
When the rows are meant to change, run it with --update and commit the file.`,
		Example: `  mynah gate --init run.tape
  mynah gate --out reports
  mynah gate --base origin/main`,
		Args: cobra.NoArgs,
		RunE: c.run,
	}

	c.nest.add(cmd)
	c.out.add(cmd)

	flags := cmd.Flags()
	flags.StringVar(&c.firstTape, "init", "", "write a first gates.toml, which replays this `tape`")
	flags.BoolVar(&c.options.Update, "update", false, "write today's rows and counters into gates.toml, as the ones to expect")
	flags.BoolVar(&c.options.SkipTiming, "skip-timing", false, "leave out the checks that measure time")
	flags.StringVar(&c.options.Base, "base", "", "a git `revision` of the nest, to show the rows that changed; or a mynah binary or revision, to compare speed with")
	return cmd
}

func (c *gateCommand) run(cmd *cobra.Command, _ []string) error {
	file, err := c.loadFile()
	if err != nil {
		return err
	}

	scratch, err := newScratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	options := c.options
	options.Update = options.Update || c.firstTape != ""
	options.Scratch = scratch
	options.Meter = meter.Meter{Scratch: scratch}
	options.RunTrial = c.app.gateTrials().Run
	options.Explain = c.app.describe
	options.UpdateCommand = strings.Join(append([]string{"mynah gate --update"}, passOn(cmd, "dir")...), " ")

	r, err := file.Judge(cmd.Context(), options)
	if err != nil {
		return err
	}
	r.Include(bench.NewReport("", nil))
	return c.app.report(r, c.out)
}

// loadFile reads the gates.toml, or makes a first one.
func (c *gateCommand) loadFile() (*gate.File, error) {
	if c.firstTape == "" {
		return gate.Load(c.nest.dir)
	}

	opened, err := tapeFlags{path: c.firstTape}.open(c.app, c.nest, defaultIndexFlags())
	if err != nil {
		return nil, err
	}
	defer opened.Tape.Close()
	return gate.Init(c.nest.dir, c.firstTape, opened.Nest)
}
