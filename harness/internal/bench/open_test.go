package bench_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/tapes"
)

// polledTape returns a tape of small exchanges, as a run at the head writes: a header and then no logs, for each block.
func polledTape(b *testing.B, records int) string {
	path := filepath.Join(work, fmt.Sprint(records, "-polls.tape"))
	if _, err := os.Stat(path); err == nil {
		return path
	}

	Check(b, os.RemoveAll(path+".part"))
	r := Must(tapes.Append(path + ".part"))(b)
	Check(b, r.Begin(tapes.Begin{Command: "run"}, sim.New(sim.Config{Workload: sim.ERC20}).Nest("")))
	add := func(method, params, result string) {
		node := r.Transport(Transport(func(request *http.Request) (*http.Response, error) {
			return sim.Respond(request, http.StatusOK, fmt.Appendf(nil, `{"id":1,"result":%s}`, result)), nil
		}))
		call := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params)
		response := Must(node.RoundTrip(Must(http.NewRequest(http.MethodPost, "http://node", strings.NewReader(call)))(b)))(b)
		Must(io.Copy(io.Discard, response.Body))(b)
		Check(b, response.Body.Close())
	}

	for n := 1; n <= records/2; n++ {
		r.Input(uint64(n), time.Second)
		add("eth_getBlockByNumber", `["latest",false]`, fmt.Sprintf(`{"number":"%#x","hash":"0x%064[1]x","parentHash":"0x%064x"}`, n, n-1))
		add("eth_getLogs", fmt.Sprintf(`[{"fromBlock":"%#x","toBlock":"%#[1]x","address":"0x%040x"}]`, n, 1), "[]")
	}
	Check(b, r.End(tapes.End{}))
	Check(b, r.Close())
	Check(b, os.Rename(path+".part", path))
	return path
}

// opening runs a command that does little more than open a tape, and returns its time and peak memory.
func opening(b *testing.B, tape string) (seconds, peakMB float64) {
	return timedTree(b, "tape", "unpack", tape, b.TempDir())
}

// BenchmarkOpen opens a tape of 1.5M records for the first time and then again, beside one a hundredth as long.
func BenchmarkOpen(b *testing.B) {
	short := polledTape(b, 15_000)
	long := polledTape(b, 1_500_000)
	binary(b) // Go keeps its own cache in the same place, so the build comes first.

	rounds(b, func(f figures) {
		b.Setenv("XDG_CACHE_HOME", b.TempDir())
		shortSeconds, shortMB := opening(b, short)
		firstSeconds, firstMB := opening(b, long)
		againSeconds, againMB := opening(b, long)

		f.add("first-s", firstSeconds)
		f.add("peak-first-MB", firstMB)
		f.add("again-x-time", againSeconds/shortSeconds)
		f.add("again-x-RSS", againMB/shortMB)
	})
}
