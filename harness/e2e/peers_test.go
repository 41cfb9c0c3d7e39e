package e2e

import (
	"bytes"
	"encoding/json"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/reports"
)

// exampleTrial runs the trial in a folder of examples, and returns its report.
func exampleTrial(t *testing.T, example string, env []string, args ...string) *reports.Report {
	out := t.TempDir()
	cmd := exec.CommandContext(t.Context(), "mynah", append([]string{"trial", "--dir", filepath.Join("../../examples", example), "--out", out}, args...)...)
	cmd.Env = append(os.Environ(), env...)

	// A trial that fails is no error here. One that cannot be held leaves no report.
	output, _ := cmd.CombinedOutput()
	t.Logf("%s", output[max(0, bytes.Index(output, []byte("trial of "))):])

	var report reports.Report
	Check(t, json.Unmarshal(ReadFile(t, filepath.Join(out, "report.json")), &report))
	return &report
}

func TestTheExampleScriptFailsOnlyWithItsReorgBug(t *testing.T) {
	t.Parallel()
	Program(t, "python3")
	only := "--only=reorgs/shallow"
	if os.Getenv("MYNAH_FULL_SIZE") != "" {
		only = "--only=clean,errors,limits,reorgs,restarts"
	}

	if verdict := exampleTrial(t, "trial-script", nil, only).Verdict(); verdict != reports.Pass {
		t.Errorf("without the bug, the verdict is %s", verdict)
	}
	if verdict := exampleTrial(t, "trial-script", []string{"SKIP_REORG_CHECK=1"}, "--only=reorgs/shallow").Verdict(); verdict != reports.Fail {
		t.Errorf("with the bug, the verdict is %s", verdict)
	}
}

func TestMynahPassesItsOwnTrial(t *testing.T) {
	t.Parallel()
	if os.Getenv("MYNAH_PEERS") == "" && os.Getenv("MYNAH_FULL_SIZE") == "" {
		t.Skip("neither MYNAH_PEERS nor MYNAH_FULL_SIZE is set")
	}

	report := exampleTrial(t, "peers/mynah", nil)
	if report.Verdict() != reports.Pass {
		t.Errorf("the verdict is %s", report.Verdict())
	}
	wantPublishedScore(t, "mynah", report)
}

// The trials run one after another, so that each peer has the machine to itself.
func TestThePeersScoreAsPublished(t *testing.T) {
	if os.Getenv("MYNAH_PEERS") == "" {
		t.Skip("MYNAH_PEERS is not set; `make peers` installs the peers and runs their trials")
	}

	server := Must(url.Parse(StartPostgres(t).URL))(t)
	env := []string{"PGHOST=" + server.Hostname(), "PGPORT=" + server.Port(), "PGUSER=" + server.User.Username(), "PGPASSWORD=" + PostgresPassword}
	for _, peer := range []string{"Ponder", "Envio", "SQD"} {
		t.Run(peer, func(t *testing.T) {
			wantPublishedScore(t, peer, exampleTrial(t, "peers/"+strings.ToLower(peer), env))
		})
	}
}

// wantPublishedScore compares a score card with the indexer's row in the manual.
func wantPublishedScore(t *testing.T, name string, report *reports.Report) {
	t.Helper()
	card := report.Tables[slices.IndexFunc(report.Tables, func(table reports.Table) bool { return table.Title == "Score card" })]

	row := "| " + name + " |"
	for _, group := range card.Rows {
		passed, notPassed := group[2], group[3]
		if notPassed != "" {
			passed += " (not " + notPassed + ")"
		}
		row += " " + passed + " |"
	}
	if !bytes.Contains(ReadFile(t, "../../docs/trial.md"), []byte(row)) {
		t.Errorf("docs/trial.md lacks the row\n%s", row)
	}
}
