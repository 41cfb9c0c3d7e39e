package trial_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mynah-indexer/mynah/harness/internal/trial"
	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/harness/testkit/fixture"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/reports"
)

func TestOtherRightWaysToFollowPass(t *testing.T) {
	t.Parallel()
	for manner, sidesteps := range map[string]bool{"stays-behind": true, "runs-once": false, "listens": false} {
		t.Run(manner, func(t *testing.T) {
			t.Parallel()
			_, report := run(t, newTrial(t, indexer(t, manner)+smallChain+transfers, "reorgs/dropped", "reorgs/while-down", "restarts/kill"))

			if report.Verdict() != reports.Pass || strings.Contains(text(t, report), "had not read the orphans") != sidesteps {
				t.Error(text(t, report))
			}
		})
	}
}

func TestAFaultThatCannotFireIsNoPass(t *testing.T) {
	t.Parallel()
	results, report := run(t, newTrial(t, indexer(t, "stays-behind")+smallChain+transfers, "silent/other-fork"))

	if results[0].Status != trial.Exempt || report.Verdict() != reports.Unclear {
		t.Error(text(t, report))
	}
	wantText(t, report, "silent/other-fork: it read only final blocks", "no scenario applied")
}

func TestRowsLeftOverFromAnotherRunAreNoPass(t *testing.T) {
	t.Parallel()
	first := newTrial(t, indexer(t, "runs-once")+smallChain+transfers, "clean")
	first.Keep = t.TempDir()
	run(t, first)
	leftOver := Must(filepath.Glob(first.Keep + "/clean_backfill_*/scratch/rows.csv"))(t)[0]

	idler := fmt.Sprintf("[program]\ncommand = [\"true\"]\nprepare = [\"cp\", %q, \"$MYNAH_SCRATCH\"]\n", leftOver)
	_, report := run(t, newTrial(t, idler+smallChain+transfers))
	wantText(t, report, "UNCLEAR clean/backfill: the rows are right, but the program sent no request", "reorgs not run")
}

func TestACrashFailsUnlessTheProgramIsToBeRestarted(t *testing.T) {
	t.Parallel()
	_, report := run(t, newTrial(t, indexer(t, "never-retries")+smallChain+transfers, "errors/429"))
	wantText(t, report, "FAIL errors/429: it stopped with exit status 1", "output: ", "429 Too Many Requests")

	_, report = run(t, newTrial(t, indexer(t, "never-retries")+"restart = true\n"+smallChain+transfers, "errors/429"))
	wantText(t, report, "PASS errors/429", "restarts after a crash: ")
}

func TestSilentFaultsAreScoredButNotJudgedUnlessAskedFor(t *testing.T) {
	t.Parallel()
	subject := newTrial(t, indexer(t, "none")+smallChain+transfers)
	results := []trial.Result{
		{Group: "clean", Scenario: "clean/backfill", Status: reports.Pass, PeakRSS: 1},
		{Group: "silent", Scenario: "silent/pruned", Status: reports.Fail, Summary: "3 missing"},
	}

	report := subject.Report(results)
	wantText(t, report, "silent scored only 0 of 1 pruned", "silent/pruned 3 missing")
	if report.Verdict() != reports.Pass {
		t.Error(text(t, report))
	}

	subject.Config.JudgeSilent = true
	wantText(t, subject.Report(results), "FAIL silent/pruned")
}

func TestInitWritesATrialThatRunsOnATape(t *testing.T) {
	t.Parallel()
	source := sim.New(sim.Config{Seed: 1, Workload: sim.ERC20, Blocks: 40, Events: 100})
	_, tape := fixture.Backfill(t, fixture.Run{Nest: Must(nest.Load(source.Nest("")))(t), Node: sim.Node{Chain: source}, From: new(uint64(15))})

	dir := t.TempDir()
	command := []string{"env", "TOKEN=" + source.Token().Hex(), Must(buildIndexer())(t)}
	Check(t, trial.Init(t.Context(), dir, tape, command))
	if err := trial.Init(t.Context(), dir, tape, nil); err == nil {
		t.Error("a second file replaced the first")
	}

	// The small indexer stores only the value of a transfer.
	path := filepath.Join(dir, trial.FileName)
	Check(t, os.WriteFile(path, []byte(strings.Replace(string(ReadFile(t, path)), `"from", "to", `, "", 1)), 0o644))

	config := Must(trial.Load(dir))(t)
	ground := Must(trial.Stage(t.Context(), config))(t)
	defer ground.Close()
	_, report := run(t, &trial.Trial{Config: config, Ground: ground, Only: []string{"reorgs/moved", "reorgs/deep"}})
	wantText(t, report, "in the blocks 15 to 40, staged from "+tape, "PASS reorgs/moved", "UNCLEAR reorgs/deep: the range is too short")
}

func TestMistakesInTheFileAreNamed(t *testing.T) {
	t.Parallel()
	const program = "[program]\ncommand = [\"true\"]\n"
	for text, want := range map[string]string{
		transfers: "needs a command",
		program:   "no [[references]]",
		program + "max_rss = \"lots\"\n" + transfers:            `trial.toml:3: expected a size`,
		program + "patience = \"30\"\n" + transfers:             `trial.toml:3: expected a time`,
		program + "comand = []\n" + transfers:                   `"command"`,
		"only = [\"reorg\"]\n" + program + transfers:            `"reorgs"`,
		program + "[chain]\nreorg_depth = 100\n" + transfers:    "would reach final ones",
		program + "[chain]\nfrom = 9\nto = 3\n" + transfers:     "to is before from",
		program + strings.Replace(transfers, "file", "#", 1):    "file",
		"[program]\ncommand = \"python3 a.py\"\n" + transfers:   "must be a list",
		program + "[chain]\nworkload = \"erc21\"\n" + transfers: "the workload is one of",
	} {
		_, err := trial.Load(writeConfig(t, text))
		WantError(t, err, want)
	}
}

func TestATrialThatCouldJudgeNothingIsRefused(t *testing.T) {
	t.Parallel()
	const program = "[program]\ncommand = [\"true\"]\n"
	for _, c := range []struct{ text, want string }{
		{program + smallChain + strings.Replace(transfers, "token__transfer", "token__transfer WHERE false", 1), "gives no rows"},
		{"[program]\ncommand = [\"./absent\"]\n" + smallChain + transfers, "cannot be started"},
		{program + `prepare = ["sh", "-c", "echo no database; exit 4"]` + smallChain + transfers, "no database"},
	} {
		_, err := newTrial(t, c.text).Run(t.Context())
		WantError(t, err, c.want)
		if !errors.Is(err, trial.ErrSetup) {
			t.Errorf("%v is not an error of the setup", err)
		}
	}
}
