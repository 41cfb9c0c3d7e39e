package gate_test

import (
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/mynah-indexer/mynah/ci/gate"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/nest"
)

const (
	entitiesFile = "[[entities]]\nname = \"flows\"\nsql = \"flows.sql\"\nkey = [\"address\"]\nmax_rows = 10\n"
	flowsSQL     = "SELECT address, sum(value_big) AS total FROM token__transfer GROUP BY 1"
)

func TestAFirstFileHasABaselineForAllThatIsRepeatable(t *testing.T) {
	t.Parallel()
	p := newProject(t, nest.Bundle{
		"entities.toml":   entitiesFile,
		"flows.sql":       flowsSQL,
		"views/fixed.sql": "SELECT * FROM (VALUES (1, 'a'), (2, NULL)) t(n, word)",
		"views/lucky.sql": "SELECT random() AS luck",
	})

	file := Must(gate.Init(p.dir, p.path("run.tape"), Must(nest.Load(nest.Dir(p.dir)))(t)))(t)
	r := Must(p.try(file, gate.Options{Update: true}))(t)
	wantProblems(t, r)
	wantText(t, r, "the rows of view lucky, which may differ")

	g := Must(gate.Load(p.dir))(t).Gates[0]
	names := slices.Sorted(maps.Keys(g.Baselines))
	if !slices.Equal(names, []string{"fixed", "flows", "logs_raw", "token__approval", "token__transfer"}) {
		t.Errorf("there are baselines of %v", names)
	}
	if g.Baselines["token__transfer"].Rows != 40 || g.Baselines["flows"].Rows != 1 || *g.MaxRequests != 7 {
		t.Errorf("the file is:\n%s", p.read(gate.FileName))
	}

	// Users keep these hashes, so they must never move. They are the SHA-256 of 01 '1' 01 'a' plus that of 01 '2' 01 ff.
	if want := (gate.Baseline{Rows: 2, Columns: "19f9095e", Values: "204c0ac5b6f25b1d"}); g.Baselines["fixed"] != want {
		t.Errorf("got %v, want %v", g.Baselines["fixed"], want)
	}

	// A gate that was written for a nest on disk does not fall back on the tape's.
	Check(t, os.Remove(p.path("nest.toml")))
	if _, err := p.try(Must(gate.Load(p.dir))(t), gate.Options{}); !errors.Is(err, nest.ErrNotFound) {
		t.Errorf("without the nest: %v", err)
	}
}

func TestAFlippedSignNamesTheEntity(t *testing.T) {
	t.Parallel()
	p := newProject(t, nest.Bundle{gate.FileName: quickGate, "entities.toml": entitiesFile, "flows.sql": flowsSQL})
	p.update()

	p.replace("flows.sql", "sum(value_big)", "sum(-value_big)")
	wantProblems(t, p.judge(gate.Options{}), "FAIL entity flows: it still has 1 row, but the values have changed; if that is meant, run `update`")

	p.write("flows.sql", "SELECT nonsense FROM nowhere")
	wantProblems(t, p.judge(gate.Options{}), "FAIL SQL of entity flows")
}

func TestEachChangedViewIsNamedAndStopsNoOther(t *testing.T) {
	t.Parallel()
	views := nest.Bundle{gate.FileName: quickGate}
	for _, name := range []string{"broken", "chance", "fewer", "gone", "renamed", "reordered", "throws", "value"} {
		views["views/"+name+".sql"] = "SELECT range AS n FROM range(3)"
	}
	views["views/float.sql"] = "SELECT 0.3::DOUBLE AS x"
	views["views/null.sql"] = "SELECT '' AS x"
	p := newProject(t, views)
	p.update()
	before := p.read(gate.FileName)

	for name, text := range map[string]string{
		"added":     "SELECT 1 AS n",
		"broken":    "SELECT nonsense FROM nowhere",
		"chance":    "SELECT random() AS n FROM range(3)",
		"fewer":     "SELECT range AS n FROM range(2)",
		"float":     "SELECT 0.1::DOUBLE + 0.2::DOUBLE AS x",
		"null":      "SELECT NULL::VARCHAR AS x",
		"renamed":   "SELECT range AS m FROM range(3)",
		"reordered": "SELECT range AS n FROM range(3) ORDER BY 1 DESC",
		"throws":    "SELECT tx_hash::DATE AS n FROM token__transfer",
		"value":     "SELECT range + 1 AS n FROM range(3)",
	} {
		p.write("views/"+name+".sql", text)
	}
	Check(t, os.Remove(p.path("views/gone.sql")))
	p.write("checks/later.sql", "SELECT 1 AS wrong")

	wantProblems(t, p.judge(gate.Options{}),
		"FAIL SQL of view broken",
		"FAIL view throws",
		"FAIL view added: it is new",
		"FAIL view chance: it has a baseline, but its rows may now differ",
		"FAIL view fewer: it has 2 rows, not 3",
		"FAIL view null: it still has 1 row",
		"FAIL view renamed: its columns have changed",
		"FAIL view value: it still has 3 rows",
		"FAIL gone: it has a baseline, but the nest no longer has it",
		"FAIL check later",
	)
	if p.read(gate.FileName) != before {
		t.Error("the file changed without an update")
	}

	// An update accepts the changes, but neither hides a broken view nor forgets its baseline.
	wantProblems(t, p.judge(gate.Options{Update: true}), "FAIL SQL of view broken", "FAIL view throws", "FAIL check later")
	baselines := Must(gate.Load(p.dir))(t).Gates[0].Baselines
	if baselines["broken"].Rows != 3 || baselines["throws"].Rows != 3 || baselines["fewer"].Rows != 2 || baselines["gone"].Rows != 0 {
		t.Errorf("the file is:\n%s", p.read(gate.FileName))
	}
}

