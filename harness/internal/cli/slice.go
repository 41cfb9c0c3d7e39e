package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/harness/internal/live"
	"github.com/mynah-indexer/mynah/indexer/ingest"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// withTapes opens tapes for work.
func withTapes(paths []string, work func([]*tapes.Tape) error) error {
	var all []*tapes.Tape
	for _, path := range paths {
		tape, err := tapes.Open(path)
		if err != nil {
			return err
		}
		defer tape.Close()
		if all = append(all, tape); tape.Range() == nil {
			return fmt.Errorf("%w here: %s", tapes.ErrForeign, tape.Coverage())
		}
	}
	return work(all)
}

// rerecord writes a new tape of the range that the flags give, or else that the sources cover together.
func (o *options) rerecord(ctx context.Context, sources []*tapes.Tape, facts *tapes.Tape, path string) (err error) {
	run, covered := live.Options{Settings: o.settings, Log: o.log}, *sources[0].Range()
	if run.Nest, err = replay.Nest(sources[0]); err != nil {
		return err
	}
	var claims []*tapes.Session
	run.Settings.Prove = true
	for _, tape := range sources {
		if tape.Latest().Nest != sources[0].Latest().Nest {
			return usagef("%s and %s are of different nests", sources[0].Name(), tape.Name())
		} else if tape.Range().From > covered.To+1 {
			return usagef("no tape has blocks %d to %d", covered.To+1, tape.Range().From-1)
		}
		covered.To, claims = max(covered.To, tape.Range().To), append(claims, replay.Claims(tape)...)
		run.Settings.Prove = run.Settings.Prove && replay.HasEvidence(tape, run.Nest)
	}
	run.From, run.Settings.To = cmp.Or(o.from, &covered.From), cmp.Or(o.settings.To, &covered.To)
	if *run.From < covered.From || *run.Settings.To > covered.To {
		return fmt.Errorf("%w: it has blocks %d to %d", replay.ErrNotCovered, covered.From, covered.To)
	}
	return withScratch(func(dir string) error {
		run.Data = dir
		result, err := live.Rerecord(ctx, run, facts, claims, path)
		return o.printTape(result, path, run.Settings.Prove, err)
	})
}

func (a *app) printTape(result ingest.Result, path string, proven bool, err error) error {
	if err != nil {
		return err
	}
	with := "without"
	if proven {
		with = "with"
	}
	return a.print(result, "%s covers blocks %d to %d%s, %s evidence: %d rows\ndigest %s\n", path, result.FromBlock, result.SealedThrough,
		syntheticLabel(result.Synthetic), with, result.Rows, result.Digest)
}

func (a *app) tapeSliceCommand() *cobra.Command {
	o := a.options()
	cmd := &cobra.Command{
		Use:     "slice TAPE NEW",
		Short:   "Write a new tape that holds only a range of blocks",
		Long:    "Write a new tape with what a range of blocks needs, evidence included, and none of the failures or orphans.",
		Example: "  mynah tape slice run.tape case.tape --from 19_000_100 --to 19_000_120",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return withTapes(args[:1], func(source []*tapes.Tape) error { return o.rerecord(cmd.Context(), source, source[0], args[1]) })
		},
	}
	o.rangeFlags(cmd)
	return cmd
}

func (a *app) tapeMergeCommand() *cobra.Command {
	o := a.options()
	return &cobra.Command{
		Use:     "merge TAPE TAPE... NEW",
		Short:   "Join tapes of one nest whose ranges meet or overlap",
		Example: "  mynah tape merge january.tape february.tape winter.tape",
		Args:    cobra.MinimumNArgs(3),
		RunE: func(cmd *cobra.Command, args []string) error {
			paths := args[:len(args)-1]
			return withTapes(paths, func(sources []*tapes.Tape) error {
				slices.SortStableFunc(sources, func(x, y *tapes.Tape) int { return cmp.Compare(x.Range().From, y.Range().From) })
				facts, err := tapes.Union(paths...)
				if err != nil {
					return err
				}
				defer facts.Close()
				return o.rerecord(cmd.Context(), sources, facts, args[len(args)-1])
			})
		},
	}
}

func (a *app) tapeDiffCommand() *cobra.Command {
	o := a.options()
	cmd := &cobra.Command{
		Use:     "diff TAPE TAPE",
		Short:   "Name the first block where two tapes disagree",
		Long:    "Replay two tapes and name the first row in which they differ. If one holds the evidence, say which is right.",
		Example: "  mynah tape diff ours.tape theirs.tape",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return withTapes(args, func(both []*tapes.Tape) error {
				return withScratch(func(dir string) error { return a.report(verify.DiffTapes(cmd.Context(), [2]*tapes.Tape(both), dir)) })
			})
		},
	}
	o.outFlag(cmd)
	return cmd
}
