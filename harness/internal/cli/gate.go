package cli

import (
	"os"
	"path/filepath"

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
	if c.firstTape != "" {
		if err := c.writeFirstFile(); err != nil {
			return err
		}
		c.options.Update = true
	}

	file, err := gate.Load(c.nest.dir)
	if err != nil {
		return err
	}

	scratch, err := newScratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	c.options.Scratch = scratch
	c.options.Meter = meter.Meter{Scratch: scratch}

	r, err := file.Judge(cmd.Context(), c.options)
	if err != nil {
		if c.firstTape != "" {
			// The new file has no baselines, so it is of no use.
			_ = os.Remove(filepath.Join(c.nest.dir, gate.FileName))
		}
		return err
	}

	r.Include(bench.NewReport("", nil))
	return c.app.report(r, c.out)
}

func (c *gateCommand) writeFirstFile() error {
	opened, err := tapeFlags{path: c.firstTape}.open(c.app, c.nest, defaultIndexFlags())
	if err != nil {
		return err
	}
	defer opened.Tape.Close()

	checks, err := opened.Nest.Files().List("checks", ".sql")
	if err != nil {
		return err
	}
	return gate.Init(c.nest.dir, c.firstTape, len(checks) > 0)
}
