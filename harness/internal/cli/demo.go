package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/harness/internal/bench"
	"github.com/mynah-indexer/mynah/harness/sim"
	"github.com/mynah-indexer/mynah/harness/sim/faulty"
	"github.com/mynah-indexer/mynah/harness/sim/forge"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/query/duck"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify"
	"github.com/mynah-indexer/mynah/verify/audit"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// demoMarker shows that a folder is an earlier demo's, and so may be replaced.
const demoMarker = ".mynah-demo"

func (a *app) demoCommand() *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use:     "demo",
		Short:   "Show the whole story offline, on a synthetic chain",
		Example: "  mynah demo",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := prepareDemoFolder(out); err != nil {
				return err
			}
			d := demo{options: a.options(), result: reports.New("mynah demo")}
			d.dir, d.data, d.record = out, filepath.Join(out, "data"), filepath.Join(out, "demo.tape")
			err := withScratch(func(scratch string) error { return d.run(cmd.Context(), scratch) })
			d.result.Note("files", "the nest, the tape and the dataset are in %s", out)
			a.out = out
			return a.report(d.result, err)
		},
	}
	cmd.Flags().StringVar(&out, "out", "mynah-demo", "the `folder` for the demo's files")
	return cmd
}

func prepareDemoFolder(dir string) error {
	entries, _ := os.ReadDir(dir) // if it cannot be read, creating it fails below
	if len(entries) > 0 && !slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() == demoMarker }) {
		return usagef("%s holds other files; name another folder with --out", dir)
	}
	for _, e := range entries {
		if err := os.RemoveAll(filepath.Join(dir, e.Name())); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, demoMarker), nil, 0o644)
}

type demo struct {
	*options
	scratch string
	// trusted stands for a hash that an auditor has looked up.
	trusted evm.Hash
	tape    replay.Options
	result  *reports.Report
}

func (d *demo) run(ctx context.Context, scratch string) error {
	d.scratch = scratch
	steps := []struct {
		title string
		run   func(context.Context) error
	}{
		{"Record a backfill from a provider that throttles, lags and lies", d.recordTape},
		{"Check the tape and the dataset", d.checkFiles},
		{"Repeat the run exactly, faults and all, with no provider", d.repeat},
		{"Replay the tape through the hot, direct and pipelined paths", d.comparePaths},
		{"Query the dataset", d.query},
		{"Decode the tape again with go-ethereum, and compare every cell", d.parity},
		{"Prove the tape from one block hash", d.audit},
		{"Forge one transfer, with the checksums and digest to match, and audit that", d.catchForgery},
		{"Time the replay", d.measure},
	}
	for i, step := range steps {
		fmt.Fprintf(d.console, "%d/%d %s\n", i+1, len(steps), step.title)
		if err := step.run(ctx); err != nil {
			return err
		}
	}
	return d.tape.Tape.Close()
}

func (d *demo) include(r *reports.Report, err error) error {
	if err == nil {
		d.result.Include(r)
	}
	return err
}

func (d *demo) recordTape(ctx context.Context) error {
	chain := sim.New(sim.Config{Seed: 1, Workload: sim.Mixed, Blocks: 600, Events: 6000, Pairs: 20})
	d.settings.Prove, d.trusted = true, chain.Hash(chain.Blocks)
	if err := chain.Nest("").WriteTo(d.dir); err != nil {
		return err
	}
	provider := &faulty.Provider{Next: sim.Node{Chain: chain}, Limits: faulty.Limits{MaxBlocks: 200}, Seed: 2, Faults: faulty.All(), Rate: 0.15}
	result, err := d.recordSim(ctx, chain, provider)
	if err != nil {
		return err
	}
	fired := 0
	for _, n := range provider.Fired() {
		fired += n
	}
	d.result.Add(reports.Judge("record", fmt.Sprintf("%d rows equal the generator's, despite %d faults in %d requests", result.Rows, fired, result.RPC.Requests), nil))
	d.settings.Prove = false
	d.tape, err = d.openReplay([]string{d.record})
	d.tape.Log = nil
	return err
}

