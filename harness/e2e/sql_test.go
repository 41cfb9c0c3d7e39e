package e2e

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/harness/internal/live"
	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

// rich has a few transfers of the largest uint256.
var rich = sim.New(sim.Config{Seed: 1, Workload: sim.ERC20, Blocks: 100, Events: 4000})

// onDisk is a backfill into a folder whose name means something to globs and to SQL.
func onDisk(t *testing.T, chain *sim.Chain, files nest.Bundle) live.Options {
	o := liveRun(Must(nest.Load(files))(t), sim.Node{Chain: chain})
	o.FS, o.Data = vfs.Default, filepath.Join(t.TempDir(), "it's [a]=b*")
	return o
}

func openEngine(t *testing.T, o live.Options, limits query.Limits) *query.Engine {
	engine := Must(query.New(snapshot.New(vfs.Default, o.Data, o.Nest), limits))(t)
	t.Cleanup(func() { Check(t, engine.Close()) })
	return engine
}

// answer returns a result's values joined by spaces, or the error.
func answer(engine *query.Engine, statement string) string {
	result, err := engine.Query(background, statement)
	if err != nil {
		return "error: " + err.Error()
	}
	var values []string
	for _, row := range result.Rows {
		for _, v := range row {
			values = append(values, map[bool]string{true: "NULL", false: v.Text}[v.Null])
		}
	}
	return strings.Join(values, " ")
}

func TestAStatementCanHarmNothing(t *testing.T) {
	t.Parallel()
	o := onDisk(t, small, small.Nest(""))
	Must(live.Backfill(background, o))(t)
	before, outside := hashes(t, o.FS, o.Data), filepath.Join(t.TempDir(), "secret.csv")
	Check(t, os.WriteFile(outside, []byte("a\n1\n"), 0o644))
	inside := "'" + strings.ReplaceAll(o.Data, "'", "''") + "/segments/manifest.json'"
	engine := openEngine(t, o, query.Limits{Time: 3 * time.Second, Memory: 128 << 20, Rows: 1000})
	for statement, want := range map[string]error{
		"COPY (SELECT 1) TO " + inside: query.ErrStatement, "DROP VIEW token__transfer": query.ErrStatement, "SELECT 1; SELECT 2": query.ErrStatement,
		"SET enable_external_access = true": query.ErrStatement, "LOAD httpfs": query.ErrStatement, "ATTACH ':memory:' AS x": query.ErrStatement, "": query.ErrStatement,
		"FROM '" + outside + "'": query.ErrStatement, "FROM read_csv('" + outside + "')": query.ErrStatement, "FROM glob('/*')": query.ErrStatement,
		"FROM query('SELECT 1')": query.ErrStatement, "FROM enable_logging()": query.ErrStatement, "SELECT setseed(0.5)": query.ErrStatement,
		"WITH x AS (DELETE FROM stored.token__transfer RETURNING 1) FROM x": query.ErrStatement,
		"FROM range(1001)": query.ErrLimit, "SELECT sum(hash(range)) FROM range(1e15::BIGINT)": query.ErrLimit,
		"SELECT strlen(repeat('x', 2000000000))": query.ErrLimit, "SELECT len(range(300000000))": query.ErrLimit,
	} {
		if _, err := engine.Query(background, statement); !errors.Is(err, want) {
			t.Errorf("%s: %v", statement, err)
		}
		if got := answer(engine, "SELECT count(*) FROM token__transfer WHERE random() < 2"); got != "150" {
			t.Fatalf("after %s: %s", statement, got)
		}
	}
	if !maps.Equal(before, hashes(t, o.FS, o.Data)) {
		t.Error("the dataset changed")
	}
}

