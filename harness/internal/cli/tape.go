package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/harness/internal/live"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify"
)

// tapeCommand is a command whose one argument is a tape to read.
func tapeCommand(name, short string, run func(*tapes.Tape) error) *cobra.Command {
	return &cobra.Command{
		Use: name + " TAPE", Short: short, Example: "  mynah tape " + name + " run.tape", Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			tape, err := tapes.Open(args[0])
			if err != nil {
				return err
			}
			defer tape.Close()
			return run(tape)
		},
	}
}

func (a *app) tapeInfoCommand() *cobra.Command {
	return tapeCommand("info", "Say what a tape covers and holds", func(tape *tapes.Tape) error {
		info, err := tape.Info()
		if err != nil {
			return err
		}
		result := struct {
			tapes.Info
			*tapes.Range
			ChainID   uint64 `json:"chain_id,omitempty"`
			Synthetic bool   `json:"synthetic,omitempty"`
			Rows      uint64 `json:"rows"`
			Digest    string `json:"digest,omitempty"`
		}{Info: info}
		if s := tape.Latest(); s != nil {
			end := cmp.Or(s.End, &tapes.End{})
			if *s.Range != *tape.Range() { // each of several sessions has a digest of its own blocks
				end = &tapes.End{}
			}
			result.Range, result.ChainID, result.Synthetic, result.Rows, result.Digest = tape.Range(), s.ChainID, s.ChainID == nest.SyntheticChainID, end.Rows, end.Digest
		}
		var text strings.Builder
		line := func(name, format string, args ...any) {
			fmt.Fprintf(&text, "%-10s %s\n", name, reports.Printable(fmt.Sprintf(format, args...)))
		}
		line("tape", "%s", tape.Coverage())
		state := "unfinished"
		if info.Finished {
			state = "finished"
		}
		line("state", "%s, format %d", state, info.Format)
		line("hash", "%s", info.Hash)
		line("chain", "%d (%s)", result.ChainID, nest.ChainByID(result.ChainID).Name)
		if result.Digest != "" {
			line("digest", "%s (%d rows)", result.Digest, result.Rows)
		}
		line("size", "%s in %d records, for %s on the wire", humanize.Bytes(uint64(info.Bytes)), info.Records, humanize.Bytes(uint64(info.WireBytes)))
		line("exchanges", "%d, of which %d failed and %d were rejected", info.Exchanges, info.Failed, info.Rejected)
		for _, method := range slices.Sorted(maps.Keys(info.Calls)) {
			line("calls", "%d %s", info.Calls[method], method)
		}
		for _, s := range info.Sessions {
			line("session", "%s, %s, build %s: %s", s.Time.Format(time.RFC3339), s.Command, s.Build, describeEnd(s.End))
		}
		return a.print(result, "%s", text.String())
	})
}

func describeEnd(end *tapes.End) string {
	if end == nil {
		return "cut off"
	}
	return cmp.Or(end.Error, "succeeded")
}

type listedRecord struct {
	Number   int    `json:"record"`
	Kind     string `json:"kind"`
	Bytes    int64  `json:"bytes"`
	Rejected bool   `json:"rejected,omitempty"`
	Summary  string `json:"summary"`
}

func (a *app) tapeListCommand() *cobra.Command {
	return tapeCommand("ls", "List a tape's records", func(tape *tapes.Tape) error {
		out, list := bufio.NewWriter(a.stdout), []listedRecord{}
		for e, err := range tape.Entries() {
			if err != nil {
				return errors.Join(err, out.Flush())
			}
			r := listedRecord{Number: e.Number, Kind: e.Kind(), Rejected: tape.Rejected(e), Summary: describeRecord(e)}
			if _, r.Bytes = e.Sizes(); a.json {
				list = append(list, r)
			} else {
				mark := ""
				if r.Rejected {
					mark = " (rejected)"
				}
				fmt.Fprintf(out, "%6d %-10s %9d B  %s%s\n", r.Number, r.Kind, r.Bytes, reports.Printable(r.Summary), mark)
			}
		}
		if !tape.Finished() {
			fmt.Fprintln(a.console, "note: the tape is unfinished")
		}
		return errors.Join(out.Flush(), a.print(list, ""))
	})
}

func describeRecord(e *tapes.Entry) string {
	switch {
	case e.Begin != nil:
		return fmt.Sprintf("%s on chain %d", e.Begin.Command, e.Begin.ChainID)
	case e.Range != nil:
		return fmt.Sprintf("blocks %d to %d", e.Range.From, e.Range.To)
	case e.Checkpoint != nil:
		return fmt.Sprintf("durable below block %d", *e.Checkpoint)
	case e.Reject != nil:
		return fmt.Sprintf("#%d: %s", e.Reject.Exchange, e.Reject.Reason)
	case e.End != nil:
		return strings.TrimSpace(describeEnd(e.End) + " " + e.End.Digest)
	case e.Exchange == nil:
		return ""
	}
	x, calls := e.Exchange, e.Calls()
	asked := calls[len(calls)-1].String()
	if len(calls) > 1 {
		asked += fmt.Sprintf(" +%d", len(calls)-1)
	}
	outcome := cmp.Or(x.Error, fmt.Sprintf("HTTP %d", x.Status))
	if slices.ContainsFunc(x.Answers, func(a tapes.Answer) bool { return a.Kind == tapes.Failed }) {
		outcome += " with an error or a null"
	}
	return fmt.Sprintf("#%d %s %s: %s in %s", x.ID, x.Origin, asked, outcome, x.Took.Round(time.Millisecond))
}

func (a *app) tapeVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "verify TAPE",
		Short:   "Check every byte of a tape",
		Long:    "Check every byte of a tape against its hashes. A damaged tape is exit 1, an unfinished one exit 3.",
		Example: "  mynah tape verify run.tape",
		Args:    cobra.ExactArgs(1),
		RunE:    func(_ *cobra.Command, args []string) error { return a.report(verify.Tape(args[0])) },
	}
	a.options().outFlag(cmd)
	return cmd
}

func (a *app) tapeExtendCommand() *cobra.Command {
	o := a.options()
	cmd := &cobra.Command{
		Use:     "extend TAPE",
		Short:   "Add to a tape what a changed nest or a longer range needs",
		Long:    "Fetch only what the tape lacks for the nest in --dir and the range, and append it. The tape then carries that nest.\nOne that was made with --prove gets the evidence too.",
		Example: `  mynah tape extend run.tape --rpc "$RPC_URL"`,
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			r, err := o.openReplay(args)
			if err != nil {
				return err
			}
			defer r.Tape.Close()
			run := live.Options{Nest: r.Nest, From: o.from, Settings: o.liveSettings(r.Nest), Log: a.log}
			if run.Recorder, err = tapes.Append(args[0]); err != nil {
				return err
			}
			defer func() { err = errors.Join(err, run.Recorder.Close()) }()
			return withScratch(func(dir string) error {
				var stop func()
				run.Data = dir
				run.Progress, stop = a.console.progress()
				result, err := live.Extend(cmd.Context(), run)
				if stop(); err != nil {
					return err
				}
				return a.print(result, "%s now covers blocks %d to %d%s, after %d requests: %d rows\ndigest %s\n",
					args[0], result.FromBlock, result.SealedThrough, syntheticLabel(result.Synthetic), result.RPC.Requests, result.Rows, result.Digest)
			})
		},
	}
	o.dirFlag(cmd)
	o.rangeFlags(cmd)
	o.fetchFlags(cmd)
	o.rpcFlags(cmd)
	return cmd
}
