// Package cli is mynah's command line. It parses flags, calls the packages that
// do the work, prints their results, and turns their errors into exit codes.
//
// Each command is a struct that holds its flags, a constructor that declares
// them, and a run method. Flags that mean the same in several commands are
// declared once, as the small groups in flags.go.
//
// Only this package knows the names of flags and the exit codes. Other packages
// return typed errors: exit.go gives each its exit code, and hints.go says which
// flag helps.
//
// Results go to stdout. Everything else goes to stderr through the console,
// which masks credentials.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/indexer/query/duck"
)

var errInterrupted = errors.New("interrupted; run the same command again to go on")

// Main runs the process's command line and returns its exit code.
func Main() int {
	duck.UseChildProcesses()

	if os.Getenv("GOGC") == "" {
		paceCollector()
	}

	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)

	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		// The first signal asks the command to stop. A second one kills it.
		signal.Stop(signals)
		cancel(errInterrupted)
	}()

	a := newApp(os.Stdout, os.Stderr)
	a.ownProcess()
	return a.run(ctx, os.Args[1:])
}

// Run runs one command line and returns its exit code.
func Run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	return newApp(stdout, stderr).run(ctx, args)
}

func (a *app) run(ctx context.Context, args []string) int {
	// An error may repeat any argument, even that of a mistyped flag.
	for _, arg := range args {
		a.learnURLs(arg)
	}
	a.learnUnquotedHeaders(args)

	root := a.root()
	root.SetArgs(args)
	root.SetOut(a.stdout)
	root.SetErr(a.console)

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitOK
	}
	if !a.started {
		err = usagef("%w\nSee `%s --help`.", err, cmd.CommandPath())
	}
	return a.fail(err)
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "mynah",
		Short: "Record, replay, verify and benchmark an EVM indexer",
		Long: `mynah indexes EVM chains into Parquet files. A nest is a folder that says what to index,
and a dataset is the folder that gets the rows. A tape is a recording of every call that
a run made. It replays offline to the same rows, so results can be compared, checked and timed.

The exit code is 0 if all went well, 1 if a check failed, 2 for bad usage or input,
and 3 if the command could not finish or could not tell.`,
		Example:       "  mynah demo",
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			a.started = true
			if err := refuseEmptyValues(cmd); err != nil {
				return err
			}
			return a.takeHeadersFromEnvironment()
		},
	}
	root.SetHelpFunc(printHelp)
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print the result as one JSON document")

	root.AddCommand(
		newAuditCommand(a),
		newBackfillCommand(a),
		newCheckCommand(a),
		newDemoCommand(a),
		newDoctorCommand(a),
		newGateCommand(a),
		newInitCommand(a),
		newMirrorCommand(a),
		newParityCommand(a),
		newRewindCommand(a),
		newRunCommand(a),
		newSchemaCommand(a),
		newServeCommand(a),
		newSoakCommand(a),
		newSQLCommand(a),
		newTrialCommand(a),
		newVersionCommand(a),
		newWorkerCommand(a),
		group("bench", "Measure speed and memory",
			newBenchBackfillCommand(a),
			newBenchCompareCommand(a),
			newBenchQueryCommand(a),
			newBenchTipCommand(a),
		),
		group("sim", "Serve or record a generated, synthetic chain",
			newSimServeCommand(a),
			newSimTapeCommand(a),
		),
		group("store", "Look after a store in S3",
			newStoreGCCommand(a),
		),
		group("tape", "Work with tapes",
			newTapeInfoCommand(a),
			newTapeDiffCommand(a),
			newTapeExtendCommand(a),
			newTapeFetchCommand(a),
			newTapeListCommand(a),
			newTapeMergeCommand(a),
			newTapeProxyCommand(a),
			newTapePublishCommand(a),
			newTapeServeCommand(a),
			newTapeSliceCommand(a),
			newTapeUnpackCommand(a),
			newTapeVerifyCommand(a),
		),
		group("verify", "Check that a dataset is right",
			newVerifyPathsCommand(a),
			newVerifyDatasetCommand(a),
			newVerifyChainCommand(a),
			newVerifyDiffCommand(a),
			newVerifyEntitiesCommand(a),
		),
	)
	return root
}

// printHelp shows a command's summary, then its description, and then its usage.
// The description therefore goes on from the summary, and does not repeat it.
func printHelp(cmd *cobra.Command, _ []string) {
	out := cmd.OutOrStdout()
	fmt.Fprintf(out, "%s.\n\n", cmd.Short)
	if cmd.Long != "" {
		fmt.Fprintf(out, "%s\n\n", cmd.Long)
	}
	fmt.Fprint(out, cmd.UsageString())
}

// group makes a command that only holds others, and shows the example of the
// first. To name none of them is bad usage.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use:     name,
		Short:   short,
		Example: commands[0].Example,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return usagef("%s needs a subcommand\n\n%s", cmd.CommandPath(), cmd.UsageString())
		},
	}
	cmd.AddCommand(commands...)
	return cmd
}
