package bench_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/api"
	"github.com/mynah-indexer/mynah/indexer/entity"
	"github.com/mynah-indexer/mynah/indexer/hot"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

// withEntity returns the transfers' nest, with one statement as both the entity "kept" and the view "fresh".
func withEntity(statement string) nest.Bundle {
	files := sim.New(sim.Config{Seed: 1, Workload: sim.ERC20}).Nest("")
	files[nest.EntitiesFile] = `entities = [{name = "kept", sql = "kept.sql", key = ["k"], max_rows = 10_000_000}]`
	files["kept.sql"], files["views/fresh.sql"] = statement, statement
	return files
}

// copyOf returns a dataset of its own with the segments of another.
func copyOf(b *testing.B, data string) string {
	dir := b.TempDir()
	Check(b, os.CopyFS(dir+"/segments", os.DirFS(data+"/segments")))
	return dir
}

// querySeconds times statements in a running engine. Each is spelled anew, so that none comes from the cache.
func querySeconds(b *testing.B, data string, n *nest.Nest) func(statement string) (float64, *query.Result) {
	engine, asked := Must(query.New(snapshot.New(vfs.Default, data, n), query.DefaultLimits()))(b), 0
	b.Cleanup(func() { Check(b, engine.Close()) })
	return func(statement string) (float64, *query.Result) {
		asked++
		started := time.Now()
		result := Must(engine.Query(b.Context(), fmt.Sprint(statement, " -- ", asked)))(b)
		return time.Since(started).Seconds(), result
	}
}

// blockApplier keeps a million transfers in a number of groups, and returns how to time one more block: applied, and committed with a sync.
func blockApplier(b *testing.B, groups int) (apply func() float64, recompute func() float64) {
	n := Must(nest.Load(withEntity(fmt.Sprintf("SELECT (block_number * 7919 + log_index * 104729) %% %d AS k, count(*) AS n, sum(value_big) AS total FROM token__transfer GROUP BY 1", groups))))(b)
	data := copyOf(b, transferData(b, 1))
	snap, store, set := Must(snapshot.New(vfs.Default, data, n).Take(b.Context()))(b), Must(hot.Open(vfs.Default, b.TempDir(), "bench", 10_001))(b), Must(entity.Compile(b.Context(), n))(b)
	b.Cleanup(func() { Check(b, store.Close()) })
	Check(b, errors.Join(set.Attach(store, snap.From, snap.Next), set.CatchUp(b.Context(), snap)))
	if held := Must(store.Entities())(b)["kept"].Rows; held < uint64(groups)*9/10 {
		b.Fatalf("%d groups", held)
	}
	var blocks *rows.Batch
	Check(b, snap.Read(1, 2000, snapshot.AllTables, func(batch *rows.Batch) error { blocks = batch; return nil }))
	block, ask := blocks.From, querySeconds(b, data, n)
	return func() float64 {
			block++
			started := time.Now()
			Check(b, errors.Join(set.Apply(blocks, block, block, 1), set.Commit(snap.Next+block)))
			return time.Since(started).Seconds()
		}, func() float64 {
			seconds, _ := ask("SELECT count(*), sum(total) FROM fresh")
			return seconds
		}
}

func BenchmarkEntityBlock(b *testing.B) {
	applyFew, _ := blockApplier(b, 10_000)
	applyMany, recompute := blockApplier(b, 300_000)
	recompute() // the first statement hashes the files
	rounds(b, func(f figures) {
		var few, many []float64
		for range 101 {
			few, many = append(few, applyFew()), append(many, applyMany())
		}
		slices.Sort(few)
		slices.Sort(many)
		f.add("block-ms", 1000*many[50])
		f.add("x-10k-groups", many[50]/few[50])
		f.add("recompute/block", recompute()/many[50])
	})
}

// BenchmarkEntityRead reads 100 rows that sum up 5M transfers.
func BenchmarkEntityRead(b *testing.B) {
	n, data := Must(nest.Load(withEntity("SELECT block_number % 100 AS k, count(*) AS n, sum(value_big) AS total FROM token__transfer GROUP BY 1")))(b), copyOf(b, transferData(b, 10))
	d := Must(indexer.Open(b.Context(), indexer.NewWorld(nil, nil), indexer.Options{Dir: data, Nest: n}))(b)
	Check(b, errors.Join(d.Rewind(b.Context(), 50_000), d.BuildEntities(b.Context())))
	defer d.Close()
	engine, asked := Must(query.New(Must(d.Source())(b), query.DefaultLimits()))(b), 0
	defer engine.Close()
	ask := func(name string) (float64, string) {
		asked++ // so that none comes from the cache
		started := time.Now()
		result := Must(engine.Query(b.Context(), fmt.Sprint("FROM ", name, " ORDER BY k -- ", asked)))(b)
		return time.Since(started).Seconds(), fmt.Sprint(len(result.Rows), result.Rows)
	}
	ask("kept")
	ask("fresh")
	server := Must(api.New(Must(d.Source())(b), api.Options{SlotWait: time.Second, Monitor: api.NewMonitor()}))(b)
	rounds(b, func(f figures) {
		view, want := ask("fresh")
		kept, got := ask("kept")
		answer, started := httptest.NewRecorder(), time.Now()
		server.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "http://localhost/derived/kept", nil))
		if f.add("view/derived", view/time.Since(started).Seconds()); got != want || strings.Count(answer.Body.String(), `"total":`) != 100 {
			b.Fatal(got, answer.Body)
		}
		f.add("view/sql", view/kept)
		f.add("view-s", view)
		f.add("facts", float64(d.Sealed().Rows))
	})
}

func BenchmarkBalances(b *testing.B) {
	tape, dir := transfers(b, 1), b.TempDir()
	Check(b, withEntity(`SELECT holder AS k, sum(change) AS balance FROM (SELECT "to" AS holder, value_big AS change FROM token__transfer UNION ALL SELECT "from", -value_big FROM token__transfer) GROUP BY 1`).WriteTo(dir))
	rounds(b, func(f figures) {
		without, with := replayed(b, tape), replayed(b, tape, "--dir", dir)
		f.add("x-without", with.EventsPerSecond()/without.EventsPerSecond())
		f.add("peak-MB", megabytes(with))
	})
}