func TestSkippingCachingAndDamage(t *testing.T) {
	t.Parallel()
	o := onDisk(t, small, small.Nest("seal_span = 20"))
	o.Settings.To = new(uint64(50))
	Must(live.Backfill(background, o))(t)
	engine := openEngine(t, o, query.DefaultLimits())
	ask := func(statement string) query.Provenance {
		return Must(engine.Query(background, statement))(t).Provenance
	}
	const count = "SELECT count(*) FROM token__transfer"
	for filter, want := range map[string]int{
		"": 3, " WHERE block_number BETWEEN 20 AND 39": 1, " WHERE block_number > 39": 1, " WHERE block_number < 21 AND log_index > 0": 2,
		fmt.Sprint(" WHERE block_timestamp <= ", sim.Time(10)): 1, " WHERE block_number = 1 OR block_number = 45": 3,
		" a, token__transfer b WHERE a.block_number = 5 AND b.block_number = 45": 2, " WHERE log_index = 45": 3,
	} {
		unskipped := answer(engine, count+strings.NewReplacer("block_number", "block_number::DOUBLE", "block_timestamp", "block_timestamp::DOUBLE").Replace(filter)+" ")
		if p := ask(count + filter); p.Segments != want || p.Cached || answer(engine, count+filter) != unskipped {
			t.Errorf("%s: %+v", filter, p)
		}
	}
	if !ask(count).Cached {
		t.Error("an identical statement was run again")
	}
	volatile := strings.Fields(answer(engine, "SELECT DISTINCT function_name || '()' FROM duckdb_functions() WHERE stability <> 'CONSISTENT' AND parameters = []"))
	for _, expression := range append(volatile, "current_timestamp", "localtimestamp", "age(TIMESTAMP '2020-01-01')", "(FROM range(9) USING SAMPLE 1)") {
		if ask("SELECT " + expression); ask("SELECT "+expression).Cached || len(volatile) < 10 {
			t.Errorf("%s was cached", expression)
		}
	}
	o.Settings.To = nil
	if Must(live.Backfill(background, o))(t); answer(engine, count) != "150" {
		t.Error("the cache is stale")
	}

	d := Must(segment.Open(vfs.Default, o.Data))(t)
	first := d.Path(d.Tables["token__transfer"][0])
	damaged := ReadFile(t, first)
	damaged[100] ^= 1
	Check(t, os.WriteFile(first, damaged, 0o644))
	if got := answer(engine, count); !strings.Contains(got, "does not match its hash") || ask(count+" WHERE block_number > 39").Segments != 2 {
		t.Error(got)
	}
	if Check(t, os.Remove(first)); !strings.Contains(answer(engine, count), "is missing") {
		t.Error("a missing segment went unnoticed")
	}
}

func TestReadsThatRaceSealsSeeEveryRowOnce(t *testing.T) {
	t.Parallel()
	totals := []int{0}
	for block := range rich.Blocks {
		totals = append(totals, totals[block]+len(rich.Expected(block + 1)["token__transfer"]))
	}
	o := onDisk(t, rich, rich.Nest("seal_span = 30\nseal_rows = 700"))
	turn, done := make(chan struct{}), make(chan struct{})
	o.Settings.Path, o.Settings.Window = indexer.Hot, 3
	o.Transport = Transport(func(r *http.Request) (*http.Response, error) {
		if strings.Contains(RequestBody(r), "eth_getLogs") {
			<-turn // so that each write meets a read
		}
		return sim.Node{Chain: rich}.RoundTrip(r)
	})
	go func() {
		defer close(done)
		for _, to := range []uint64{10, 17, 50, 100} {
			o.Settings.To = &to
			Must(live.Backfill(background, o))(Background(t))
		}
	}()
	engine, hotReads := openEngine(t, live.Options{Data: o.Data, Nest: o.Nest}, query.DefaultLimits()), 0
	for running := true; running; {
		select {
		case turn <- struct{}{}:
		case <-done:
			running = false
		}
		result, err := engine.Query(background, "SELECT count(*), count(DISTINCT (block_number, log_index)) FROM token__transfer")
		if errors.Is(err, segment.ErrNoDataset) {
			continue
		}
		p := Must(result, err)(t).Provenance
		if want := fmt.Sprint(totals[p.AsOf]); result.Rows[0][0].Text != want || result.Rows[0][1].Text != want {
			t.Fatalf("%+v: %v, not %s", p, result.Rows, want)
		}
		if p.AsOf > p.SealedThrough {
			hotReads++
		}
	}
	if hotReads < 10 {
		t.Errorf("only %d reads had hot rows", hotReads)
	}
}
