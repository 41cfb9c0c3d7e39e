package trial_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/mynah-indexer/mynah/harness/internal/trial"
	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/reports"
)

// built is the folder of the small indexer's binary.
var built string

func TestMain(m *testing.M) {
	var err error
	built, err = os.MkdirTemp("", "trial-test-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(built)
	m.Run()
}

var buildIndexer = sync.OnceValues(func() (string, error) {
	binary := filepath.Join(built, "indexer")
	output, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", binary, "./testdata/indexer").CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, output)
	}
	return binary, nil
})

const smallChain = `
[chain]
blocks = 80
events = 400
finality = 30
reorg_depth = 20
`

const transfers = `
[[references]]
name = "transfers"
query = "SELECT block_number, log_index, value FROM token__transfer"
key = ["block_number", "log_index"]
file = "$MYNAH_SCRATCH/rows.csv"
`

// indexer returns a [program] table for the small indexer with a bug, or with "none".
func indexer(t *testing.T, bug string) string {
	token := sim.New(sim.Config{Seed: 1}).Token()
	return fmt.Sprintf("[program]\ncommand = [%q, %q]\nenv.TOKEN = %q\nmax_rss = \"50MB\"\npatience = \"3s\"\nparallel = 8\n", Must(buildIndexer())(t), bug, token)
}

func writeConfig(t *testing.T, text string) string {
	dir := t.TempDir()
	Check(t, os.WriteFile(filepath.Join(dir, trial.FileName), []byte(text), 0o644))
	return dir
}

func newTrial(t *testing.T, text string, only ...string) *trial.Trial {
	config := Must(trial.Load(writeConfig(t, text)))(t)
	ground := Must(trial.Stage(t.Context(), config))(t)
	t.Cleanup(func() { Check(t, ground.Close()) })
	return &trial.Trial{Config: config, Ground: ground, Seed: trial.DefaultSeed, Only: only}
}

func run(t *testing.T, subject *trial.Trial) ([]trial.Result, *reports.Report) {
	results := Must(subject.Run(t.Context()))(t)
	return results, subject.Report(results)
}

func text(t *testing.T, r *reports.Report) string {
	var out strings.Builder
	Check(t, r.WriteText(&out))
	return out.String()
}

func wantText(t *testing.T, r *reports.Report, parts ...string) {
	t.Helper()
	all := strings.Join(strings.Fields(text(t, r)), " ")
	for _, part := range parts {
		if !strings.Contains(all, part) {
			t.Errorf("the report lacks %q:\n%s", part, text(t, r))
		}
	}
}

func TestTheRightIndexerPassesEveryScenario(t *testing.T) {
	t.Parallel()
	results, report := run(t, newTrial(t, "judge_silent = true\n"+indexer(t, "none")+smallChain+transfers))

	for _, result := range results {
		if result.Status != reports.Pass || result.Rows != 400 || (len(result.Faults) == 0) != (result.Group == "clean") {
			t.Errorf("%s: %s with %d rows and %d faults: %s %q", result.Scenario, result.Status, result.Rows, len(result.Faults), result.Summary, result.Details)
		}
		if strings.Contains(result.Summary, "had not read") {
			t.Errorf("%s: the fork was orphaned before the program had read it", result.Scenario)
		}
	}
	if report.Verdict() != reports.Pass || len(results) < 20 {
		t.Errorf("%d scenarios:\n%s", len(results), text(t, report))
	}
	wantText(t, report, "reorgs PASS 8 of 8", "time from a block to its rows", "calls of eth_getLogs", "synthetic data", "made up")
}

