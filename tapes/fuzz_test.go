package tapes_test

import (
	"encoding/json"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/tapes"
)

// FuzzFile holds that no bytes crash the reader, and that none but the recorded ones pass for the recorded tape.
func FuzzFile(f *testing.F) {
	whole := smallTape(f)
	hash := Must(open(whole))(f).Hash()
	f.Add(whole)
	f.Fuzz(func(t *testing.T, data []byte) {
		tape, err := open(data)
		if err != nil {
			return
		}
		_, _ = tape.Info()
		_, _, _ = post(tape.Replayer(), "http://x", logsCall(1, 3, ""))
		if tape.Verify() == nil && tape.Finished() && tape.Hash() == hash && !slices.Equal(data, whole) {
			t.Fatal("other bytes have the same hash")
		}
	})
}

// memoryFile spares the fuzzer the disk.
type memoryFile struct{ data []byte }

func (f *memoryFile) ReadAt(p []byte, at int64) (int, error) {
	return strings.NewReader(string(f.data)).ReadAt(p, at)
}
func (f *memoryFile) WriteAt(p []byte, _ int64) (int, error) {
	f.data = append(f.data, p...)
	return len(p), nil
}
func (*memoryFile) Close() error         { return nil }
func (*memoryFile) Sync() error          { return nil }
func (*memoryFile) Truncate(int64) error { return nil }

// FuzzExchange gets past the checksums by recording its input. A replay must give what encoding/json reads in the recorded answer.
func FuzzExchange(f *testing.F) {
	for _, request := range []string{
		logsCall(1, 2, ""), call("eth_getBlockByNumber", `["0x2",false]`), call("eth_getBlockReceipts", `["0x2"]`), call("eth_chainId", `[]`),
		"[" + call("eth_blockNumber", `[]`) + "," + logsCall(2, 2, `,"topics":[null]`) + "]",
	} {
		f.Add(request, ask(f, sim.Node{Chain: chain}, request))
	}
	f.Fuzz(func(t *testing.T, request, answer string) {
		file := &memoryFile{}
		r := Must(tapes.AppendTo("t", file, 0))(t)
		Check(t, r.Begin(tapes.Begin{}, nil))
		ask(t, r.Transport(Transport(func(r *http.Request) (*http.Response, error) {
			return sim.Respond(r, http.StatusOK, []byte(answer)), nil
		})), request)
		tape := Must(open(file.data))(t)
		Check(t, tape.Verify())
		_ = tape.Logs(0, 1<<62, func(uint64, []json.RawMessage) error { return nil })
		_, _, _ = post(tape.Replayer(), "http://x", logsCall(2, 2, ""))
		_, replayed, err := post(tape.Replayer(), "http://x", request)
		var recorded, got map[string]any
		// Lists of logs are filtered, and a head is respelled.
		if err != nil || json.Unmarshal([]byte(answer), &recorded) != nil || strings.Contains(request, "eth_getLogs") || strings.Contains(request, "eth_blockNumber") ||
			strings.Count(answer, `"result"`) != 1 || strings.ContainsAny(request+answer, `\`) || recorded["error"] != nil {
			return
		}
		if json.Unmarshal([]byte(replayed), &got) == nil && got["result"] != nil && !reflect.DeepEqual(got["result"], recorded["result"]) {
			t.Fatalf("%s", replayed)
		}
	})
}
