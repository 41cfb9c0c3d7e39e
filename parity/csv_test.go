package parity_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/parity"
)

// compareOwnCSV prints one statement's rows as CSV, and compares another's with that file.
func compareOwnCSV(t *testing.T, runner parity.Runner, dir, printed, compared, key string) string {
	var file strings.Builder
	Check(t, Must(runner.Engine.Query(t.Context(), printed))(t).WriteCSV(&file))
	write(t, dir, "own.csv", file.String())
	return outcome(runner.Compare(t.Context(), parity.Reference{Query: compared, File: "own.csv", Key: []string{key}}))
}

// awkwardTexts returns a VALUES list of NULL and distinct texts made of what CSV treats specially.
func awkwardTexts(count int) string {
	pieces := []string{"", " ", "\t", "\n", "\r", "\r\n", ",", ";", `"`, "''", "=", "+", "-", "@", "1", "t", "NULL", `\N`, "é", "\u00a0", "[", "0x"}
	random := rand.New(rand.NewPCG(1, 2))
	values := []string{"(NULL)"}
	seen := map[string]bool{}
	for i := 0; len(values) < count; i++ {
		text := pieces[i%len(pieces)]
		for range min(i/len(pieces), random.IntN(4)) {
			text += pieces[random.IntN(len(pieces))]
		}
		if !seen[text] {
			seen[text] = true
			values = append(values, "('"+text+"')")
		}
	}
	return "(VALUES " + strings.Join(values, ", ") + ") v(t)"
}

func TestOurOwnCSVSurvives(t *testing.T) {
	t.Parallel()
	runner, dir := newRunner(t)
	texts := awkwardTexts(600)
	for _, c := range []struct {
		statement, key string
		rows           int
	}{
		{"FROM " + texts, "t", 600},
		{"SELECT t, t AS u FROM " + texts, "t", 600},
		{`SELECT t AS "=t", 1 AS "a,b", 2 AS "two` + "\n" + `lines" FROM ` + texts, "=t", 600},
		{"SELECT NULL::INT AS n", "n", 1},
		{"FROM token__transfer WHERE log_index = 0", "block_number", -1},
		{`SELECT 1 AS k, -1.5e300 AS f, 'inf'::DOUBLE AS i, -5 AS n, [1, NULL] AS l, {a: '=x'} AS s, '\xAA'::BLOB AS b, true AS y,
			DATE '2026-01-02' AS d, TIMESTAMP '2026-01-02 03:04:05.678' AS at, INTERVAL 1 DAY AS span`, "k", 1},
	} {
		got := compareOwnCSV(t, runner, dir, c.statement, c.statement, c.key)
		if !strings.HasPrefix(got, "pass: ") || (c.rows > 0 && !strings.HasPrefix(got, fmt.Sprintf("pass: %d rows", c.rows))) {
			t.Errorf("%.80s: %s", c.statement, got)
		}
	}
}

func TestOurOwnCSVShowsSmallDifferences(t *testing.T) {
	t.Parallel()
	runner, dir := newRunner(t)
	const statement = "FROM (VALUES (1, ''), (2, NULL), (3, %s)) v(k, t)"
	for _, pair := range [][2]string{{"''", "NULL"}, {"NULL", "''"}, {"'=x'", "'''=x'"}, {"'a\r\nb'", "'a\nb'"}, {"' a'", "'a'"}, {"'NULL'", "NULL"}} {
		got := compareOwnCSV(t, runner, dir, fmt.Sprintf(statement, pair[0]), fmt.Sprintf(statement, pair[1]), "k")
		wantText(t, got, "fail: 3 rows compared; 1 differ in t")
	}

	// A blank line stands for one row at most.
	got := compareOwnCSV(t, runner, dir, "SELECT NULL::INT AS n", "FROM (VALUES (NULL::INT), (NULL)) v(n)", "n")
	wantText(t, got, "fail: ", "duplicate keys in the dataset")
}
