package e2e

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/harness/internal/live"
	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/hot"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/verify"
)

const balances = `SELECT holder AS k, sum(change) AS balance FROM (SELECT "to" AS holder, value_big AS change FROM token__transfer UNION ALL SELECT "from", -value_big FROM token__transfer) GROUP BY 1;`

// withEntities adds entities named e0, e1 and so on, each keyed by k.
func withEntities(files nest.Bundle, maxRows int, statements ...string) nest.Bundle {
	for i, statement := range statements {
		files[fmt.Sprintf("entities/e%d.sql", i)] = statement
		files[nest.EntitiesFile] += fmt.Sprintf("[[entities]]\nname = \"e%d\"\nsql = \"entities/e%[1]d.sql\"\nkey = [\"k\"]\nmax_rows = %d\n", i, maxRows)
	}
	return files
}

// drawRelation gives rows with a text g, a small integer n, a wide one w and a decimal d, any of which may be NULL.
func drawRelation(t *rapid.T, depth int) string {
	small := func() string {
		return pick(t, "n", "tx_index::BIGINT - 2", "(block_number % 3)::BIGINT", "CASE WHEN log_index % 2 = 0 THEN NULL ELSE block_number::BIGINT // 4 END", "coalesce(tx_index, 7)::BIGINT * -3", "abs(block_number::BIGINT - 9)")
	}
	filter := pick(t, "filter", "", "", " WHERE n IS NULL OR n <> 1", " WHERE NOT n IN (0, 2) AND w >= 0", " WHERE n BETWEEN -1 AND 3 OR g < '0x8'", " WHERE n IS DISTINCT FROM 0")
	switch kind := pick(t, "relation", "transfers", "swaps", "union", "join", "group"); {
	case kind == "union" && depth > 0:
		return "FROM (" + drawRelation(t, depth-1) + " UNION ALL " + drawRelation(t, depth-1) + ")" + filter
	case kind == "join" && depth > 0:
		return fmt.Sprintf("FROM (SELECT %s.g, a.n + b.n AS n, a.w - b.w AS w, b.d FROM (%s) a JOIN (%s) b ON %s)%s", pick(t, "side", "a", "b"),
			drawRelation(t, depth-1), drawRelation(t, depth-1), pick(t, "on", "a.n = b.n", "a.g = b.g AND a.n <= b.n", "a.n = b.n + 1 AND (a.w > b.w OR a.g = b.g)"), filter)
	case kind == "group" && depth > 0:
		return "FROM (SELECT g, " + pick(t, "inner", "count(*)", "min(n)", "max(n)") + " AS n, sum(w) AS w, min(d) AS d FROM (" + drawRelation(t, depth-1) + ") GROUP BY g)" + filter
	case kind == "swaps":
		return fmt.Sprintf("FROM (SELECT address AS g, %s AS n, amount0In_big - amount1In_big AS w, (amount0In_dec %% 1000 * 0.125)::DECIMAL(20,2) AS d FROM pair__swap)%s", small(), filter)
	}
	return fmt.Sprintf(`FROM (SELECT %s AS g, %s AS n, %s AS w, CASE WHEN NOT value_overflow THEN (value_dec %% 77)::DECIMAL(20,2) - 30.5 END AS d FROM token__transfer)%s`,
		pick(t, "g", `"to"`, `'b' || (block_number % 4)::VARCHAR`, "tx_hash"), small(), pick(t, "w", "value_big", "-value_big", "value_big + 115792089237316195423570985008687907853269984665640564039457584007913129639935"), filter)
}

func drawEntity(t *rapid.T) string {
	aggregates := rapid.SliceOfNDistinct(rapid.SampledFrom([]string{
		"count(*)", "count(n)", "sum(w)", "sum(n)", "sum(d)", "min(w)", "max(w)", "min(n)", "max(g)", "min(d)", "avg(n)", "avg(d)", "sum(w) FILTER (n > 0)", "max(n) - min(n)",
	}), 1, 4, rapid.ID).Draw(t, "aggregates")
	for i := range aggregates {
		aggregates[i] += fmt.Sprint(" AS a", i)
	}
	list, from := strings.Join(aggregates, ", "), drawRelation(t, 2)
	switch pick(t, "shape", "group", "group", "having", "all", "rows") {
	case "having":
		return fmt.Sprintf("WITH r AS (%s) SELECT g AS k, %s FROM r GROUP BY g HAVING count(*) > 1", from, list)
	case "all":
		return fmt.Sprintf("SELECT 'all' AS k, %s FROM (%s)", list, from)
	case "rows":
		return `SELECT block_hash || log_index::VARCHAR || "to" || value AS k, value, value_big > 1000000 AS large, TRY_CAST(value AS INTEGER) AS small FROM token__transfer WHERE tx_index IS NOT NULL`
	}
	return fmt.Sprintf("SELECT %s AS k, %s FROM (%s) GROUP BY 1", pick(t, "key", "g", "n", "n % 2 = 0", "d"), list, from)
}

