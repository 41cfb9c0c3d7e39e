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
		Use:     "gate",
		Short:   "Judge this build by the gates.toml in --dir",
		Example: "  mynah gate --init run.tape\n  mynah gate --out reports",
		Args:    cobra.NoArgs,
		RunE:    c.run,
	}

	c.nest.add(cmd)
	c.out.add(cmd)

	flags := cmd.Flags()
	flags.StringVar(&c.firstTape, "init", "", "write a first gates.toml for this `tape`")
	flags.BoolVar(&c.options.Update, "update", false, "make this build's digests and counters the baselines")
	flags.BoolVar(&c.options.SkipTiming, "skip-timing", false, "leave out latencies and throughput")
	flags.StringVar(&c.options.Base, "base", "", "judge throughput against this mynah `binary` or git revision")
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
