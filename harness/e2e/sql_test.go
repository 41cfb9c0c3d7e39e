package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/big"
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
	"github.com/mynah-indexer/mynah/indexer/ingest"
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

func TestNoStatementGivesAWrongNumber(t *testing.T) {
	t.Parallel()
	files := rich.Nest("seal_span = 25")
	files["views/a.sql"] = "-- uses b; later\nCREATE VIEW big AS SELECT * FROM amounts WHERE v_big > 0; CREATE OR REPLACE VIEW floats AS SELECT value_big::DOUBLE * 2 AS f FROM token__transfer;"
	files["views/amounts.sql"] = "SELECT value AS v, value_big AS v_big, value_dec AS d, ';' AS s FROM token__transfer"
	files["views/bad.sql"] = "CREATE VIEW sneaky AS FROM read_text('/etc/hostname'); CREATE VIEW halves AS SELECT value_big / 2 AS h FROM token__transfer"
	o := onDisk(t, rich, files)
	Must(live.Backfill(background, o))(t)
	engine := openEngine(t, o, query.DefaultLimits())
	sum, fitting, most, overflows := new(big.Int), new(big.Int), new(big.Int), 0
	for block := range rich.Blocks + 1 {
		for _, row := range rich.Expected(block)["token__transfer"] {
			value, _ := new(big.Int).SetString(row["value"], 10)
			if sum.Add(sum, value); len(row["value"]) <= 38 {
				fitting.Add(fitting, value)
			} else {
				most, overflows = value, overflows+1
			}
		}
	}
	if overflows < 2 {
		t.Fatal("the chain has too few large values")
	}
	for statement, want := range map[string]any{
		"SELECT min(-value_big) - min(-value_big) FILTER (NOT value_overflow) - max(value_big) FILTER (NOT value_overflow) FROM T": new(big.Int).Neg(most),
		"SELECT max(value_big - " + most.String() + ") FROM T":                                                                     new(big.Int),
		"SELECT sum(value_big) FROM T":                                             sum,
		"SELECT sum(value_big) - max(value_big) + 1 FROM T":                        new(big.Int).Add(new(big.Int).Sub(sum, most), big.NewInt(1)),
		"SELECT value FROM T ORDER BY value_big DESC LIMIT 1; -- the largest":      most,
		"SELECT sum(value_dec) FROM T WHERE NOT value_overflow":                    fitting,
		"SELECT count(*) FROM T WHERE value_dec IS NULL":                           overflows,
		"SELECT DISTINCT value_dec FROM T WHERE value_overflow":                    "NULL",
		"SELECT count(*) FROM T WHERE value = '" + most.String() + "'":             overflows,
		"SELECT count(*) FROM T WHERE value_big >= " + most.String():               overflows,
		"SELECT sum(value_big) / 1e18 > 0, max(value_big / 10**18) > 0 FROM T":     "true true",
		"SELECT avg(value_big::DOUBLE) > 0, avg(CAST(value AS DOUBLE)) > 0 FROM T": "true true",
		"SELECT sum(log_index) / count(*) > 0, avg(log_index) > 0 FROM T":          "true true",
		"SELECT max(v_big), max(s) FROM big":                                       most.String() + " ;",
		"SELECT max(f) > 0 FROM floats":                                            "true",
		"SELECT count(*), sum(value_big) FROM token__approval":                     "0 NULL",
		"SELECT count(*) FROM (DESCRIBE token__approval)":                          13,
	} {
		if got := answer(engine, strings.ReplaceAll(statement, "FROM T", "FROM token__transfer")); got != fmt.Sprint(want) {
			t.Errorf("%s: %s", statement, got)
		}
	}
	for want, statements := range map[string][]string{
		"c_big (value_big": {
			"FROM T ORDER BY value", "SELECT max(value) FROM T", "FROM T WHERE value > '5'", "FROM T WHERE value BETWEEN '1' AND '2'",
			`SELECT arg_max("to", value) FROM T`, "SELECT min(coalesce(v, '0')) FROM big", "SELECT rank() OVER (ORDER BY value) FROM T",
			"SELECT greatest(value, '1') FROM T", "SELECT list_max(list(value)) FROM T", "SELECT list_sort(list(value)) FROM T", "SELECT median(value) FROM T",
			"SELECT 1 FROM T a JOIN big ON a.value < v", "SELECT value FROM T UNION SELECT '1' ORDER BY 1", "SUMMARIZE big",
			"SELECT first(address ORDER BY value) FROM T", "SELECT (CASE WHEN true THEN value ELSE '1' END) <= '2' FROM T",
		},
		"compute with c_big": {"SELECT sum(value) FROM T", "FROM T WHERE value > 5"},
		"use value_big":      {"SELECT sum(value_dec) FROM T", "SELECT count(d) FROM big", "SELECT count(*) FROM T WHERE value_dec > 5", "SELECT max(x) FROM (SELECT value_dec::DOUBLE AS x FROM T)"},
		"floating point": {
			"SELECT value_big * 2 FROM T", "SELECT value_big / 1000 FROM T", "SELECT value_big // 3 FROM T", "SELECT value_big % 10 FROM T", "SELECT abs(value_big) FROM T",
			"SELECT avg(value_big) FROM T", "SELECT avg(value_dec) FROM T", "SELECT value_dec / 3 FROM T", "SELECT value_big + value_dec FROM T", "FROM halves",
			"SELECT value::HUGEINT / 3 FROM T", "SELECT value_big - 10**18 FROM T", "SELECT sum(value::UHUGEINT) FROM T", "SELECT value::BIGNUM * 3 FROM T",
		},
		"by way of text": {"SELECT TRY_CAST(value_big AS HUGEINT) FROM T", "SELECT (-value_big)::UBIGINT FROM T"},
		"view sneaky":    {"FROM sneaky"},
	} {
		for _, statement := range statements {
			if got := answer(engine, strings.ReplaceAll(statement, "FROM T", "FROM token__transfer")); !strings.HasPrefix(got, "error: cannot run") || !strings.Contains(got, want) {
				t.Errorf("%s: %.200s", statement, got)
			}
		}
	}
}

