package cli

import (
	"fmt"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/harness/internal/soak"
	"github.com/mynah-indexer/mynah/verify/replay"
)

func (a *app) soakCommand() *cobra.Command {
	o := a.options()
	campaign, first, count := soak.Options{Command: "mynah soak"}, uint64(1), uint64(100)
	cmd := &cobra.Command{
		Use:   "soak",
		Short: "Try to break every promise, with seeded faults",
		Long: `Run the indexer through seeded schedules of provider faults, reorgs, crashes and disk errors, in memory and on a virtual clock.
A failure is shrunk, and printed with the command that repeats it.`,
		Example: "  mynah soak --seeds 500\n  mynah soak --replay run.tape --seeds 20",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("seed") && !cmd.Flags().Changed("seeds") {
				count, campaign.Log = 1, a.log
			} else if count < 1 || count > 10_000_000 {
				return usagef("--seeds must be from 1 to 10,000,000")
			}
			debug.SetGCPercent(200) // its heap is small, and all small objects
			for i := range count {
				campaign.Seeds = append(campaign.Seeds, first+i)
			}
			if o.replay != "" {
				r, err := o.openReplay(nil)
				if err != nil {
					return err
				}
				defer r.Tape.Close()
				from, to := replay.Range(r.Tape, r.Nest, r.From, r.Settings.To)
				if to == nil {
					return usagef("%s", r.Tape.Coverage())
				}
				campaign.Tape = &soak.Tape{Tape: r.Tape, Nest: r.Nest, From: from, To: *to}
				campaign.Command += fmt.Sprintf(" --replay %q --dir %q --from %d --to %d", o.replay, o.dir, from, *to)
			}
			campaign.Progress = func(done int) {
				if done%250 == 0 {
					fmt.Fprintf(a.console, "%d of %d seeds\n", done, count)
				}
			}
			return a.report(soak.Campaign(cmd.Context(), campaign))
		},
	}
	o.dirFlag(cmd)
	o.replayFlag(cmd)
	o.rangeFlags(cmd)
	o.outFlag(cmd)
	numberFlag(cmd, &count, "seeds", "how many seeds to run")
	numberFlag(cmd, &first, "seed", "the first seed; alone, it runs that one and shows its log")
	cmd.Flags().IntSliceVar(&campaign.Only, "only", nil, "keep only these of a seed's troubles")
	return cmd
}
