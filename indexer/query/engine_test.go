package query_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

func TestParametersAreOnlyEverValues(t *testing.T) {
	t.Parallel()
	p := newProject(t, moves)
	param := func(name, value string) query.Param { return query.Param{Name: name, Value: value} }

	const count = "SELECT count(*) FROM token__move WHERE "
	p.want(count+`value >= $least AND "to" = $who`, "1", param("least", "1e18"), param("who", aliceChecksummed))
	p.want(count+"value >= $least", "2", param("least", nextToMax))
	p.want(count+"value >= $least", "1", param("least", maxUint))
	p.want(count+"block_timestamp >= ? AND block_number < ?", "2", param("1", "2023-11-20"), param("2", "11.5"))
	p.want(count+"memo = $1", "0", param("1", "' OR ''='"))
	p.want(count+"memo = $1", "0", param("1", "12"))
	p.want("SELECT $text, value * $n, $n + 1 FROM token__move ORDER BY value DESC LIMIT $n OFFSET 4", `\'; -- 20 3; \'; -- 18 3`, param("text", `\'; --`), param("n", "2"))

	if got := p.answer("SELECT 1", param("typo", "1")); !strings.Contains(got, "no parameter $typo") {
		t.Error(got)
	}
}

func TestViewsAreRewrittenAndReloaded(t *testing.T) {
	t.Parallel()
	p := newProject(t, moves)
	p.write("views/a.sql", `-- uses amounts; which comes later
CREATE VIEW large AS SELECT * FROM amounts WHERE v > 1e18;
CREATE OR REPLACE VIEW renamed (n, holder) AS SELECT value, "to" FROM token__move;`)
	p.write("views/amounts.sql", "SELECT value AS v, value_dec AS d, block_timestamp AS t, ';' AS s FROM token__move")

	p.want("SELECT min(v), min(t)::DATE, max(s) FROM large", "1000000000000000001 2023-11-20 ;")
	p.want("SELECT max(n) FROM renamed WHERE holder = '"+aliceChecksummed+"'", "1000000000000000000")
	p.wantRefusal("SELECT count(d) FROM large", "value_dec has a row that overflows")

	p.want("SELECT count(*) FROM large", "3")
	p.write("views/amounts.sql", "SELECT value + 1 AS v FROM token__move")
	p.want("SELECT count(*) FROM large", "4")
}

func TestABrokenViewNamesItsLineAndFailsOnlyItsUsers(t *testing.T) {
	t.Parallel()
	p := newProject(t, moves)
	p.write("views/a.sql", `CREATE VIEW fine AS SELECT 1;

/* a comment
   of two lines */
CREATE VIEW misspelt AS
SELECT sum(value) * 2,
       max(nonsense)
FROM token__move;
CREATE VIEW above AS FROM misspelt;
CREATE VIEW circle AS FROM circle;
CREATE VIEW reads_a_file AS FROM read_text('nest.toml');
CREATE VIEW logs_raw AS SELECT 1;
CREATE VIEW wide AS PIVOT token__move ON flag USING count(*);`)

	p.wantRefusal("FROM above", "a.sql:7: view misspelt: ", "nonsense")
	p.wantRefusal("FROM circle", "a.sql:10: view circle: ", "in terms of itself")
	p.wantRefusal("FROM reads_a_file", "a.sql:11: ", "read_text is not allowed")
	p.wantRefusal("FROM logs_raw", "a.sql:12: ", "already exists")
	p.wantRefusal("FROM wide", "a.sql:13: ", "must list its values")
	p.want("FROM fine", "1")

	for _, view := range Must(p.engine.Views(t.Context()))(t) {
		if (view.Err == nil) != (view.Name == "fine") {
			t.Errorf("%+v", view)
		}
	}
}