func (d *demo) subject() verify.Subject {
	return verify.Subject{Data: d.data, Nest: d.tape.Nest, Tape: d.tape.Tape, Limits: d.limits}
}

func (d *demo) checkFiles(context.Context) error {
	if err := d.include(verify.Tape(d.record)); err != nil {
		return err
	}
	return d.include(verify.Dataset(vfs.Default, d.data))
}

func (d *demo) repeat(ctx context.Context) error {
	exact := d.tape
	exact.Data = filepath.Join(d.scratch, "exact")
	result, err := replay.Exact(ctx, exact)
	if err == nil {
		d.result.Add(reports.Judge("exact replay", fmt.Sprintf("the same %d requests and %d failures, and the same digest", result.RPC.Requests, result.RPC.Failures), nil))
	}
	return err
}

func (d *demo) comparePaths(ctx context.Context) error {
	paths := verify.PathsOptions{Options: d.tape}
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
		table := reports.Table{Title: statement, Columns: cellTexts(result.Header())}
		for _, row := range result.Rows {
			table.Rows = append(table.Rows, cellTexts(row))
		}
		d.result.Tables = append(d.result.Tables, table)
		return nil
	})
}

func cellTexts(row []duck.Value) (texts []string) {
	for _, v := range row {
		texts = append(texts, cellText(v))
	}
	return texts
}

func (d *demo) parity(ctx context.Context) error {
	return d.include(verify.Parity(ctx, d.subject()))
}

func (d *demo) auditTape(ctx context.Context, path string) (*reports.Report, error) {
	result, err := audit.File(ctx, path, audit.Options{Trust: &d.trusted, Scratch: filepath.Join(d.scratch, filepath.Base(path))})
	return result.Report, err
}

// problems lists what a report did not pass.
func problems(r *reports.Report) (all []string) {
	for _, check := range r.Checks {
		if check.Status != reports.Pass {
			all = append(all, check.Summary)
		}
	}
	return all
}

func (d *demo) audit(ctx context.Context) error {
	r, err := d.auditTape(ctx, d.record)
	if err == nil {
		d.result.Add(reports.Judge("audit", fmt.Sprintf("every column is proven from the hash of block %d, %s", d.tape.Tape.Range().To, d.trusted), problems(r)))
	}
	return err
}

func (d *demo) catchForgery(ctx context.Context) error {
	const block = 300
	path, victim := filepath.Join(d.dir, "forged.tape"), ""
	forged, err := tapes.Append(path)
	if err != nil {
		return err
	}
	changed, err := forge.Tape(ctx, d.tape.Tape, forged, forge.Objects(func(log forge.Object) []forge.Object {
		data, _ := log["data"].(string)
		if index := fmt.Sprint(log["logIndex"]); log["blockNumber"] == fmt.Sprintf("%#x", block) && len(data) == len("0x")+64 && cmp.Or(victim, index) == index {
			victim, log["data"] = index, fmt.Sprintf("0x%064x", 1_000_000)
		}
		return []forge.Object{log}
	}, "eth_getLogs"))
	if err = errors.Join(err, forged.Close()); err != nil {
		return err
	}
	r, err := d.auditTape(ctx, path)
	if err != nil {
		return err
	}
	check := reports.Check{Name: "forgery", Status: reports.Fail, Summary: "the audit let it pass"}
	if changed && r.Status == reports.Fail {
		check.Status, check.Summary = reports.Pass, "caught: "+problems(r)[0]
	}
	d.result.Add(check)
	return nil
}

func (d *demo) measure(ctx context.Context) error {
	d.result.Include(measured("", nil))
	_, err := runSeries(ctx, bench.Series{Job: bench.Job{Args: []string{"backfill", "--dir", d.dir, "--replay", d.record}}, Name: "backfill", Runs: 3, MaxRSS: 256e6}, d.result)
	return err
}
