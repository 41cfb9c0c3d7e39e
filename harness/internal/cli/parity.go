package cli

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/harness/internal/build"
	"github.com/mynah-indexer/mynah/harness/internal/live"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/parity"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify"
)

func (a *app) parityCommand() *cobra.Command {
	o := a.options()
	var one parity.Reference
	cmd := &cobra.Command{
		Use:   "parity",
		Short: "Compare a dataset with independent references",
		Long: `With --replay, decode the tape again with go-ethereum and compare every row and column.
Then compare with each reference in parity.toml. With --query, compare with one file instead.`,
		Example: `  mynah parity --replay run.tape
  mynah parity --query 'SELECT tx_hash, log_index, value FROM token__transfer' --against theirs.csv --key tx_hash,log_index`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if given := one.Query != ""; given != (one.File != "") || given != (len(one.Key) > 0) {
				return usagef("--query, --against and --key go together")
			}
			if _, err := os.Stat(o.dataDir()); err == nil {
				o.data = o.dataDir() // the tape is a reference for it, and does not stand in for it
			}
			return o.withSubject(cmd.Context(), func(s verify.Subject) error {
				if one.Query == "" {
					return a.report(o.runParity(cmd.Context(), s))
				}
				one.Name = one.File
				return a.report(verify.Against(cmd.Context(), s, parity.Runner{Files: nest.Dir(".")}, []parity.Reference{one}))
			})
		},
	}
	o.dataFlags(cmd)
	o.replayFlag(cmd)
	o.limitFlags(cmd)
	o.outFlag(cmd)
	cmd.Flags().StringVar(&o.record, "record", "", "ask subgraphs, and append their answers to this `tape`")
	cmd.Flags().StringVar(&one.Query, "query", "", "the `SELECT` whose rows to compare")
	cmd.Flags().StringVar(&one.File, "against", "", "the reference: a CSV, JSON, JSON Lines or Parquet `file`")
	cmd.Flags().StringSliceVar(&one.Key, "key", nil, "the `columns` that identify a row")
	return cmd
}

func (o *options) runParity(ctx context.Context, s verify.Subject) (r *reports.Report, err error) {
	if s.Nest == nil {
		return nil, usagef("there is nothing to compare with: name a tape with --replay, or a nest that has a parity.toml with --dir")
	}
	s.Learn = o.secrets.LearnURL
	if _, onDisk := s.Nest.Files().(nest.Dir); onDisk && (s.Tape == nil || o.record != "") {
		s.Subgraphs = live.Network()
	}
	if o.record != "" && s.Subgraphs != nil {
		recorder, err := tapes.Append(o.record)
		if err != nil {
			return nil, err
		}
		defer recorder.Close()
		if err := recorder.Begin(tapes.Begin{Command: "parity", Build: build.Version(), ChainID: s.Nest.ChainID}, nil); err != nil {
			return nil, err
		}
		s.Subgraphs = recorder.Transport(s.Subgraphs)
		r, err = verify.Parity(ctx, s)
		return r, errors.Join(err, recorder.End(tapes.End{}))
	}
	return verify.Parity(ctx, s)
}

func (a *app) checkCommand() *cobra.Command {
	o := a.options()
	var update bool
	cmd := &cobra.Command{
		Use:     "check",
		Short:   "Run the nest's SQL checks",
		Long:    "Run each checks/NAME.sql. It must give the rows in checks/expected/NAME.json, in any order, or none if there is no such file.",
		Example: "  mynah check\n  mynah check --update",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return o.withNest(cmd.Context(), func(s verify.Subject) error {
				return a.report(verify.Checks(cmd.Context(), s, update))
			})
		},
	}
	o.dataFlags(cmd)
	o.replayFlag(cmd)
	o.limitFlags(cmd)
	o.outFlag(cmd)
	cmd.Flags().BoolVar(&update, "update", false, "write what each check gives as what is expected")
	return cmd
}
