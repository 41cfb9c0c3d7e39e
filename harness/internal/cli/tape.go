package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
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

type tapeInfoCommand struct {
	app *app
}

func newTapeInfoCommand(a *app) *cobra.Command {
	c := &tapeInfoCommand{app: a}
	return &cobra.Command{
		Use:     "info TAPE",
		Short:   "Say what a tape covers and holds",
		Example: "  mynah tape info run.tape",
		Args:    cobra.ExactArgs(1),
		RunE:    c.run,
	}
}

// tapeSummary is the result of tape info. The fields of the embedded types are printed as its own.
type tapeSummary struct {
	tapes.Info
	*tapes.Range
	ChainID   uint64 `json:"chain_id,omitempty"`
	Synthetic bool   `json:"synthetic,omitempty"`
	Rows      uint64 `json:"rows"`
	Digest    string `json:"digest,omitempty"`
}

func (c *tapeInfoCommand) run(_ *cobra.Command, args []string) error {
	tape, err := openTape(args[0])
	if err != nil {
		return err
	}
	defer tape.Close()

	info, err := tape.Info()
	if err != nil {
		return err
	}

	summary := tapeSummary{Info: info}
	if latest := tape.Latest(); latest != nil {
		summary.Range = tape.Range()
		summary.ChainID = latest.ChainID
		summary.Synthetic = latest.ChainID == nest.SyntheticChainID

		// A session's digest is of its own blocks, which may be only some of the tape's.
		if latest.End != nil && *latest.Range == *tape.Range() {
			summary.Rows = latest.End.Rows
			summary.Digest = latest.End.Digest
		}
	}
	return c.app.print(summary, "%s", describeTape(tape, summary))
}

func describeTape(tape *tapes.Tape, summary tapeSummary) string {
	var text strings.Builder
	line := func(name, format string, args ...any) {
		fmt.Fprintf(&text, "%-10s %s\n", name, reports.Printable(fmt.Sprintf(format, args...)))
	}

	info := summary.Info
	state := "unfinished"
	if info.Finished {
		state = "finished"
	}

	line("tape", "%s", tape.Coverage())
	line("state", "%s, format %d", state, info.Format)
	line("hash", "%s", info.Hash)
	line("chain", "%d (%s)", summary.ChainID, nest.ChainByID(summary.ChainID).Name)
	if summary.Digest != "" {
		line("digest", "%s (%d rows)", summary.Digest, summary.Rows)
	}
	line("size", "%s in %d records, for %s on the wire", humanize.Bytes(uint64(info.Bytes)), info.Records, humanize.Bytes(uint64(info.WireBytes)))
	line("exchanges", "%d, of which %d failed and %d were rejected", info.Exchanges, info.Failed, info.Rejected)
	if info.Checks > 0 {
		line("checks", "%d of the exchanges only checked other answers", info.Checks)
	}
	for _, method := range slices.Sorted(maps.Keys(info.Calls)) {
		line("calls", "%d %s", info.Calls[method], method)
	}
	for _, s := range info.Sessions {
		line("session", "%s, %s, build %s: %s", s.Time.Format(time.RFC3339), s.Command, s.Build, describeEnd(s.End))
	}
	return text.String()
}

func describeEnd(end *tapes.End) string {
	if end == nil {
		return "cut off"
	}
	return cmp.Or(end.Error, "succeeded")
}

type tapeListCommand struct {
	app *app
}

func newTapeListCommand(a *app) *cobra.Command {
	c := &tapeListCommand{app: a}
	return &cobra.Command{
		Use:     "ls TAPE",
		Short:   "List a tape's records",
		Example: "  mynah tape ls run.tape",
		Args:    cobra.ExactArgs(1),
		RunE:    c.run,
	}
}

type listedRecord struct {
	Number   int    `json:"record"`
	Kind     string `json:"kind"`
	Bytes    int64  `json:"bytes"`
	Rejected bool   `json:"rejected,omitempty"`
	Summary  string `json:"summary"`
}

func (r listedRecord) String() string {
	line := fmt.Sprintf("%6d %-10s %9d B  %s", r.Number, r.Kind, r.Bytes, reports.Printable(r.Summary))
	if r.Rejected {
		line += " (rejected)"
	}
	return line
}

