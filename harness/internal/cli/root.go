// Package cli is mynah's command line: flags in, results and exit codes out.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/mynah-indexer/mynah/reports/page"

	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/indexer/query/duck"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/tapes"
)

// gcPercent trades little time for much memory: the heap is mostly large
// buffers without pointers, which cost next to nothing to mark.
const gcPercent = 25

var errInterrupted = errors.New("interrupted; run the same command again to go on")

// app is what all commands share.
type app struct {
	stdout  io.Writer
	console *console
	log     *slog.Logger
	secrets *tapes.Secrets
	json    bool
	// out, if set, is a folder for reports.
	out string
	// started is set once the command line has been understood.
	started bool
	// printed is set once a result has gone to stdout.
	printed bool
}

// Main runs the process's command line and returns its exit code.
func Main() int {
	duck.UseChildProcesses()

	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		signal.Stop(signals) // a second signal kills
		cancel(errInterrupted)
	}()
	return Run(ctx, os.Args[1:], os.Stdout, os.Stderr)
}

// Run runs one command line and returns its exit code.
func Run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	a := &app{stdout: stdout, secrets: &tapes.Secrets{}}
	a.console = newConsole(stderr, a.secrets)
	a.log = slog.New(slog.NewTextHandler(a.console, nil))
	for _, arg := range args {
		a.learnURLs(arg) // even a mistyped flag may be echoed
	}
	root := a.root()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(a.console)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitOK
	}
	if !a.started {
		err = usagef("%w\nSee `%s --help`.", err, cmd.CommandPath())
	}
	code, message := exitCode(err), string(a.secrets.Mask([]byte(explain(err))))
	if _, reported := errors.AsType[verdict](err); !reported {
		fmt.Fprintln(a.console, "mynah:", message)
	}
	if a.json && !a.printed {
		_ = a.printJSON(map[string]any{"error": message, "exit_code": code}) // the exit code still tells
	}
	return code
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "mynah",
		Short: "Record, replay, verify and benchmark an EVM indexer",
		Long: `mynah indexes EVM chains into Parquet, and can record every call that it makes to a tape.
A tape replays offline to the same bytes, so results can be compared, checked and timed.

Exit codes: 0 done and passed, 1 a check failed, 2 bad usage or input, 3 could not finish or could not tell.`,
		Example:          "  mynah demo",
		SilenceErrors:    true,
		SilenceUsage:     true,
		PersistentPreRun: func(*cobra.Command, []string) { a.started = true },
	}
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print the result as one JSON document")
	root.AddCommand(
		a.demoCommand(), a.initCommand(), a.schemaCommand(), a.backfillCommand(), a.runCommand(), a.serveCommand(), a.rewindCommand(), a.doctorCommand(),
		a.sqlCommand(), a.parityCommand(), a.checkCommand(), a.auditCommand(), a.gateCommand(), a.soakCommand(), a.workerCommand(), a.versionCommand(),
		group("store", "Look after a store in S3", a.storeGCCommand()),
		group("tape", "Work with tapes", a.tapeInfoCommand(), a.tapeListCommand(), a.tapeVerifyCommand(), a.tapeExtendCommand(), a.tapeSliceCommand(),
			a.tapeMergeCommand(), a.tapeDiffCommand(), a.tapeProxyCommand(), a.tapeServeCommand(), a.tapePublishCommand(), a.tapeFetchCommand()),
		group("verify", "Check that an output is right", a.verifyPathsCommand(), a.verifyDatasetCommand(), a.verifyEntitiesCommand(), a.verifyDiffCommand()),
		group("bench", "Measure speed and memory", a.benchBackfillCommand(), a.benchQueryCommand(), a.benchTipCommand(), a.benchCompareCommand()),
		group("sim", "Use a generated, synthetic chain", a.simServeCommand(), a.simTapeCommand()),
	)
	return root
}

// group is a command that only holds others. Naming none of them is bad usage.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Example: commands[0].Example, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		return usagef("%s needs a subcommand\n\n%s", cmd.CommandPath(), cmd.UsageString())
	}}
	cmd.AddCommand(commands...)
	return cmd
}

func (a *app) printJSON(value any) error {
	a.printed = true
	encoder := json.NewEncoder(a.stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// print writes a result: the value as JSON if that was asked for, else the text.
func (a *app) print(value any, format string, args ...any) error {
	if a.json {
		return a.printJSON(value)
	}
	_, err := fmt.Fprintf(a.stdout, format, args...)
	return err
}

// report prints a report, and turns anything but a pass into an exit code.
func (a *app) report(r *reports.Report, err error) error {
	switch {
	case err != nil:
		return err
	case a.json:
		a.printed, err = true, r.WriteJSON(a.stdout)
	default:
		err = r.WriteText(a.stdout)
	}
	if err == nil && a.out != "" {
		err = a.save(r)
	}
	if err == nil && r.Verdict() != reports.Pass {
		return verdict(r.Verdict())
	}
	return err
}

func (a *app) save(r *reports.Report) error {
	path, err := page.Save(a.out, r)
	if err == nil {
		fmt.Fprintln(a.console, "report:", path)
	}
	return err
}
