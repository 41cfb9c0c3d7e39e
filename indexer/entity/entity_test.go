package entity_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/harness/testkit/fixture"
	"github.com/mynah-indexer/mynah/indexer/entity"
	"github.com/mynah-indexer/mynah/indexer/hot"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/verify"
)

const maxUint = "115792089237316195423570985008687907853269984665640564039457584007913129639935"

// nestWith returns the nest of moves with entities named e0, e1 and so on, each keyed by k.
func nestWith(t testing.TB, statements ...string) *nest.Nest {
	files := fixture.MovesNest()
	for i, statement := range statements {
		files[fmt.Sprintf("e%d.sql", i)] = statement
		files[nest.EntitiesFile] += fmt.Sprintf("[[entities]]\nname = 'e%d'\nsql = 'e%[1]d.sql'\nkey = ['k']\nmax_rows = 100\n", i)
	}
	return Must(nest.Load(files))(t)
}

// dataset is a hot store and its entities, which a test drives as the indexer would.
type dataset struct {
	t      *testing.T
	nest   *nest.Nest
	store  *hot.Store
	set    *entity.Set
	source *snapshot.Source
	engine *query.Engine
}

func newDataset(t *testing.T, statements ...string) *dataset {
	d := &dataset{t: t, nest: nestWith(t, statements...)}
	dir := t.TempDir()
	d.store = Must(hot.Open(vfs.Default, dir, d.nest.Identity()+"/test", 0))(t)
	d.source = snapshot.New(vfs.Default, dir, d.nest)
	d.source.Live = d.store
	d.engine = Must(query.New(d.source, query.DefaultLimits()))(t)
	t.Cleanup(func() { Check(t, errors.Join(d.engine.Close(), d.store.Close())) })

	d.restart()
	return d
}

// restart compiles the entities again, and has them resume from the store.
func (d *dataset) restart() {
	d.set = Must(entity.Compile(d.t.Context(), d.nest))(d.t)
	Check(d.t, d.set.Attach(d.store, 0, d.store.Next))

	var snap *snapshot.Snapshot
	if d.store.Next > 0 {
		snap = Must(d.source.Take(d.t.Context()))(d.t)
		defer snap.Release()
	}
	Check(d.t, d.set.CatchUp(d.t.Context(), snap))
}

func (d *dataset) batch(moves []fixture.Row) *rows.Batch {
	block := d.store.Next
	for i, move := range moves {
		move["block_number"] = fmt.Sprint(block)
		move["log_index"] = fmt.Sprint(i)
	}
	return fixture.Batch(d.t, d.nest, block, block, map[string][]fixture.Row{"token__move": moves})
}

// addFinal adds a block that can never be taken back.
func (d *dataset) addFinal(moves ...fixture.Row) {
	batch := d.batch(moves)
	change := d.store.Begin()
	change.Append(batch, true)
	Check(d.t, errors.Join(d.set.ApplyFinal(batch, batch.From, batch.To), d.set.Flush(change, batch.To+1)))
	Check(d.t, change.Commit(false))
}

// visit adds a block to the entities alone, and then takes it back, as a reorg would.
func (d *dataset) visit(moves ...fixture.Row) {
	batch := d.batch(moves)
	Check(d.t, errors.Join(d.set.Apply(batch, batch.From, batch.To, 1), d.set.Commit(batch.To+1)))
	Check(d.t, errors.Join(d.set.Apply(batch, batch.From, batch.To, -1), d.set.Commit(batch.To)))
}

// addUnfinal adds a block whose rows the entities must be ready to take back.
func (d *dataset) addUnfinal(moves ...fixture.Row) {
	batch := d.batch(moves)
	change := d.store.Begin()
	change.Append(batch, true)
	Check(d.t, errors.Join(d.set.Apply(batch, batch.From, batch.To, 1), d.set.Flush(change, batch.To+1)))
	Check(d.t, change.Commit(false))
}

func (d *dataset) answer(statement string) string {
	result, err := d.engine.Query(d.t.Context(), statement)
	if err != nil {
		return "error: " + err.Error()
	}

	var cells []string
	for _, row := range result.Rows {
		for _, v := range row {
			cells = append(cells, v.Text)
		}
	}
	return strings.Join(cells, " ")
}

// compareWithDuckDB checks each entity against DuckDB's computation of it from all rows.
func (d *dataset) compareWithDuckDB() {
	d.t.Helper()
	for _, e := range d.nest.Entities {
		check, err := verify.Entity(d.t.Context(), d.engine, e)
		if err != nil || check.Status != reports.Pass {
			d.t.Errorf("%s\n%+v %v", e.SQL, check, err)
		}
	}
}

