package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/harness/internal/soak"
	"github.com/mynah-indexer/mynah/verify/recording"
)

type soakCommand struct {
	app   *app
	nest  nestFlags
	tape  tapeFlags
	index indexFlags
	out   reportFlag

	firstSeed uint64
	seeds     uint64
	only      []int
}

func newSoakCommand(a *app) *cobra.Command {
	c := &soakCommand{app: a, index: defaultIndexFlags(), firstSeed: 1, seeds: 100}
	cmd := &cobra.Command{
		Use:   "soak",
		Short: "Try to break the indexer with seeded faults",
		Long: `Each seed picks a schedule of provider faults, reorgs, crashes and disk errors. The indexer runs through it in memory,
on a simulated clock. A failure is cut down to the fewest faults that cause it, and printed with the command that repeats it.`,
		Example: "  mynah soak --seeds 500\n  mynah soak --replay run.tape --seeds 20",
		Args:    cobra.NoArgs,
		RunE:    c.run,
	}

	c.nest.add(cmd)
	c.tape.add(cmd)
	c.index.addRange(cmd)
	c.out.add(cmd)
	numberFlag(cmd, &c.seeds, "seeds", "how many seeds to run")
	numberFlag(cmd, &c.firstSeed, "seed", "the first seed; alone, it runs that one and shows its log")
	cmd.Flags().IntSliceVar(&c.only, "only", nil, "keep only these of a seed's faults, by the numbers that a failure prints")
	return cmd
}

func (c *soakCommand) run(cmd *cobra.Command, _ []string) error {
	campaign := soak.Options{Command: "mynah soak", Only: c.only}
	if cmd.Flags().Changed("seed") && !cmd.Flags().Changed("seeds") {
		c.seeds = 1
		campaign.Log = c.app.log
	}
	if c.seeds < 1 || c.seeds > 10_000_000 {
		return usagef("--seeds must be from 1 to 10,000,000")
	}
	for i := range c.seeds {
		campaign.Seeds = append(campaign.Seeds, c.firstSeed+i)
	}

	if c.tape.path != "" {
		opened, err := c.tape.open(c.app, c.nest, c.index)
		if err != nil {
			return err
		}
		defer opened.Tape.Close()

		from, to := recording.Range(opened.Tape, opened.Nest, opened.From, opened.Settings.To)
		if to == nil {
			return usagef("%s", opened.Tape.Coverage())
		}
		campaign.Tape = &soak.Tape{Tape: opened.Tape, Nest: opened.Nest, From: from, To: *to}
		campaign.Command += fmt.Sprintf(" --replay %q --dir %q --from %d --to %d", c.tape.path, c.nest.dir, from, *to)
	}

	campaign.Progress = func(done int) {
		if done%250 == 0 {
			fmt.Fprintf(c.app.console, "%d of %d seeds\n", done, c.seeds)
		}
	}
	r, err := soak.Campaign(cmd.Context(), campaign)
	if err != nil {
		return err
	}
	return c.app.report(r, c.out)
}
