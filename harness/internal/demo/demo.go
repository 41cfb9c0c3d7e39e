// Package demo shows what mynah does, offline and in a few seconds.
//
// It records a tape from a faulty provider of the synthetic chain, and then
// checks, replays, queries, audits and times that tape. Every step runs the code
// of the command that it stands for, and adds its real verdict to one report.
package demo

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/harness/internal/bench"
	"github.com/mynah-indexer/mynah/harness/internal/simtape"
	"github.com/mynah-indexer/mynah/harness/sim"
	"github.com/mynah-indexer/mynah/harness/sim/faulty"
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/query/duck"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// Options says where the demo writes.
type Options struct {
	// Dir gets the nest, the tape and the dataset.
	Dir string
	// Steps gets a line as each step begins.
	Steps io.Writer
	// ShowProgress shows the progress of a backfill until stop is called.
	ShowProgress func() (update func(indexer.FetchProgress), stop func())
}

type demo struct {
	options  Options
	chain    *sim.Chain
	scratch  string
	data     string
	tapePath string
	report   *reports.Report

	// trusted stands for a hash that an auditor has looked up.
	trusted evm.Hash
	// replay is set once the tape has been recorded.
	replay replay.Options
}

// Run runs the demo and returns its report.
func Run(ctx context.Context, o Options) (*reports.Report, error) {
	chain := sim.New(sim.Config{Seed: 1, Workload: sim.Mixed, Blocks: 600, Events: 6000, Pairs: 20})
	if err := prepareFolder(o.Dir, chain.Nest("")); err != nil {
		return nil, err
	}

	scratch, err := os.MkdirTemp("", "mynah-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)

	d := &demo{
		options:  o,
		chain:    chain,
		trusted:  chain.Hash(chain.Blocks),
		scratch:  scratch,
		data:     filepath.Join(o.Dir, dataName),
		tapePath: filepath.Join(o.Dir, tapeName),
		report:   reports.New("mynah demo"),
	}
	defer d.closeTape()

	steps := []struct {
		title string
		run   func(context.Context) error
	}{
		{title: "Record a backfill from a provider that throttles, lags and lies", run: d.record},
		{title: "Check the tape and the dataset", run: d.checkFiles},
		{title: "Repeat the run exactly, faults and all, with no provider", run: d.repeat},
		{title: "Replay the tape through the hot, direct and pipelined paths", run: d.comparePaths},
		{title: "Query the dataset", run: d.query},
		{title: "Decode the tape again with go-ethereum, and compare every cell", run: d.parity},
		{title: "Prove the tape from one block hash", run: d.audit},
		{title: "Forge one transfer, with the checksums and digest to match, and audit that", run: d.catchForgery},
		{title: "Time the replay", run: d.measure},
	}
	for i, step := range steps {
		fmt.Fprintf(o.Steps, "%d/%d %s\n", i+1, len(steps), step.title)
		if err := step.run(ctx); err != nil {
			return nil, err
		}
	}

	d.report.Note("files", "the nest, the tape and the dataset are in %s", o.Dir)
	return d.report, nil
}

func (d *demo) closeTape() {
	if d.replay.Tape != nil {
		_ = d.replay.Tape.Close() // It was only read.
	}
}

// include adds the report of a check, unless the check could not be made.
func (d *demo) include(r *reports.Report, err error) error {
	if err != nil {
		return err
	}
	d.report.Include(r)
	return nil
}

func (d *demo) subject() verify.Subject {
	return verify.Subject{Data: d.data, Nest: d.replay.Nest, Tape: d.replay.Tape, Limits: query.DefaultLimits()}
}

func (d *demo) record(ctx context.Context) error {
	n, err := nest.Load(nest.Dir(d.options.Dir))
	if err != nil {
		return err
	}

	provider := &faulty.Provider{
		Next:   sim.Node{Chain: d.chain},
		Limits: faulty.Limits{MaxBlocks: 200},
		Seed:   2,
		Faults: faulty.All(),
		Rate:   0.15,
	}
	settings := indexer.DefaultSettings()
	settings.Prove = true

	update, stop := d.options.ShowProgress()
	result, err := simtape.Record(ctx, simtape.Options{
		Chain:    d.chain,
		Provider: provider,
		Nest:     n,
		Tape:     d.tapePath,
		Data:     d.data,
		Settings: settings,
		Progress: update,
	})
	stop()
	if err != nil {
		return err
	}

	fired := 0
	for _, count := range provider.Fired() {
		fired += count
	}
	summary := fmt.Sprintf("%d rows equal the generator's, despite %d faults in %d requests", result.Rows, fired, result.RPC.Requests)
	d.report.Add(reports.Judge("record", summary, nil))

	tape, err := tapes.Open(d.tapePath)
	if err != nil {
		return err
	}
	d.replay = replay.Options{Tape: tape, Nest: n, Settings: indexer.DefaultSettings()}
	return nil
}

func (d *demo) checkFiles(context.Context) error {
	if err := d.include(verify.Tape(d.tapePath)); err != nil {
		return err
	}
	return d.include(verify.Dataset(vfs.Default, d.data))
}

func (d *demo) repeat(ctx context.Context) error {
	exact := d.replay
	exact.Data = filepath.Join(d.scratch, "exact")
	result, err := replay.Exact(ctx, exact)
	if err != nil {
		return err
	}

	summary := fmt.Sprintf("the same %d requests and %d failures, and the same digest", result.RPC.Requests, result.RPC.Failures)
	d.report.Add(reports.Judge("exact replay", summary, nil))
	return nil
}

func (d *demo) comparePaths(ctx context.Context) error {
	paths := verify.PathsOptions{Options: d.replay}
	paths.Data = filepath.Join(d.scratch, "paths")
	return d.include(verify.Paths(ctx, paths))
}

func (d *demo) query(ctx context.Context) error {
	const statement = "SELECT address AS pair, count(*) AS swaps, sum(amount0In_big) AS sold FROM pair__swap GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 3"

	return d.subject().WithEngine(func(engine *query.Engine) error {
		result, err := engine.Query(ctx, statement)
		if err != nil {
			return err
		}

		table := reports.Table{Title: statement, Columns: texts(result.Header())}
		for _, row := range result.Rows {
			table.Rows = append(table.Rows, texts(row))
		}
		d.report.Tables = append(d.report.Tables, table)
		return nil
	})
}

func texts(row []duck.Value) []string {
	var all []string
	for _, value := range row {
		all = append(all, value.Text)
	}
	return all
}

func (d *demo) parity(ctx context.Context) error {
	return d.include(verify.Parity(ctx, d.subject()))
}

func (d *demo) measure(ctx context.Context) error {
	d.report.Include(bench.NewReport("", nil))

	series := bench.Series{
		Job:    bench.Job{Args: []string{"backfill", "--dir", d.options.Dir, "--replay", d.tapePath}},
		Name:   "backfill",
		Runs:   3,
		MaxRSS: 256e6,
	}
	_, err := series.RunSelf(ctx, d.report)
	return err
}