func TestAChangedTableIsNamed(t *testing.T) {
	t.Parallel()
	p := newProject(t, nest.Bundle{gate.FileName: quickGate + "max_rss = \"1MB\"\n"})
	p.judge(gate.Options{Update: true})

	p.replace("nest.toml", "start_block = 1", "start_block = 11")
	wantProblems(t, p.judge(gate.Options{}), "FAIL digest", "FAIL table token__transfer: it has 22 rows, not 40")
}

func TestAFileWithoutBaselinesWorksAndStillFailsOnABrokenView(t *testing.T) {
	t.Parallel()
	p := newProject(t, nest.Bundle{gate.FileName: quickGate, "views/v.sql": "SELECT 1 AS n", "checks/other_range.sql": "SELECT 1 AS n WHERE false"})
	p.update()
	old, _, _ := strings.Cut(p.read(gate.FileName), "[gates.baselines]")
	p.write(gate.FileName, old)

	p.write("checks/other_range.sql", "SELECT 1 AS n")
	r := p.judge(gate.Options{})
	wantProblems(t, r)
	wantText(t, r, "the gate has no baselines", "the nest's checks, because")

	p.write("views/v.sql", "SELECT nonsense FROM nowhere")
	p.write("views/w.sql", "SELECT tx_hash::DATE AS n FROM token__transfer")
	wantProblems(t, p.judge(gate.Options{}), "FAIL SQL of view v", "FAIL view w")
}

func TestEveryLimitCanFailAndAWrongQueryStopsNoOther(t *testing.T) {
	t.Parallel()
	p := newProject(t, nest.Bundle{gate.FileName: `[[gates]]
tape = "run.tape"
checks = true
max_rss = "49MB"
max_requests = 6
max_allocations_per_event = 1.9
max_point_read = "999ms"
queries = [{ sql = "nonsense", max_time = "1h" }, { sql = "SELECT 1", max_time = "999ms" }]
throughput = {}
`})

	wantProblems(t, p.judge(gate.Options{}),
		"UNCLEAR checks: nothing was checked",
		"FAIL peak RSS",
		"FAIL requests: 7, with a limit of 6",
		"FAIL allocations per event: mynah's backfill made 2, with a limit of 1.9",
		"FAIL time of nonsense",
		"FAIL time of SELECT 1",
		"FAIL time of a point read",
		"UNCLEAR throughput: there is no base",
	)
}

func TestAnUpdateKeepsCommentsAndLineEndings(t *testing.T) {
	t.Parallel()
	text := "# ours\n[[gates]]\nname = \"a\"\ntape = \"run.tape\"\nmax_requests = 1 # kept\n\n# the second\n[[gates]]\nname = \"b\"\ntape = \"run.tape\"\ndigest = '0x00'"
	p := newProject(t, nest.Bundle{gate.FileName: strings.ReplaceAll(text, "\n", "\r\n")})

	p.update()
	first := p.read(gate.FileName)
	for _, part := range []string{"# ours\r\n", "max_requests = 7 # kept\r\n\r\n[gates.baselines]\r\n", "}\r\n\r\n# the second\r\n[[gates]]"} {
		if !strings.Contains(first, part) {
			t.Errorf("no %q in %q", part, first)
		}
	}
	if strings.Count(first, "\n") != strings.Count(first, "\r\n") || strings.Count(first, "token__transfer") != 2 {
		t.Errorf("the file is %q", first)
	}

	p.update()
	if second := p.read(gate.FileName); second != first {
		t.Errorf("a second update gave %q", second)
	}
}

func TestAnUpdateThatCannotBeWrittenChangesNothing(t *testing.T) {
	t.Parallel()
	p := newProject(t, nil)
	for _, text := range []string{
		`gates = [{ tape = "run.tape", digest = "" }]`,
		`gates = [{ tape = "run.tape" }]`,
		quickGate + "baselines = {}\n",
	} {
		p.write(gate.FileName, text)
		_, err := p.try(Must(gate.Load(p.dir))(t), gate.Options{Update: true})
		WantError(t, err, "can be updated only")
		if got := p.read(gate.FileName); got != text {
			t.Errorf("the file became %q", got)
		}
	}
}

func TestALimitThatWouldJudgeNothingIsRefused(t *testing.T) {
	t.Parallel()
	for line, problem := range map[string]string{
		`max_rss = "0"`:                      "expected a size",
		`max_point_read = "0s"`:              "expected a time",
		`max_tip_writes = 0`:                 "above zero",
		`queries = [{ max_time = "1s" }]`:    "sql is missing",
		`throughput = { cpu_slowdown = 5 }`:  "between 0 and 1",
		`throughput = { cpu_slowdown = nan}`: "between 0 and 1",
		`max_rs = "1MB"`:                     `the nearest is "max_rss"`,
	} {
		dir := t.TempDir()
		Check(t, nest.Bundle{gate.FileName: quickGate + line}.WriteTo(dir))
		_, err := gate.Load(dir)
		WantError(t, err, "gates.toml:4", problem)
	}
}