func TestAChecksummedAddressNeverMatchesNothingInSilence(t *testing.T) {
	t.Parallel()
	o := onDisk(t, rich, rich.Nest(""))
	Must(live.Backfill(background, o))(t)
	engine, token := openEngine(t, o, query.DefaultLimits()), rich.Token().Hex()
	for filter, want := range map[string]string{
		"address = '%s'": "write '" + strings.ToLower(token), "'%s' <> t.address": "lower case", "address IN ('0x00', '%s')": "lower case",
		"address = lower('%s')": "true", "address = '%s'::VARCHAR": "false",
	} {
		if got := answer(engine, "SELECT count(*) > 0 FROM token__transfer t WHERE "+fmt.Sprintf(filter, token)); !strings.Contains(got, want) {
			t.Errorf("%s: %s", filter, got)
		}
	}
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
	o.Settings.Path, o.Settings.Window = ingest.Hot, 3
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

func TestOutputKeepsTextAsText(t *testing.T) {
	t.Parallel()
	o := onDisk(t, small, small.Nest(""))
	Must(live.Backfill(background, o))(t)
	result := Must(openEngine(t, o, query.DefaultLimits()).Query(background,
		`SELECT '=1+1' AS "@a", -5 AS n, '-7' AS w, '-7+1' AS f, ' +x' AS p, (-9)::BIGNUM AS b, NULL AS z, [1, 2] AS l, 'nan'::DOUBLE AS d, true AS t`))(t)
	var csv bytes.Buffer
	if Check(t, result.WriteCSV(&csv)); csv.String() != "'@a,n,w,f,p,b,z,l,d,t\n'=1+1,-5,-7,'-7+1,' +x,-9,,\"[1,2]\",nan,true\n" {
		t.Error(csv.String())
	}
	if got := string(result.AppendJSON(nil)); got != "[\n"+`{"@a":"=1+1","n":-5,"w":"-7","f":"-7+1","p":" +x","b":"-9","z":null,"l":[1,2],"d":"nan","t":true}`+"\n]" {
		t.Error(got)
	}
}