func randomMoves(random *rand.Rand) []fixture.Row {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }

	moves := make([]fixture.Row, 4)
	for i := range moves {
		moves[i] = fixture.Row{
			"block_timestamp": pick("0", "951782399", "1700438399", "1700438400", "1709251199", "1735689600"),
			"to":              pick("0xaaaaaaaaaa", "0xbbbbbbbbbb", "0xcccccccccc"),
			"value":           pick("0", "9", "10", "1000000000000000000", "1000000000000000001", maxUint),
			"delta":           pick("-256", "-255", "-7", "0", "3", "-"+maxUint[:70]),
			"tick":            pick("-2", "0", "1", "5"),
			"flag":            pick("true", "false"),
			"rate":            pick("9.50", "10.25", "0.00"),
			"memo":            pick("12", " 7 ", "0x1F", "1_000", "2.5", "-2.5", "1e2", "0b11", ".5"),
		}
	}
	return moves
}

func TestEntitiesEqualDuckDBThroughFinalBlocksReorgsAndRestarts(t *testing.T) {
	t.Parallel()
	d := newDataset(t,
		`SELECT "to" AS k, sum(value), min(value), max(delta), avg(tick), avg(value), sum(abs(delta) * tick // 7 - value % 1000), max(-value >> 3),
			count(*) FILTER (value > 1e18), count(*) FILTER (delta < -7.5), sum(greatest(delta, 0)), max(rate), min(rate) FILTER (rate > 1)
		FROM token__move WHERE value <> 2**256-2 AND "to" <> '0xCCcccccccc' GROUP BY 1`,

		`SELECT block_timestamp::DATE AS k, sum(value), min(date_trunc('month', block_timestamp)), max(date_trunc('week', to_timestamp(block_timestamp))),
			max(time_bucket(INTERVAL 5 HOUR, block_timestamp)), max(time_bucket(INTERVAL 5 MONTH, block_timestamp)), max(date_trunc('quarter', block_timestamp::DATE)),
			max(year(block_timestamp) * 100 + extract(hour FROM block_timestamp)), max(block_timestamp::TIMESTAMP::VARCHAR),
			count(*) FILTER (block_timestamp >= '2023-11-20'), count(*) FILTER (to_timestamp(block_timestamp) < '2023-11-20')
		FROM token__move GROUP BY 1`,

		`SELECT "to" AS k, arg_max(value, _seq), arg_min(memo, (block_number, log_index)), arg_max(rate, value), arg_min(delta, tick),
			max_by(nullif(tick, 0), (nullif(delta, 0), flag)), arg_max(flag, nullif(tick, 5))
		FROM token__move GROUP BY 1`,

		`SELECT 'all' AS k, min(total), max(total), arg_max(holder, total) FROM (SELECT "to" AS holder, sum(delta) AS total FROM token__move GROUP BY 1)`,

		`SELECT a.tick AS k, max(a.value * b.delta) FROM token__move a JOIN token__move b ON a.value = b.value AND a.delta < b.delta GROUP BY 1`,

		`SELECT memo AS k, min(memo::INTEGER), min(TRY_CAST(value_big AS UBIGINT)), min((delta % 100)::DECIMAL(38,0)::BIGNUM), min(lower(flag)), min(rate::DECIMAL(9,1))
		FROM token__move GROUP BY 1`,
	)

	random := rand.New(rand.NewPCG(1, 0))
	for range 5 {
		d.addFinal(randomMoves(random)...)
		d.visit(randomMoves(random)...)
	}
	d.compareWithDuckDB()

	d.restart()
	for range 3 {
		d.addUnfinal(randomMoves(random)...)
		d.visit(randomMoves(random)...)
	}
	d.addFinal(randomMoves(random)...)
	d.compareWithDuckDB()
}

func TestAnEntitysColumnsKeepTheirMeanings(t *testing.T) {
	t.Parallel()
	d := newDataset(t, `SELECT _seq AS k, "to", value, block_timestamp AS at_time FROM token__move`)
	d.addFinal(fixture.Row{"to": "0xab", "value": "9", "block_timestamp": "86400"}, fixture.Row{"to": "0xcd", "value": "10"})

	const statement = `SELECT max(value), sum(value * 2), max(at_time)::DATE, count(*) FILTER ("to" = '0xAB') FROM e0`
	if got := d.answer(statement); got != "10 38 1970-01-02 1" {
		t.Error(got)
	}
}