func TestEntitiesEqualRecomputationAfterEveryBlock(outer *testing.T) {
	outer.Parallel()
	seeded(outer, 5, func(t *rapid.T) {
		chain := sim.New(sim.Config{Seed: rapid.Uint64().Draw(t, "chain"), Workload: sim.Mixed, Blocks: 40, Events: 160, Pairs: 4, Quirks: true})
		node := sim.NewLive(chain, 3, 4)
		f := live.Follower{Options: onDisk(outer, chain, withEntities(chain.Nest("seal_span = 5"), 100_000, drawEntity(t), drawEntity(t), drawEntity(t), drawEntity(t)))}
		f.Transport = node
		engine := Must(query.New(snapshot.New(f.FS, f.Data, f.Nest), query.DefaultLimits()))(t)
		defer engine.Close()
		for range 2 { // with a restart between
			changes := rapid.SliceOfN(rapid.SampledFrom([][2]uint64{{0, 1}, {0, 1}, {1, 1}, {2, 1}, {2, 3}}), 4, 4).Draw(t, "changes")
			var failures []string
			_, err := follow(f, func(n int) bool {
				for _, e := range f.Nest.Entities {
					if check, err := verify.Entity(background, engine, e); err != nil || check.Status != reports.Pass || !strings.HasSuffix(check.Summary, fmt.Sprint(" ", node.Node().Tip.Head)) {
						failures = append(failures, fmt.Sprintln(e.SQL, check.Summary, err))
					}
				}
				if tip := node.Node().Tip; n < len(changes) {
					node.Reorg(min(changes[n][0], tip.Head-tip.Final), changes[n][1])
				}
				return n < len(changes)-1 && failures == nil
			})
			if err != nil || failures != nil {
				t.Fatalf("%v %s", err, failures)
			}
		}
	})
}

func TestEntitiesOnEveryPathSeededLocallyAndFaulted(t *testing.T) {
	t.Parallel()
	dir, tape := t.TempDir(), newTape(t, t.TempDir())
	Check(t, withEntities(rich.Nest("seal_span = 30"), 100_000, balances).WriteTo(dir))
	Must(record(t, background, onDisk(t, rich, Must(Must(nest.Load(nest.Dir(dir)))(t).Bundle())(t)), tape))(t)
	if out := mynah(t, 0, "verify", "paths", "--replay", tape); strings.Count(out, "equal DuckDB's recomputation") != 3 {
		t.Error(out)
	}
	mynah(t, 2, "backfill", "--dir", dir, "--replay", tape, "--from", "5")
	mynah(t, 0, "backfill", "--dir", dir, "--replay", tape, "--to", "70")
	if out := mynah(t, 0, "backfill", "--dir", dir, "--replay", tape); strings.Contains(out, "building an entity") {
		t.Error(out)
	}
	before := hashes(t, vfs.Default, dir+"/data")
	sql := func(exit int, statement string) string {
		return mynah(t, exit, "sql", "--dir", dir, "--format", "csv", statement)
	}
	if got := sql(0, "SELECT sum(balance), count(*) > 1000, max(balance) > 1e77::BIGNUM FROM e0"); !strings.HasSuffix(got, "\n0,true,true\n") {
		t.Error(got)
	}

	Check(t, os.Remove(dir+"/"+nest.EntitiesFile))
	Check(t, os.RemoveAll(dir+"/entities"))
	Check(t, withEntities(nest.Bundle{}, 200, "SELECT address AS k, count(*) AS n FROM token__transfer GROUP BY 1", balances,
		"SELECT address AS k, sum(block_number - 50) FROM token__transfer GROUP BY 1", "SELECT address AS k FROM token__transfer").WriteTo(dir))
	for statement, want := range map[string]string{"FROM e1": "max_rows is 200", "FROM e2": "does not fit in a UBIGINT", "FROM e3": "two rows have the key"} {
		if got := sql(3, statement); !strings.Contains(got, want) {
			t.Error(got)
		}
	}
	if got := sql(0, "SELECT n FROM e0"); got != "n\n4000\n" || !maps.Equal(before, hashes(t, vfs.Default, dir+"/data")) {
		t.Error(got)
	}
	mynah(t, 0, "rewind", "--dir", dir, "--to", "45")
	if got := sql(0, "SELECT n = (SELECT count(*) FROM token__transfer), n < 4000 FROM e0"); !strings.HasSuffix(got, "\ntrue,true\n") {
		t.Error(got)
	}

	// A planted row shows that the comparison can fail.
	d := Must(segment.Open(vfs.Default, dir+"/data"))(t)
	store := Must(hot.Open(vfs.Default, dir+"/data", d.Nest+"/1/1", 46))(t)
	change, writes := store.Begin(), store.NewWrites(false)
	Check(t, writes.Set(hot.AppendCell(hot.OutputPrefix("e0"), []byte("x")), hot.AppendCell(hot.AppendCell(nil, []byte("x")), []byte("7")), nil))
	change.SetEntity(Must(store.Entities())(t)["e0"], writes)
	Check(t, errors.Join(change.Commit(true), store.Close()))
	if out := mynah(t, 1, "verify", "entities", "--dir", dir); !strings.Contains(out, "it has x, 7; recomputation has no row") {
		t.Error(out)
	}
}