// bugs lists each bug of the small indexer with its group, and the scenarios there that must catch it.
var bugs = []struct {
	name, group string
	caughtBy    []string
	// quick marks the sample that every run of the tests takes.
	quick bool
}{
	{name: "skips-window-edge", group: "clean", caughtBy: []string{"backfill"}},
	{name: "float-amounts", group: "clean", caughtBy: []string{"backfill"}},
	{name: "drops-failed-pages", group: "errors", caughtBy: []string{"429", "5xx", "reset", "half-body", "rpc-error", "outage"}},
	{name: "never-retries", group: "errors", caughtBy: []string{"429", "5xx", "reset", "half-body", "rpc-error", "null", "batch-error", "outage"}},
	{name: "tries-three-times", group: "errors", caughtBy: []string{"outage"}, quick: true},
	{name: "fixed-window", group: "limits", caughtBy: []string{"range", "results"}},
	{name: "fixed-batch", group: "limits", caughtBy: []string{"batch"}, quick: true},
	{name: "ignores-reorgs", group: "reorgs", caughtBy: []string{"shallow", "deep", "dropped", "moved", "added", "shorter", "overlapping", "while-down"}},
	{name: "keeps-twelve-hashes", group: "reorgs", caughtBy: []string{"deep"}},
	{name: "overwrites-only", group: "reorgs", caughtBy: []string{"shallow", "deep", "dropped", "moved", "shorter", "overlapping", "while-down"}},
	{name: "hashes-from-logs", group: "reorgs", caughtBy: []string{"added"}, quick: true},
	{name: "hashes-in-memory", group: "reorgs", caughtBy: []string{"while-down"}},
	{name: "cursor-first", group: "restarts", caughtBy: []string{"kill", "term"}, quick: true},
	{name: "cursor-in-memory", group: "restarts", caughtBy: []string{"kill", "term"}},
	{name: "keeps-duplicates", group: "silent", caughtBy: []string{"duplicates"}},
	{name: "trusts-logs", group: "silent", caughtBy: []string{"empty-list", "lagging", "other-fork", "cut-list", "pruned"}},
}

func TestEachBugFailsInItsGroup(t *testing.T) {
	t.Parallel()
	fullSize := os.Getenv("MYNAH_FULL_SIZE") != ""
	for _, bug := range bugs {
		if !fullSize && !bug.quick {
			continue
		}
		t.Run(bug.name, func(t *testing.T) {
			t.Parallel()
			var want, got []string
			for _, name := range bug.caughtBy {
				want = append(want, bug.group+"/"+name+" fail")
			}

			only := bug.group
			if !fullSize {
				only += "/" + bug.caughtBy[0]
				want = want[:1]
			}
			results, report := run(t, newTrial(t, indexer(t, bug.name)+smallChain+transfers, only))
			for _, result := range results {
				if result.Status != reports.Pass {
					got = append(got, result.Scenario+" "+string(result.Status))
				}
			}
			if !slices.Equal(got, want) || report.Verdict() != reports.Fail {
				t.Errorf("got %q, want %q:\n%s", got, want, text(t, report))
			}
		})
	}
}

func TestTheMemoryLimitIsTheProgramsAndItsChildrens(t *testing.T) {
	t.Parallel()
	// The shell stays as the parent, and holds next to nothing itself.
	program := strings.Replace(indexer(t, "hoards-memory"), "command = [", `name = "theirs"`+"\n"+`command = ["sh", "-c", '"$0" "$1"; true', `, 1)
	_, report := run(t, newTrial(t, program+smallChain+transfers, "clean"))

	wantText(t, report, "PASS clean/backfill", "FAIL peak RSS of theirs and its child processes")

	_, report = run(t, newTrial(t, strings.Replace(program, "50MB", "5MB", 1)+smallChain+transfers, "clean"))
	wantText(t, report, "FAIL clean/backfill: it was killed at over 4 times its limit")
}

func TestAFailureNamesTheFaultTheRowsAndTheCommand(t *testing.T) {
	t.Parallel()
	subject := newTrial(t, indexer(t, "drops-failed-pages")+smallChain+transfers, "errors/429")
	subject.Repeat = func(scenario string) string { return "again " + scenario }

	first, report := run(t, subject)
	wantText(t, report, "FAIL errors/429: the rows of transfers are wrong:", "fault: HTTP 429, at request ", ": eth_getLogs for blocks ", " is missing", "repeat: again errors/429")

	second, _ := run(t, subject)
	if diff := cmp.Diff(first[0].Faults, second[0].Faults); diff != "" || first[0].Summary != second[0].Summary {
		t.Errorf("one seed gave two runs: %s\n%s\n%s", diff, first[0].Summary, second[0].Summary)
	}
}
