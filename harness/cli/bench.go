package cli

import (
	"os"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mynah-indexer/mynah/harness/bench"
)

func (a *app) benchBackfillCommand() *cobra.Command {
	o := a.options()
	b := bench.Backfill{}
	cmd := &cobra.Command{
		Use:     "backfill --replay TAPE",
		Short:   "Time the replay of a tape, each run in a fresh process",
		Example: "  mynah bench backfill --replay run.tape --runs 5 --max-rss 256MB",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if b.Runs < 1 {
				return usagef("--runs must be at least 1")
			}
			r, err := o.openReplay(args)
			if err != nil {
				return err
			}
			defer r.Tape.Close()
			if b.Binary, err = os.Executable(); err != nil {
				return err
			}
			b.Args = append(passOn(cmd, "dir", "from", "to", "path", "window", "concurrency"), "--replay="+o.replay)
			return withScratch(func(dir string) error {
				b.Scratch = dir
				return a.report(b.Run(cmd.Context()))
			})
		},
	}
	o.dirFlag(cmd)
	o.rangeFlags(cmd)
	o.pathFlag(cmd)
	o.fetchFlags(cmd)
	o.replayFlag(cmd)
	cmd.Flags().IntVar(&b.Runs, "runs", 5, "how many runs to measure")
	cmd.Flags().Var((*size)(&b.MaxRSS), "max-rss", "fail if a run's peak memory is above this, such as 256MB")
	return cmd
}

// passOn spells out those of the named flags that were given, for another process.
func passOn(cmd *cobra.Command, names ...string) (args []string) {
	cmd.Flags().Visit(func(f *pflag.Flag) {
		if slices.Contains(names, f.Name) {
			args = append(args, "--"+f.Name+"="+f.Value.String())
		}
	})
	return args
}
