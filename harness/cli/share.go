package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/harness/live"
	"github.com/mynah-indexer/mynah/harness/publish"
	"github.com/mynah-indexer/mynah/harness/store"
	"github.com/mynah-indexer/mynah/indexer/ingest"
	"github.com/mynah-indexer/mynah/indexer/ipfs"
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
	return a.print(result, "%s covers blocks %d to %d%s, %s evidence: %d rows\ndigest %s\n", path, result.FromBlock, result.SealedThrough,
		syntheticLabel(result.Synthetic), map[bool]string{true: "with", false: "without"}[proven], result.Rows, result.Digest)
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

func isWebURL(text string) bool {
	return strings.HasPrefix(text, "http://") || strings.HasPrefix(text, "https://")
}

func (a *app) tapePublishCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "publish TAPE DESTINATION",
		Short:   "Write a tape under the CID that `ipfs add` gives it",
		Long:    "Check a tape and write it under its CID. The destination is a folder, an IPFS node's RPC address, or an s3:// store.",
		Example: "  mynah tape publish run.tape public\n  mynah tape publish run.tape http://127.0.0.1:5001",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			to := publish.Folder(args[1])
			if isWebURL(args[1]) {
				to = publish.Node(args[1])
			} else if strings.Contains(args[1], "://") {
				s, err := store.Open(args[1])
				if err != nil {
					return err
				}
				to = s.Publish
			}
			p, err := publish.Tape(cmd.Context(), args[0], to)
			if err != nil {
				return err
			}
			return a.print(p, "cid  %s\nhash %s\nat   %s\n", p.CID, p.Hash, p.Path)
		},
	}
}

func (a *app) tapeFetchCommand() *cobra.Command {
	o := a.options()
	r := publish.Request{MaxBytes: 16 << 30}
	cmd := &cobra.Command{
		Use:   "fetch CID|URL|STORE NEW",
		Short: "Bring a published tape, and verify it on arrival",
		Long:  "Bring a tape by its CID, or by a URL and its hash. Given an s3:// store, join the tapes of its spans into one.",
		Example: `  mynah tape fetch "$CID" published.tape --ipfs http://127.0.0.1:8080
  mynah tape fetch https://example.org/run.tape published.tape --hash "$HASH"`,
		Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if _, err := os.Stat(args[1]); err == nil {
				return usagef("%s already exists; name a new tape", args[1])
			} else if store.IsURL(args[0]) && !strings.Contains(args[0], "/ipfs/") {
				result, proven, err := o.joinTapes(cmd.Context(), args[0], args[1])
				return o.printTape(result, args[1], proven, err)
			} else if err := o.locate(cmd.Context(), args[0], &r); err != nil {
				return err
			}
			hash, err := publish.Fetch(cmd.Context(), r, args[1])
			if err != nil {
				return err
			}
			return a.print(map[string]string{"path": args[1], "hash": hash}, "%s is verified\nhash %s\n", args[1], hash)
		},
	}
	o.ipfsFlag(cmd)
	cmd.Flags().StringVar(&r.Hash, "hash", "", "the tape's hash, as publish prints it, or its file's SHA-256")
	cmd.Flags().Var((*size)(&r.MaxBytes), "max-size", "refuse a larger tape")
	return cmd
}

// locate fills in where a published tape may be, and its CID if the source names one.
func (o *options) locate(ctx context.Context, source string, r *publish.Request) error {
	if isWebURL(source) {
		r.URLs = []string{source}
	} else if store.IsURL(source) {
		s, err := store.Open(source)
		if err != nil {
			return err
		}
		link, err := s.Link(ctx)
		if r.URLs, source = []string{link}, path.Base(s.String()); err != nil {
			return err
		}
	}
	name, isCID := ipfs.ParseName(source)
	if isCID {
		r.Name = &name
		for _, gateway := range o.endpoints(o.settings.Gateways, "MYNAH_IPFS", nil) {
			r.URLs = append(r.URLs, name.URLAt(gateway, ""))
		}
	}
	if !isCID && (r.URLs == nil || r.Hash == "") {
		return usagef("give a CID, or a URL with --hash")
	} else if r.URLs == nil {
		return usagef("name a gateway with --ipfs URL or MYNAH_IPFS")
	}
	return nil
}
