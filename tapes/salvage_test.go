package tapes_test

import (
	"errors"
	"net/http"
	"slices"
	"testing"

	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/tapes"
)

func TestAHoleIsACutOnlyWhereAPowerLossCanLeaveOne(t *testing.T) {
	var synced, written int64
	whole := ReadFile(t, record(t, t.TempDir(), sim.Node{Chain: chain}, func(r *tapes.Recorder, node http.RoundTripper) {
		ask(t, node, logsCall(1, 10, ""))
		Check(t, r.Sync(11))
		synced = r.Size()
		ask(t, node, logsCall(11, 20, ""))
		Check(t, r.Sync(21))
		for range 3 {
			ask(t, node, logsCall(21, 30, ""))
		}
		written = r.Size()
	}))
	for sector := int64(512); sector+512 <= written; sector += 512 {
		for _, data := range [][]byte{slices.Clone(whole[:written]), slices.Clone(whole)} {
			clear(data[sector : sector+512])
			tape, err := open(data)
			if err == nil {
				err = tape.Verify()
			}
			if durable := sector+512 < synced-300 || len(data) == len(whole); durable && !errors.Is(err, tapes.ErrDamaged) {
				t.Fatalf("a hole at %d of %d, in what was synced: %v", sector, len(data), err)
			} else if !durable && sector >= synced && (err != nil || tape.Finished() || tape.Len() < 3) {
				t.Fatalf("a hole at %d, in what may not have been synced: %v", sector, err)
			}
		}
	}
}
