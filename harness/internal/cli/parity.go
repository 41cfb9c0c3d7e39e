package cli

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/harness/internal/build"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/parity"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify"
)

type parityCommand struct {
	app     *app
	subject subjectFlags
	out     reportFlag
	record  string
	// reference is the one that --query, --against and --key describe.
	reference parity.Reference
}

func newParityCommand(a *app) *cobra.Command {
	c := &parityCommand{app: a, subject: defaultSubjectFlags()}
	cmd := &cobra.Command{
		Use:   "parity",
		Short: "Compare a dataset with independent references",
		Long: `With --replay, decode the tape again with go-ethereum and compare every row and column.
Then compare with each reference in parity.toml: a file, a command's output, a subgraph,
PostgreSQL or SQLite. With --query, compare with one file instead.`,
		Example: `  mynah parity --replay run.tape
  mynah parity --query 'SELECT tx_hash, log_index, value FROM token__transfer' --against theirs.csv --key tx_hash,log_index`,
		Args: cobra.NoArgs,
		RunE: c.run,
	}

	c.subject.add(cmd)
	c.out.add(cmd)

	flags := cmd.Flags()
	flags.StringVar(&c.record, "record", "", "ask subgraphs, and append their answers to this `tape`")
	flags.StringVar(&c.reference.Query, "query", "", "the `SELECT` whose rows to compare")
	flags.StringVar(&c.reference.File, "against", "", "the reference: a CSV, JSON, JSON Lines or Parquet `file`")
	flags.StringSliceVar(&c.reference.Key, "key", nil, "the `columns` that identify a row")
	return cmd
}

func (c *parityCommand) run(cmd *cobra.Command, _ []string) error {
	hasQuery := c.reference.Query != ""
	hasFile := c.reference.File != ""
	hasKey := len(c.reference.Key) > 0
	if hasQuery != hasFile || hasQuery != hasKey {
		return usagef("--query, --against and --key go together")
	}
	if hasQuery && c.record != "" {
		return usagef("--record keeps the answers of subgraphs, and --query asks none")
	}

	// If there is a dataset, the tape is a reference for it and does not stand in for it.
	data := c.subject.nest.dataDir()
	if _, err := os.Stat(data); err == nil {
		c.subject.nest.data = data
	}

	compare := c.withAllReferences
	if hasQuery {
		compare = c.withOneFile
	}
	return c.subject.with(cmd.Context(), c.app, func(subject verify.Subject) error {
		r, err := compare(cmd.Context(), subject)
		if err != nil {
			return err
		}
		return c.app.report(r, c.out)
	})
}

func (c *parityCommand) withOneFile(ctx context.Context, subject verify.Subject) (*reports.Report, error) {
	c.reference.Name = c.reference.File
	return verify.Against(ctx, subject, parity.Runner{Files: nest.Dir(".")}, []parity.Reference{c.reference})
}

func (c *parityCommand) withAllReferences(ctx context.Context, subject verify.Subject) (*reports.Report, error) {
	if subject.Nest == nil {
		return nil, usagef("there is nothing to compare with: name a tape with --replay, or a nest that has a parity.toml with --dir")
	}
	subject.Learn = c.app.secrets.LearnURL

	// A nest that came with a tape is someone else's, and may not send us to the network.
	_, onDisk := subject.Nest.Files().(nest.Dir)
	if onDisk && (subject.Tape == nil || c.record != "") {
		subject.Subgraphs = c.app.network.Web()
	}
	if c.record == "" {
		return verify.Parity(ctx, subject)
	}
	if !onDisk {
		return nil, usagef("--record asks subgraphs, which a nest from a tape may not do; give the nest's folder with --dir")
	}

	recorder, err := tapes.Append(c.record)
	if err != nil {
		return nil, err
	}
	defer recorder.Close()

	begin := tapes.Begin{Command: "parity", Build: build.Version(), ChainID: subject.Nest.ChainID}
	if err := recorder.Begin(begin, nil); err != nil {
		return nil, err
	}
	subject.Subgraphs = recorder.Transport(subject.Subgraphs)
	r, err := verify.Parity(ctx, subject)
	return r, errors.Join(err, recorder.End(tapes.End{}))
}

type checkCommand struct {
	app     *app
	subject subjectFlags
	out     reportFlag
	update  bool
}

func newCheckCommand(a *app) *cobra.Command {
	c := &checkCommand{app: a, subject: defaultSubjectFlags()}
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Run the nest's SQL checks",
		Long: `Run each checks/NAME.sql. It must give the rows in checks/expected/NAME.json, in any order,
or none if there is no such file. A check or view that does not compile fails, and the rest still run.`,
		Example: "  mynah check\n  mynah check --update",
		Args:    cobra.NoArgs,
		RunE:    c.run,
	}

	c.subject.add(cmd)
	c.out.add(cmd)
	cmd.Flags().BoolVar(&c.update, "update", false, "save each check's rows as the ones to expect")
	return cmd
}

func (c *checkCommand) run(cmd *cobra.Command, _ []string) error {
	return c.subject.report(cmd.Context(), c.app, c.out, func(ctx context.Context, subject verify.Subject) (*reports.Report, error) {
		return verify.Checks(ctx, subject, c.update)
	})
}
