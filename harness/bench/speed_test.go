package bench_test

import (
	"encoding/json"
	"io"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"

	"github.com/ethereum/go-ethereum/accounts/abi"
	"github.com/ethereum/go-ethereum/core/types"

	"github.com/mynah-indexer/mynah/harness/bench"
	"github.com/mynah-indexer/mynah/harness/cli"
	"github.com/mynah-indexer/mynah/tapes"
)

// buildBinary builds the shipped program, since only a fresh process has a true peak RSS.
func buildBinary(b *testing.B) string {
	binary := filepath.Join(b.TempDir(), "mynah")
	if out, err := exec.CommandContext(b.Context(), "go", "build", "-o", binary, "../cmd/mynah").CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, out)
	}
	return binary
}

func simTape(b *testing.B, flags ...string) string {
	tape := filepath.Join(b.TempDir(), "synthetic.tape")
	if code := cli.Run(b.Context(), append([]string{"sim", "tape", tape}, flags...), io.Discard, io.Discard); code != 0 {
		b.Fatalf("sim tape: exit %d", code)
	}
	return tape
}

// stockRate is the logs a second that encoding/json and go-ethereum's abi package
// parse and decode on one core, from answers that are already in memory.
func stockRate(path string, logs int) float64 {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	tape := Must(tapes.Open(path))
	defer tape.Close()
	contract := Must(abi.JSON(strings.NewReader(Must(tape.Latest().Files())["abis/token.json"])))
	var took time.Duration
	done := 0
	for e, err := range tape.Entries() {
		if Check(err); done >= logs {
			break
		}
		if e.Exchange == nil || len(e.Exchange.Answers) < 2 || e.Exchange.Answers[1].Kind != tapes.Logs {
			continue
		}
		result := Must(tape.Body(e))[e.Exchange.Answers[1].Start:e.Exchange.Answers[1].End]
		started := time.Now()
		var parsed []types.Log
		Check(json.Unmarshal(result, &parsed))
		for _, log := range parsed {
			values := map[string]any{}
			Check(contract.UnpackIntoMap(values, "Transfer", log.Data))
			Check(abi.ParseTopicsIntoMap(values, contract.Events["Transfer"].Inputs[:2], log.Topics[1:]))
		}
		done, took = done+len(parsed), took+time.Since(started)
	}
	return float64(done) / took.Seconds()
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// BenchmarkTransfers replays a million Transfer logs to Parquet, in turn with the
// stock baseline so that both meet the same machine.
func BenchmarkTransfers(b *testing.B) {
	tape := simTape(b, "--events", "1_000_000")
	replay := bench.Backfill{Binary: buildBinary(b), Args: []string{"--replay", tape}, Scratch: b.TempDir()}
	var rates, stock, ratios []float64
	var peak uint64
	for b.Loop() {
		baseline, sample := stockRate(tape, 100_000), Must(replay.Once(b.Context()))
		rates, stock, ratios = append(rates, sample.EventsPerSecond()), append(stock, baseline), append(ratios, sample.EventsPerSecond()/baseline)
		peak = max(peak, sample.PeakRSS)
	}
	b.ReportMetric(median(rates), "events/s")
	b.ReportMetric(median(stock), "stock-events/s")
	b.ReportMetric(median(ratios), "x-stock")
	b.ReportMetric(float64(peak)/1e6, "peak-MB")
}

// BenchmarkRecording backfills 300,000 Transfer logs from a loopback node, with and without a tape.
func BenchmarkRecording(b *testing.B) {
	chain, dir := sim.New(sim.Config{Seed: 1, Workload: sim.ERC20, Blocks: 3000, Events: 300_000}), b.TempDir()
	Check(chain.Nest("").WriteTo(dir))
	// Generating logs is slower than indexing them, so the node serves them from a tape.
	server := httptest.NewServer(tapes.Handler(Must(tapes.Open(simTape(b, "--blocks", "3000", "--events", "300_000"))).Replayer()))
	defer server.Close()
	plain := bench.Backfill{Binary: buildBinary(b), Args: []string{"--dir", dir, "--rpc", server.URL}, Scratch: b.TempDir()}
	var ratios []float64
	var peak uint64
	var info tapes.Info
	for b.Loop() {
		recording, path := plain, filepath.Join(b.TempDir(), "live.tape")
		recording.Args = append(plain.Args[:4:4], "--record", path)
		without, with := Must(plain.Once(b.Context())), Must(recording.Once(b.Context()))
		ratios, peak = append(ratios, with.EventsPerSecond()/without.EventsPerSecond()), max(peak, with.PeakRSS)
		info = Must(Must(tapes.Open(path)).Info())
	}
	b.ReportMetric(median(ratios), "x-unrecorded")
	b.ReportMetric(float64(info.WireBytes)/float64(info.Bytes), "wire/tape")
	b.ReportMetric(float64(peak)/1e6, "peak-MB")
}
