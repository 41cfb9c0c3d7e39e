package gate_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/mynah-indexer/mynah/ci/gate"
	"github.com/mynah-indexer/mynah/ci/revision"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/nest"
)

// commit makes the folder above the nest a git repository, with all files on the branch "before".
func (p *project) commit() {
	p.t.Helper()
	for _, args := range [][]string{
		{"init", "--quiet", "--initial-branch=before"},
		{"add", "."},
		{"-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false", "commit", "--quiet", "--message=first"},
	} {
		p.git(args...)
	}
}

func (p *project) git(args ...string) string {
	p.t.Helper()
	cmd := exec.CommandContext(p.t.Context(), Program(p.t, "git"), args...)
	cmd.Dir = filepath.Dir(p.dir)
	return string(Must(cmd.Output())(p.t))
}

func TestABaseRevisionShowsTheRowsThatChanged(t *testing.T) {
	t.Parallel()
	p := newProject(t, nest.Bundle{
		gate.FileName:       quickGate,
		"views/amounts.sql": "SELECT * FROM (VALUES ('a', 1), ('b', 2), ('c', 3)) t(who, amount)",
		"views/gone.sql":    "SELECT 1 AS n",
		"views/mended.sql":  "SELECT nonsense FROM nowhere",
		"views/same.sql":    "SELECT count(*) AS n FROM token__transfer",
		"views/twice.sql":   "SELECT 1 AS n FROM range(2)",
		"views/wider.sql":   "SELECT 1 AS n",
	})
	p.commit()

	p.replace("views/amounts.sql", "('b', 2)", "('b', -2)")
	Check(t, os.Remove(p.path("views/gone.sql")))
	p.write("views/mended.sql", "SELECT 1 AS n")
	p.replace("views/twice.sql", "range(2)", "range(1)")
	p.write("views/wider.sql", "SELECT 1 AS n, 2 AS m")
	status := p.git("status", "--porcelain")

	r := p.judge(gate.Options{Base: "before"})
	wantProblems(t, r,
		"FAIL digest",
		"FAIL view amounts against before: 1 of 3 rows changed, in amount;",
		"FAIL view mended against before: it has 1 row, and in the base it was broken",
		"FAIL view twice against before: it lost 1 of 2 rows, and gained 0",
		"FAIL view wider against before: column m is new; otherwise its rows are the same",
		"FAIL view gone against before: it has been removed",
	)
	wantText(t, r, "- who=b amount=2\n", "+ who=b amount=-2\n")
	if after := p.git("status", "--porcelain"); after != status {
		t.Errorf("the repository changed from\n%s\nto\n%s", status, after)
	}

	// Once the baselines expect the change, it passes and is still shown.
	p.update()
	r = p.judge(gate.Options{Base: "before"})
	wantProblems(t, r)
	wantText(t, r, "in amount; the baselines expect that", "+ who=b amount=-2\n")
}

func TestABaseRevisionWithOtherTablesIsNotTimed(t *testing.T) {
	t.Parallel()
	p := newProject(t, nest.Bundle{gate.FileName: quickGate + "[gates.throughput]\n"})
	p.commit()

	r := p.judge(gate.Options{Base: "before", Update: true})
	wantProblems(t, r)
	wantText(t, r, "rows against before: no table")
	if len(p.meter.compared) != 1 || p.meter.compared[0].Build != "" || filepath.Base(p.meter.compared[0].Dir) != "nest" || p.meter.compared[0].Dir == p.dir {
		t.Errorf("it compared with %+v", p.meter.compared)
	}

	p.replace("nest.toml", "start_block = 1", "start_block = 11")
	r = p.judge(gate.Options{Base: "before", Update: true})
	wantProblems(t, r)
	wantText(t, r, "table token__transfer against before: it lost 18 of 40 rows, and gained 0", "throughput, because the base's nest does other work")

	if _, err := p.try(Must(gate.Load(p.dir))(t), gate.Options{Base: "never"}); !errors.Is(err, revision.ErrUnknown) {
		t.Errorf("an unknown revision gave %v", err)
	}
}