func TestACSVFileIsATable(t *testing.T) {
	t.Parallel()
	p := newProject(t, moves)
	p.write("tables/labels.csv", "address,label,cap,price,since\n"+aliceChecksummed+",treasury,"+maxUint+",1.50,2023-11-20\n"+bob+",,10,0.25,\n")

	const statement = `SELECT label, max(cap - value), sum(price), count(*) FILTER (block_timestamp >= since) FROM token__move
		JOIN labels ON "to" = labels.address WHERE block_number < 3 GROUP BY 1 ORDER BY 1`
	p.want(statement, "treasury "+maxUint[:76]+"26 1.50 0; NULL 0 0.25 0")

	p.write("tables/labels.csv", "address;price\n"+bob+";1,5\n")
	p.wantRefusal("FROM labels", "labels.csv:2: ", `"1,5"`)
}

func TestAnAttachedNestHasItsOwnTablesAndViews(t *testing.T) {
	t.Parallel()
	p := newProject(t, moves)
	other := newProject(t, moves[:2])
	other.write("views/total.sql", "SELECT sum(value) AS total FROM token__move")
	Check(t, p.engine.Attach("Base", other.source))

	p.want("SELECT count(*), max(b.value) FROM token__move JOIN base.token__move b USING (block_number)", "2 10")
	p.want("SELECT total * 2, (SELECT count(*) FROM token__move) FROM base.total", "38 7")
	p.wantRefusal("FROM total", `"base.total"`)
	WantError(t, p.engine.Attach("base", other.source), "taken")
	WantError(t, p.engine.Attach("a.b", other.source), "only letters")
}

func TestATimeSkipsSegments(t *testing.T) {
	t.Parallel()
	p := newProject(t, moves)

	for filter, want := range map[string]int{
		"block_timestamp >= '2023-11-21'":                             1,
		"block_timestamp BETWEEN DATE '2023-11-20' AND '2023-11-22'":  2,
		"block_number < 10 AND value > 0 AND value * 2 < 2**256":      1,
		"block_timestamp >= '2023-11-21' OR block_timestamp % 2 = 10": 3,
	} {
		result := Must(p.engine.Query(t.Context(), "SELECT count(*) FROM token__move WHERE "+filter))(t)
		if result.Provenance.Segments != want {
			t.Errorf("%s reads %d segments, not %d", filter, result.Provenance.Segments, want)
		}
	}
}

func TestSegmentsMayBeLinks(t *testing.T) {
	t.Parallel()
	p := newProject(t, moves)
	p.want("SELECT count(*) FROM token__move WHERE block_number > 20", "2")

	folder := filepath.Join(p.source.Dir(), "segments", "token__move")
	name := Must(os.ReadDir(folder))(t)[0].Name()
	elsewhere := filepath.Join(t.TempDir(), name)
	Check(t, os.Rename(filepath.Join(folder, name), elsewhere))
	Check(t, os.Symlink(elsewhere, filepath.Join(folder, name)))

	p.want("SELECT count(*) FROM token__move", "7")
	p.wantRefusal("FROM '" + elsewhere + "'")
}

func TestWithNoNestAnArraysNumbersAreStillOrderedAsNumbers(t *testing.T) {
	t.Parallel()
	p := newProject(t, moves)
	p.engine = openEngine(t, snapshot.New(vfs.Default, p.source.Dir(), nil), query.DefaultLimits())

	p.want("SELECT max(amounts->>0), count(*) FILTER ((amounts->>0) > 9), max(value) FROM token__move", "10 1 "+maxUint)
	p.want("SELECT max(a) FROM (SELECT unnest(amounts::VARCHAR[]) AS a FROM token__move)", maxUint)
	p.wantRefusal("SELECT list_max(amounts::VARCHAR[]) FROM token__move", "BIGNUM[]")
}

func TestExplainShowsThePlanOfTheRewrittenStatement(t *testing.T) {
	t.Parallel()
	p := newProject(t, moves)

	for _, prefix := range []string{"EXPLAIN", "-- why?\nexplain analyze"} {
		if got := p.answer(prefix + " SELECT sum(value) FROM token__move"); !strings.Contains(got, "Aggregate") {
			t.Errorf("%s: %s", prefix, got)
		}
	}
}
