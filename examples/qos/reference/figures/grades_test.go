package figures

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	_ "github.com/duckdb/duckdb-go/v2"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	. "github.com/mynah-indexer/mynah/harness/testkit"
)

// served is one element of a document, from a day that is age days before the last.
type served struct {
	age                                       int
	deployment, indexer                       string
	queries, successes, latency, blocksBehind int
}

func gradeByReference(t *testing.T, history []served) map[string][]map[string]any {
	// Each element is posted alone, in a bucket of its own.
	posted := map[int]int{}
	var posts []post
	for _, s := range history {
		posted[s.age]++
		posts = append(posts, post{
			from:     publisher,
			topic:    attemptsTopic,
			end:      int64(midnight - s.age*86400 + posted[s.age]*bucketSeconds),
			document: array(attempt(s.deployment, s.indexer, s.queries, s.successes, s.latency, s.blocksBehind)),
		})
	}
	return Must(fakeSource{count: len(posts), post: func(i int) post { return posts[i] }}.figures())(t)
}

// gradeByViews runs the example's views of grades over the history, in DuckDB.
func gradeByViews(t *testing.T, history []served) map[string][]map[string]any {
	db := Must(sql.Open("duckdb", ""))(t)
	defer db.Close()

	script := `CREATE TABLE counted_attempts (day DATE, deployment TEXT, chain TEXT, indexer TEXT,
			queries BIGINT, successes BIGINT, latency_ms DOUBLE, blocks_behind DOUBLE);
		CREATE VIEW buckets AS SELECT 'attempts' AS topic, day FROM counted_attempts;
		INSERT INTO counted_attempts VALUES `
	for _, s := range history {
		script += fmt.Sprintf("(DATE '2026-01-01' - %d, '%s', '%s', '%s', %d, %d, %d, %d),",
			s.age, s.deployment, chains[s.deployment], s.indexer, s.queries, s.successes, s.latency, s.blocksBehind)
	}
	script += ";" + string(ReadFile(t, "../../views/block_times.sql")) + string(ReadFile(t, "../../views/grades.sql"))
	Must(db.ExecContext(t.Context(), script))(t)

	return map[string][]map[string]any{
		"indexer_grades": selectRows(t, db, "SELECT v FROM indexer_grades v ORDER BY indexer"),
		"grade_losses":   selectRows(t, db, "SELECT v FROM grade_losses v ORDER BY indexer, deployment"),
	}
}

func selectRows(t *testing.T, db *sql.DB, statement string) (found []map[string]any) {
	rows := Must(db.QueryContext(t.Context(), statement))(t)
	defer rows.Close()
	for rows.Next() {
		var row map[string]any
		Check(t, rows.Scan(&row))
		found = append(found, row)
	}
	Check(t, rows.Err())
	return found
}

func TestGradesOfAWorkedExample(t *testing.T) {
	t.Parallel()
	history := []served{
		// On D, every credible peer fails often, so the best of them sets the scale. b is 1,800 s behind a.
		{0, "D", "a", 100, 80, 100, 10},
		{10, "D", "b", 200, 100, 250, 160},
		{20, "D", "c", 400, 0, 50, 10},
		// E has no block time, and F too few peers to take a lag off. a's 99 queries add no coverage.
		{0, "E", "a", 99, 99, 0, 5000},
		{0, "F", "c", 300, 300, 40, 1800},
		// These have no queries in the window.
		{30, "D", "old", 1000, 1000, 1, 0},
		{0, "D", "idle", 0, 0, 0, 0},
	}
	// The Wilson bounds of 80 and 50 in 100 are 0.7112 and 0.4038; of 99 in 99, 0.9626; of 300 in 300, 0.9874.
	want := []string{
		"a 50.98 C 0.9814 0.8343 1.0000 0.6250",
		"b 7.92 F 0.5678 0.3679 0.3679 0.6250",
		"c 12.78 F 0.7405 0.7074 0.3515 0.7000",
	}

	for name, tables := range map[string]map[string][]map[string]any{
		"reference": gradeByReference(t, history),
		"views":     gradeByViews(t, history),
	} {
		var got []string
		for _, row := range tables["indexer_grades"] {
			got = append(got, fmt.Sprintf("%s %.2f %s %.4f %.4f %.4f %.4f",
				row["indexer"], row["score"], row["grade"], row["reliability"], row["latency"], row["freshness"], row["coverage"]))
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
		expect(t, tables["grade_losses"], "indexer deployment weakest",
			"a D latency", "a E reliability", "b D latency", "c D reliability", "c F freshness")
	}
}

func TestEachGradeStartsAtItsScore(t *testing.T) {
	t.Parallel()
	got := ""
	for _, score := range []float64{100, 75, 74.9, 60, 59.9, 45, 44.9, 30, 29.9, 0} {
		got += letter(score)
	}
	if got != "AABBCCDDFF" {
		t.Error(got)
	}
}

// A tape of more than 30 days is too long for a test, so this is what compares the two on the window and the decay.
func TestTheViewsAgreeWithTheReferenceOverFortyDays(t *testing.T) {
	t.Parallel()
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 0))
		var history []served
		for range 10 + 30*seed {
			queries := []int{0, 3, 100, 700}[random.IntN(4)]
			history = append(history, served{
				age:          random.IntN(40),
				deployment:   string("DEF"[random.IntN(3)]),
				indexer:      string("abcdef"[random.IntN(6)]),
				queries:      queries,
				successes:    queries - random.IntN(queries+1)*int(seed%3)/2,
				latency:      random.IntN(2) * random.IntN(900),
				blocksBehind: random.IntN(400),
			})
		}
		history = slices.Insert(history, 0, served{deployment: "D", indexer: "a", queries: 1})

		want := gradeByReference(t, history)
		for name, got := range gradeByViews(t, history) {
			if diff := cmp.Diff(want[name], got, cmpopts.EquateApprox(1e-9, 1e-12)); diff != "" || len(got) == 0 {
				t.Errorf("seed %d, %s (-reference +views):\n%s", seed, name, diff)
			}
		}
	}
}
