package parity_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/parity"
)

func TestOtherProgramsCSV(t *testing.T) {
	t.Parallel()
	runner, dir := newRunner(t)
	expected := Must(runner.Expect(t.Context(), parity.Reference{Query: "FROM (VALUES (1, ''), (2, NULL), (3, 'a\"b')) v(k, t)", File: "theirs", Key: []string{"k"}}))(t)
	defer expected.Close()

	for file, want := range map[string]string{
		"k, t\n1, \n2,\n3, a\"b": "pass: 3 rows",
		"k,t\n1,\n2,\n3, a\"b":   "1 differ in t",
		"k,t\n1,\n2,\n3,a\"b":    "pass: 3 rows",
		`"k","t"` + "\r\n" + `"1",""` + "\r\n" + `"2",""` + "\r\n" + `"3","a""b"`: "pass: 3 rows",
		"k,t\n1,\n2,\nk,t\n\n3, \"a\"\"b\"\n\n":                                   "pass: 3 rows",
		"k,t\n1,\n2,\n3,\"a\n":                                                    "line 4 opens a quote that is never closed",
		"k,t\n1,\n2,\n3,\"a\"b\"\n":                                               "line 4 has text after a closing quote",
		"k,t\n":                                                                   "3 missing from the reference",
	} {
		write(t, dir, "theirs", file)
		wantText(t, outcome(expected.Compare(t.Context(), nil)), want)
	}
}

func TestExpectedRowsAreComparedManyTimesAtOnce(t *testing.T) {
	t.Parallel()
	runner, dir := newRunner(t)
	runner.Sides = parity.Sides{Ours: "the expected rows", Theirs: "the program"}
	write(t, dir, "right/rows.csv", "k,v\n1,10\n2,20\n")
	write(t, dir, "with space/rows.csv", "k,v\n1,11\n")

	for _, ref := range []parity.Reference{
		{File: "${SCRATCH}/rows.csv"},
		{Command: []string{"cat", "$SCRATCH/rows.csv"}},
		{Command: []string{"sh", "-c", `cat "$SCRATCH/rows.csv"`}},
	} {
		ref.Query = "FROM (VALUES (1, 10), (2, 20)) t(k, v)"
		ref.Key = []string{"k"}
		expected := Must(runner.Expect(t.Context(), ref))(t)

		var group sync.WaitGroup
		for scratch, want := range map[string]string{
			"right":      "pass: 2 rows compared",
			"with space": "k=1: v is 10 in the expected rows and 11 in the program\nk=2: only in the expected rows",
			"$(missing)": "$(missing)/rows.csv",
		} {
			group.Go(func() {
				check, err := expected.Compare(t.Context(), []string{"SCRATCH=" + scratch})
				wantText(t, outcome(check, err), want)
				if errors.Is(err, parity.ErrSource) != (scratch == "$(missing)") {
					t.Errorf("%s: the error is %v", scratch, err)
				}
			})
		}
		group.Wait()
		expected.Close()
	}

	_, err := runner.Compare(t.Context(), parity.Reference{Query: "SELECT 1 AS k", Key: []string{"key"}, File: "absent"})
	if !errors.Is(err, parity.ErrInput) || errors.Is(err, parity.ErrSource) {
		t.Errorf("a wrong key gives %v", err)
	}
}

func TestDifferencesAreFoundAmongRowsThatSpill(t *testing.T) {
	t.Parallel()
	runner, dir := newRunner(t)
	const count = 4000
	padding := strings.Repeat("x", 4000)

	var file strings.Builder
	file.WriteString("block_number,value,padding\n")
	for block := count; block > 0; block-- {
		value := block
		if block%500 == 1 {
			value++
		}
		fmt.Fprintf(&file, "%d,%d,%s\n", block, value, padding)
	}
	fmt.Fprintf(&file, "7,7,%s\n", padding)
	write(t, dir, "theirs", file.String())

	statement := fmt.Sprintf("SELECT range AS block_number, range AS value, '%s' AS padding FROM range(%d)", padding, count)
	got := outcome(runner.Compare(t.Context(), parity.Reference{Query: statement, File: "theirs", Key: []string{"block_number"}}))
	wantText(t, got,
		"fail: 3999 rows compared; 1 missing from the dataset, 1 missing from the reference, 1 duplicate keys in the reference, 8 differ in value; the first is in block 0",
		`block_number=0: only in the dataset
block_number=1: value is 1 in the dataset and 2 in the reference
block_number=7: duplicate key, 1 times in the dataset and 2 in the reference
block_number=501: value is 501 in the dataset and 502 in the reference
block_number=1001: value is 1001 in the dataset and 1002 in the reference
block_number=4000: only in the reference`)
}