func (c *tapeListCommand) run(_ *cobra.Command, args []string) error {
	tape, err := openTape(args[0])
	if err != nil {
		return err
	}
	defer tape.Close()

	out := bufio.NewWriter(c.app.stdout)
	list := []listedRecord{}
	for entry, err := range tape.Entries() {
		if err != nil {
			return errors.Join(err, out.Flush())
		}

		record := listedRecord{Number: entry.Number, Kind: entry.Kind(), Rejected: tape.Rejected(entry), Summary: describeRecord(entry)}
		_, record.Bytes = entry.Sizes()
		if c.app.json {
			list = append(list, record)
		} else {
			fmt.Fprintln(out, record)
		}
	}

	if !tape.Finished() {
		c.app.note("the tape is unfinished")
	}
	if c.app.json {
		return c.app.printJSON(list)
	}
	return out.Flush()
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
	case e.Exchange != nil:
		return describeExchange(e)
	default:
		return ""
	}
}

func describeExchange(e *tapes.Entry) string {
	calls := e.Calls()
	asked := calls[len(calls)-1].String()
	if len(calls) > 1 {
		asked += fmt.Sprintf(" +%d", len(calls)-1)
	}

	x := e.Exchange
	outcome := cmp.Or(x.Error, fmt.Sprintf("HTTP %d", x.Status))
	if slices.ContainsFunc(x.Answers, func(a tapes.Answer) bool { return a.Kind == tapes.Failed }) {
		outcome += " with an error or a null"
	}
	return fmt.Sprintf("#%d %s %s: %s in %s", x.ID, x.Origin, asked, outcome, x.Took.Round(time.Millisecond))
}

type tapeVerifyCommand struct {
	app *app
	out reportFlag
}

func newTapeVerifyCommand(a *app) *cobra.Command {
	c := &tapeVerifyCommand{app: a}
	cmd := &cobra.Command{
		Use:     "verify TAPE",
		Short:   "Check every byte of a tape against its hashes",
		Long:    `The exit code is 1 if the tape is damaged, and 3 if its recording did not finish.`,
		Example: "  mynah tape verify run.tape",
		Args:    cobra.ExactArgs(1),
		RunE:    c.run,
	}

	c.out.add(cmd)
	return cmd
}

func (c *tapeVerifyCommand) run(_ *cobra.Command, args []string) error {
	r, err := verify.Tape(args[0])
	if err != nil {
		return err
	}
	return c.app.report(r, c.out)
}

type tapeExtendCommand struct {
	app       *app
	nest      nestFlags
	index     indexFlags
	endpoints endpointFlags
}

func newTapeExtendCommand(a *app) *cobra.Command {
	c := &tapeExtendCommand{app: a, index: defaultIndexFlags(), endpoints: defaultEndpointFlags()}
	cmd := &cobra.Command{
		Use:   "extend TAPE",
		Short: "Add to a tape what a changed nest or a longer range needs",
		Long: `It fetches only what the tape lacks, and appends that. The tape then carries the nest in --dir.
If the tape was recorded with --prove, the new part is too.`,
		Example: `  mynah tape extend run.tape --rpc "$RPC_URL"`,
		Args:    cobra.ExactArgs(1),
		RunE:    c.run,
	}

	c.nest.add(cmd)
	c.index.addRange(cmd)
	c.index.addFetch(cmd)
	c.endpoints.add(cmd)
	return cmd
}

func (c *tapeExtendCommand) run(cmd *cobra.Command, args []string) error {
	path := args[0]
	opened, err := tapeFlags{path: path}.open(c.app, c.nest, c.index)
	if err != nil {
		return err
	}
	defer opened.Tape.Close()

	settings, err := c.endpoints.apply(c.app, c.index.settings, opened.Nest)
	if err != nil {
		return err
	}

	scratch, err := newScratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	recorder, err := tapes.Append(path)
	if err != nil {
		return err
	}

	update, stop := c.app.console.progress()
	result, err := live.Extend(cmd.Context(), live.Options{
		Nest:      opened.Nest,
		Data:      scratch,
		From:      c.index.from,
		Settings:  settings,
		Transport: c.app.network.Transport(),
		Recorder:  recorder,
		Log:       c.app.log,
		Progress:  update,
	})
	stop()
	if err := errors.Join(err, recorder.Close()); err != nil {
		return err
	}

	return c.app.print(result, "%s now covers blocks %d to %d%s, after %d requests: %d rows\ndigest %s\n",
		path, result.FromBlock, result.SealedThrough, syntheticLabel(result.Synthetic), result.RPC.Requests, result.Rows, result.Digest)
}
