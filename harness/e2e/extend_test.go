package e2e

import (
	"testing"

	"github.com/mynah-indexer/mynah/harness/internal/live"
	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/tapes"
)

func TestExtendRefusesAnotherChainWithTheSameID(t *testing.T) {
	t.Parallel()
	n := simNest(t, small, "")
	tape := newTape(t, t.TempDir())
	o := liveRun(n, sim.Node{Chain: small})
	o.Settings.To = new(uint64(30))
	Must(record(t, background, o, tape))(t)

	o = liveRun(n, sim.Node{Chain: small.Fork(1, 1)})
	o.Settings.To = new(uint64(50))
	o.Recorder = Must(tapes.Append(tape))(t)
	_, err := live.Extend(background, o)
	Check(t, o.Recorder.Close())

	WantError(t, err, "block 30")
	if covered := replayRun(t, tape).Tape.Range(); covered.To != 30 {
		t.Errorf("the tape now covers %+v", covered)
	}
}