func TestASubgraphIsReadAsOfTheDatasetOrAsItIs(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked, _ := io.ReadAll(r.Body)
		switch {
		case strings.Contains(string(asked), "id_gt") || r.URL.Path != "/key":
			fmt.Fprint(w, `{"data": {"rows": []}}`)
		case strings.Contains(string(asked), "block: {number: 40}"):
			fmt.Fprint(w, `{"data": {"rows": [{"id": "then"}]}}`)
		default:
			fmt.Fprint(w, `{"data": {"rows": [{"id": "now"}]}}`)
		}
	}))
	defer server.Close()

	runner, _ := newRunner(t)
	runner.Env = []string{"KEY=key"}
	for id, latest := range map[string]bool{"then": false, "now": true} {
		runner.LatestBlock = latest
		ref := parity.Reference{Query: "SELECT '" + id + "' AS id", Key: []string{"id"}, GraphQL: server.URL + "/$KEY", Entity: "things"}
		wantText(t, outcome(runner.Compare(t.Context(), ref)), "pass: 1 rows")
	}
}

func TestMistakesInParityTOMLAreNamedByLine(t *testing.T) {
	t.Parallel()
	const start = "[[references]]\nname = 'n'\nquery = 'q'\nkey = ['k']\n"
	for rest, want := range map[string]string{
		"":                              "parity.toml:1: give one of file, command, graphql, postgres and sqlite",
		"file = 'f'\nsqlite = 's'":      "give one of",
		"postgres = 'postgres://u:pw@'": "goes together with sql",
		"file = 'f'\nsql = 's'":         "goes together with sql",
		"graphql = 'g'":                 "graphql and entity go together",
		"file = 'f'\ntolerance.v = {relative = -1}": "parity.toml:6: a tolerance cannot be negative",
	} {
		_, err := parity.LoadReferences(nest.Bundle{nest.ParityFile: start + rest})
		WantError(t, err, want)
	}
}

func TestABrokenCheckStopsNoOther(t *testing.T) {
	t.Parallel()
	runner, dir := newRunner(t)
	write(t, dir, "checks/a.sql", "SELECT nonsense FROM nowhere")
	write(t, dir, "checks/b.sql", "SELECT 1 AS n")
	write(t, dir, "checks/expected/b.json", "not JSON")
	write(t, dir, "checks/c.sql", "SELECT count(*) AS n FROM token__transfer")
	write(t, dir, "checks/expected/c.json", `[{"n": 199}]`)
	write(t, dir, "checks/d.sql", "FROM token__transfer WHERE block_number > 40")
	write(t, dir, "checks/expected/gone.json", "[]")

	run := func(update bool, want ...string) {
		checks := Must(parity.Checks(t.Context(), runner.Engine, runner.Files, update))(t)
		if len(checks) != len(want) {
			t.Fatalf("the checks are %v", checks)
		}
		for i, check := range checks {
			wantText(t, outcome(check, nil), strings.Split(want[i], "…")...)
		}
	}
	run(false, "fail: …a.sql…nowhere", "fail: …b.json…expected a JSON array", `fail: …missing: {"n":"199"}…unexpected: {"n":"200"}`, "pass: 0 rows", "there is no checks/gone.sql")
	run(true, "fail: ", "pass: 1 rows", "pass: 1 rows", "pass: 0 rows", "there is no checks/gone.sql")
	run(false, "fail: ", "pass: 1 rows", "pass: 1 rows", "pass: 0 rows", "there is no checks/gone.sql")
}