func TestAFaultStopsOnlyItsEntity(t *testing.T) {
	t.Parallel()
	faults := [][2]string{
		{"SELECT tick AS k FROM token__move", "two rows have the key"},
		{"SELECT 1 AS k, sum(value // delta) FROM token__move", "division by zero"},
		{"SELECT 1 AS k, max(value::INTEGER) FROM token__move", "does not fit in a INTEGER"},
	}
	d := newDataset(t, faults[0][0], faults[1][0], faults[2][0], "SELECT 1 AS k, count(*) AS n FROM token__move")
	d.addFinal(fixture.Row{"value": "1", "delta": "1"})
	d.addFinal(fixture.Row{"value": maxUint})

	for i, fault := range faults {
		got := d.answer(fmt.Sprint("FROM e", i))
		if !strings.Contains(got, "faulted since block 1") || !strings.Contains(got, fault[1]) {
			t.Errorf("%s: %s", fault[0], got)
		}
	}
	if got := d.answer("SELECT n FROM e3"); got != "2" {
		t.Error(got)
	}
}

func TestTakingBackAFinalBlockIsAFaultAndNotAWrongMaximum(t *testing.T) {
	t.Parallel()
	d := newDataset(t, "SELECT 1 AS k, max(value) FROM token__move")
	d.addFinal(fixture.Row{"value": "9"})
	last := d.batch([]fixture.Row{{"value": "10"}})
	d.addFinal(fixture.Row{"value": "10"})

	Check(t, errors.Join(d.set.Apply(last, last.From, last.To, -1), d.set.Commit(last.From)))
	if got := d.answer("FROM e0"); !strings.Contains(got, "applied as final") {
		t.Error(got)
	}
}

func TestAnEntityInAnEarlierLayoutIsReadAndThenBuiltAnew(t *testing.T) {
	t.Parallel()
	d := newDataset(t, "SELECT 1 AS k, max(value) AS most FROM token__move")
	d.addFinal(fixture.Row{"value": "10"})

	// The earlier layout's state is stood in for by bytes that this one cannot read.
	record := Must(d.store.Entities())(t)["e0"]
	record.Layout = 0
	change, writes := d.store.Begin(), d.store.NewWrites(false)
	Check(t, writes.Set(append(hot.WorkingPrefix("e0"), "1/"...), []byte{2, 2, 0xff}, nil))
	change.SetEntity(record, writes)
	Check(t, change.Commit(false))
	if got := d.answer("SELECT most FROM e0"); got != "10" {
		t.Error(got)
	}

	d.restart()
	d.addFinal(fixture.Row{"value": "9"})
	if got := d.answer("SELECT most FROM e0"); got != "10" {
		t.Error(got)
	}
}

func TestWhatAnEntityCannotDoIsRefusedByName(t *testing.T) {
	t.Parallel()
	refusals := [][2]string{
		{"SELECT DISTINCT address AS k FROM T", "DISTINCT"},
		{"SELECT address AS k FROM T ORDER BY 1 LIMIT 3", "LIMIT"},
		{"SELECT row_number() OVER () AS k FROM T", "window"},
		{"SELECT a.address AS k FROM T a LEFT JOIN T b USING (block_number)", "LEFT JOIN"},
		{"SELECT address AS k, median(log_index) FROM T GROUP BY 1", "median"},
		{"SELECT address AS k, sum(value / 1e18) FROM T GROUP BY 1", "floating point"},
		{"SELECT address AS k FROM T WHERE address IN (SELECT memo FROM T)", "subquery"},
		{"SELECT address AS k FROM T UNION SELECT address FROM T", "UNION without ALL"},
		{"SELECT address AS k, count(DISTINCT block_number) FROM T GROUP BY 1", "count(DISTINCT"},
		{"SELECT tx_hash::DECIMAL(38,0) AS k FROM T", "no row could pass"},
		{"SELECT date_trunc('century', block_timestamp) AS k FROM T", "a period"},
		{"SELECT address AS k FROM T WHERE block_timestamp > now()", "the function now"},
		{"SELECT address AS kk FROM T", `its key has "k"`},
	}

	var statements []string
	for _, refusal := range refusals {
		statements = append(statements, strings.ReplaceAll(refusal[0], " T", " token__move"))
	}
	for i, compiled := range Must(entity.CompileNest(t.Context(), nestWith(t, statements...)))(t) {
		WantError(t, compiled.Err, fmt.Sprintf("e%d.sql", i), refusals[i][1])
	}
}
