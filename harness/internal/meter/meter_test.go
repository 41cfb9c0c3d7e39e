package meter_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/mynah-indexer/mynah/ci/gate"
	"github.com/mynah-indexer/mynah/harness/internal/cli"
	"github.com/mynah-indexer/mynah/harness/internal/meter"
	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/harness/testkit/fixture"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/query/duck"
	"github.com/mynah-indexer/mynah/reports"
)

// TestMain lets the test binary stand in for mynah, since the meter measures the running binary.
func TestMain(m *testing.M) {
	duck.UseChildProcesses()

	const variable = "MYNAH_TEST_AS_MAIN"
	if os.Getenv(variable) != "" {
		os.Exit(cli.Main())
	}

	if err := os.Setenv(variable, "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func smallGate(t *testing.T) (g gate.Gate, data string) {
	chain := sim.New(sim.Config{Seed: 1, Workload: sim.ERC20, Blocks: 20, Events: 40})
	data, tape := fixture.Backfill(t, fixture.Run{Nest: Must(nest.Load(chain.Nest("")))(t), Node: sim.Node{Chain: chain}})
	return gate.Gate{Tape: tape, Dir: t.TempDir()}, data
}

func TestTheCountOfRequestsIsTheSameEachTime(t *testing.T) {
	t.Parallel()
	g, _ := smallGate(t)
	m := meter.Meter{Scratch: t.TempDir()}

	first, allocations, err := m.Count(t.Context(), g)
	Check(t, err)
	second, _, err := m.Count(t.Context(), g)
	Check(t, err)

	if first == 0 || first != second || allocations == 0 {
		t.Errorf("%d and then %d requests, with %d allocations", first, second, allocations)
	}
}

func TestMemoryIsNotJudgedOnOtherRows(t *testing.T) {
	t.Parallel()
	g, _ := smallGate(t)
	r := reports.New("")

	Check(t, meter.Meter{}.Memory(t.Context(), r, g, "00", 1<<40))
	if len(r.Checks) != 1 || r.Status != reports.Fail {
		t.Errorf("got %+v", r.Checks)
	}
}

func TestAWrongStatementKeepsItsKindAcrossProcesses(t *testing.T) {
	t.Parallel()
	g, data := smallGate(t)

	_, err := meter.Meter{}.Query(t.Context(), reports.New(""), g, data, "SELECT nonsense FROM nowhere")
	if !errors.Is(err, query.ErrStatement) || !strings.HasPrefix(err.Error(), "cannot run the statement") {
		t.Errorf("got %v", err)
	}
}
