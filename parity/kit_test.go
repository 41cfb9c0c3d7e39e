package parity_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/harness/testkit/fixture"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
	"github.com/mynah-indexer/mynah/parity"
	"github.com/mynah-indexer/mynah/reports"
)

var chain = sim.New(sim.Config{Seed: 1, Workload: sim.ERC20, Blocks: 40, Events: 200})

// index returns the synthetic chain's nest, dataset and tape.
func index(t *testing.T) (n *nest.Nest, data, tape string) {
	n = Must(nest.Load(chain.Nest("seal_span = 16")))(t)
	data, tape = fixture.Backfill(t, fixture.Run{Nest: n, Node: sim.Node{Chain: chain}})
	return n, data, tape
}

// newRunner returns a runner over the synthetic chain's dataset, and the empty folder that it reads references from.
func newRunner(t *testing.T) (parity.Runner, string) {
	n, data, _ := index(t)
	engine := Must(query.New(snapshot.New(vfs.Default, data, n), query.DefaultLimits()))(t)
	t.Cleanup(func() { Check(t, engine.Close()) })
	dir := t.TempDir()
	return parity.Runner{Engine: engine, Files: nest.Dir(dir)}, dir
}

func write(t *testing.T, dir, name, contents string) {
	path := filepath.Join(dir, name)
	Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	Check(t, os.WriteFile(path, []byte(contents), 0o644))
}

// outcome spells a check, or the error that came in its place, as one text.
func outcome(check reports.Check, err error) string {
	if err != nil {
		return "error: " + err.Error()
	}
	return fmt.Sprintf("%s: %s\n%s", check.Status, check.Summary, strings.Join(check.Details, "\n"))
}

func wantText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q is not in\n%s", part, got)
		}
	}
}
