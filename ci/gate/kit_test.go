package gate_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mynah-indexer/mynah/ci/gate"
	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/harness/testkit/fixture"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/reports"
)

// fakeMeter gives fixed figures, and remembers what it was asked to compare.
type fakeMeter struct {
	compared []gate.Comparison
}

func (*fakeMeter) Count(context.Context, gate.Gate) (requests, allocations uint64, err error) {
	return 7, 80, nil
}

func (*fakeMeter) Memory(_ context.Context, r *reports.Report, _ gate.Gate, _ string, limit uint64) error {
	r.Add(reports.AtMost("peak RSS", 50e6, float64(limit), reports.Bytes))
	return nil
}

func (*fakeMeter) Query(_ context.Context, _ *reports.Report, _ gate.Gate, _, sql string) (time.Duration, error) {
	if sql == "nonsense" {
		return 0, query.ErrStatement
	}
	return time.Second, nil
}

func (*fakeMeter) PointRead(context.Context, *reports.Report, string) (time.Duration, error) {
	return time.Second, nil
}

func (*fakeMeter) Tip(context.Context, *reports.Report, float64) error { return nil }

func (m *fakeMeter) Compare(_ context.Context, _ *reports.Report, _ gate.Gate, c gate.Comparison) error {
	m.compared = append(m.compared, c)
	return nil
}

// A project is a folder with a nest and a tape of 40 transfers.
type project struct {
	t     *testing.T
	dir   string
	meter fakeMeter
}

// quickGate has baselines after an update, and nothing that is slow to judge.
const quickGate = "[[gates]]\ntape = \"run.tape\"\ndigest = \"\"\n"

func newProject(t *testing.T, files nest.Bundle) *project {
	chain := sim.New(sim.Config{Seed: 1, Workload: sim.ERC20, Blocks: 20, Events: 40})
	_, tape := fixture.Backfill(t, fixture.Run{Nest: Must(nest.Load(chain.Nest("")))(t), Node: sim.Node{Chain: chain}})

	p := &project{t: t, dir: filepath.Join(t.TempDir(), "nest")}
	Check(t, chain.Nest("").WriteTo(p.dir))
	Check(t, files.WriteTo(p.dir))
	Check(t, os.Rename(tape, p.path("run.tape")))
	return p
}

func (p *project) path(name string) string { return filepath.Join(p.dir, name) }

func (p *project) read(name string) string { return string(ReadFile(p.t, p.path(name))) }

func (p *project) write(name, text string) {
	Check(p.t, os.MkdirAll(filepath.Dir(p.path(name)), 0o755))
	Check(p.t, os.WriteFile(p.path(name), []byte(text), 0o644))
}

func (p *project) replace(name, old, replacement string) {
	p.t.Helper()
	text := p.read(name)
	if !strings.Contains(text, old) {
		p.t.Fatalf("%s has no %q:\n%s", name, old, text)
	}
	p.write(name, strings.Replace(text, old, replacement, 1))
}

func (p *project) try(file *gate.File, o gate.Options) (*reports.Report, error) {
	o.Meter = &p.meter
	o.Scratch = p.t.TempDir()
	o.UpdateCommand = "update"
	return file.Judge(p.t.Context(), o)
}

func (p *project) judge(o gate.Options) *reports.Report {
	p.t.Helper()
	return Must(p.try(Must(gate.Load(p.dir))(p.t), o))(p.t)
}

func (p *project) update() {
	p.t.Helper()
	wantProblems(p.t, p.judge(gate.Options{Update: true}))
}

// wantProblems checks that what did not pass is exactly the given checks, each as the start of its printed line.
func wantProblems(t *testing.T, r *reports.Report, wanted ...string) {
	t.Helper()
	var got []string
	for _, c := range r.Checks {
		if c.Status != reports.Pass {
			got = append(got, c.Status.Label()+" "+c.Name+": "+c.Summary)
		}
	}
	if !slices.EqualFunc(got, wanted, strings.HasPrefix) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(wanted, "\n"))
	}
}

func wantText(t *testing.T, r *reports.Report, parts ...string) {
	t.Helper()
	var text strings.Builder
	Check(t, r.WriteText(&text))
	for _, part := range parts {
		if !strings.Contains(text.String(), part) {
			t.Errorf("no %q in:\n%s", part, text.String())
		}
	}
}
