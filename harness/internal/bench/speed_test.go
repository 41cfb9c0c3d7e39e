package bench_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/go-faster/jx"
	"golang.org/x/sys/unix"

	"github.com/ethereum/go-ethereum/accounts/abi"
	"github.com/ethereum/go-ethereum/core/types"

	"github.com/mynah-indexer/mynah/harness/internal/bench"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/tapes"
)

// work is where tapes and datasets are kept between benchmarks, since they take minutes to make.
var work, errWork = filepath.Abs("../../../bin/bench")

var build = sync.OnceValue(func() error {
	if errWork != nil {
		return errWork
	}
	if err := exec.Command("go", "build", "-o", work+"/mynah", "../../cmd/mynah").Run(); err != nil {
		return err
	}
	return dropFromPageCache(work + "/mynah")
})

// dropFromPageCache has a program loaded as it is after a boot. Linux may keep a file that was
// just written in pieces of 2 MB, and count a whole piece in the RSS of a process that touches it.
func dropFromPageCache(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()

	if err := file.Sync(); err != nil {
		return err
	}
	return unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED)
}

// binary is the shipped program, since only a fresh process has a true peak RSS.
func binary(t Failer) string {
	t.Helper()
	Check(t, build())
	return work + "/mynah"
}

// made returns a path in work, after running mynah to make it if it is not there. % stands for the path.
func made(t Failer, name, command string) string {
	path := filepath.Join(work, name)
	if _, err := os.Stat(path); err != nil {
		Check(t, os.RemoveAll(path+".part"))
		if out, err := exec.Command(binary(t), strings.Fields(strings.ReplaceAll(command, "%", path+".part"))...).CombinedOutput(); err != nil {
			panic(string(out))
		}
		Check(t, os.Rename(path+".part", path))
	}
	return path
}

func transfers(t Failer, millions int) string {
	return made(t, fmt.Sprint(millions, "m.tape"), fmt.Sprintf("sim tape %% --blocks %d0_000 --events %[1]d_000_000", millions))
}

func run(b *testing.B, args ...string) bench.Sample {
	return Must(bench.Job{Binary: binary(b), Args: args, Scratch: work}.Once(b.Context()))(b)
}

func replayed(b *testing.B, tape string, flags ...string) bench.Sample {
	return run(b, append([]string{"backfill", "--replay", tape}, flags...)...)
}

// figures gathers a value of each name in every round, and reports their medians; of a peak, the highest.
type figures map[string][]float64

func (f figures) add(name string, value float64) { f[name] = append(f[name], value) }

func (f figures) report(b *testing.B) {
	for name, values := range f {
		if slices.Sort(values); strings.HasPrefix(name, "peak") {
			b.ReportMetric(values[len(values)-1], name)
		} else {
			b.ReportMetric(values[len(values)/2], name)
		}
	}
}

func rounds(b *testing.B, round func(figures)) {
	f := figures{}
	for b.Loop() {
		round(f)
	}
	f.report(b)
}

func megabytes(s bench.Sample) float64 { return float64(s.PeakRSS) / 1e6 }

// stockRate is the logs a second that encoding/json and go-ethereum's abi package
// parse and decode on one core, from answers that are already in memory.
func stockRate(t Failer, path string, logs int) float64 {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	tape := Must(tapes.Open(path))(t)
	defer tape.Close()
	contract := Must(abi.JSON(strings.NewReader(Must(tape.Latest().Files())(t)["abis/token.json"])))(t)

	var took time.Duration
	done := 0
	for e, err := range tape.Entries() {
		Check(t, err)
		if done >= logs {
			break
		}
		if e.Exchange == nil {
			continue
		}

		for _, answer := range e.Exchange.Answers {
			if answer.Kind != tapes.Logs {
				continue
			}
			result := Must(tape.Body(e))(t)[answer.Start:answer.End]
			started := time.Now()
			done += stockDecode(t, contract, result)
			took += time.Since(started)
		}
	}

	debug.FreeOSMemory() // now, rather than beside the run that follows
	return float64(done) / took.Seconds()
}

// stockDecode returns how many Transfer logs the result holds.
func stockDecode(t Failer, contract abi.ABI, result []byte) int {
	var parsed []types.Log
	Check(t, json.Unmarshal(result, &parsed))
	for _, log := range parsed {
		values := map[string]any{}
		Check(t, contract.UnpackIntoMap(values, "Transfer", log.Data))
		Check(t, abi.ParseTopicsIntoMap(values, contract.Events["Transfer"].Inputs[:2], log.Topics[1:]))
	}
	return len(parsed)
}

// BenchmarkTransfers replays a million Transfer logs, in turn with the stock baseline so that both meet the same machine.
func BenchmarkTransfers(b *testing.B) {
	tape := transfers(b, 1)
	rounds(b, func(f figures) {
		stock, s := stockRate(b, tape, 100_000), replayed(b, tape)
		f.add("events/s", s.EventsPerSecond())
		f.add("stock-events/s", stock)
		f.add("x-stock", s.EventsPerSecond()/stock)
		f.add("peak-MB", megabytes(s))
		f.add("B/row", float64(s.OutputBytes)/float64(s.Rows))
	})
}

func BenchmarkHotPath(b *testing.B) {
	tape := transfers(b, 1)
	rounds(b, func(f figures) {
		direct, hot := replayed(b, tape, "--path=direct"), replayed(b, tape, "--path=hot")
		f.add("x-direct", hot.EventsPerSecond()/direct.EventsPerSecond())
		f.add("peak-MB", megabytes(hot))
	})
}

func BenchmarkFactory(b *testing.B) {
	plain, factory := transfers(b, 1), made(b, "factory.tape", "sim tape % --workload uniswap --pairs 10_000 --events 490_000")
	rounds(b, func(f figures) {
		s := replayed(b, factory)
		f.add("x-transfers", s.EventsPerSecond()/replayed(b, plain).EventsPerSecond())
		f.add("peak-MB", megabytes(s))
	})
}

func BenchmarkTenfold(b *testing.B) {
	one, ten := transfers(b, 1), transfers(b, 10)
	rounds(b, func(f figures) {
		before, large, after := replayed(b, one), replayed(b, ten), replayed(b, one)
		f.add("x-time", 2*large.Wall.Seconds()/(before.Wall+after.Wall).Seconds())
		f.add("x-RSS", 2*megabytes(large)/(megabytes(before)+megabytes(after)))
	})
}

// BenchmarkRecording backfills from a loopback node, with and without a tape.
func BenchmarkRecording(b *testing.B) {
	// Generating logs is slower than indexing them, so the node serves them from a tape.
	source := transfers(b, 1)
	server := httptest.NewServer(tapes.Handler(Must(tapes.Open(source))(b).Replayer()))
	defer server.Close()
	live := []string{"backfill", "--nest-from", source, "--rpc", server.URL}
	rounds(b, func(f figures) {
		path := filepath.Join(b.TempDir(), "live.tape")
		without, with := run(b, live...), run(b, append(live, "--record", path)...)
		info := Must(Must(tapes.Open(path))(b).Info())(b)
		f.add("x-unrecorded", with.EventsPerSecond()/without.EventsPerSecond())
		f.add("wire/tape", float64(info.WireBytes)/float64(info.Bytes))
		f.add("peak-MB", megabytes(with))
	})
}

// BenchmarkCalls makes 15,000 per-row calls, each request taking 200 ms.
func BenchmarkCalls(b *testing.B) {
	tape := made(b, "calls.tape", "sim tape % --dir ../../../examples/calls --blocks 300 --events 15_000")
	dir := b.TempDir()
	Check(b, os.CopyFS(dir, os.DirFS("../../../examples/calls")))
	config := strings.Replace(string(ReadFile(b, dir+"/nest.toml")), "top_level_calls = true", "", 1) // its receipts are not what is measured
	Check(b, os.WriteFile(dir+"/nest.toml", []byte(config), 0o644))
	rounds(b, func(f figures) {
		s := replayed(b, tape, "--dir", dir, "--latency=200ms")
		f.add("round-trips", s.Wall.Seconds()/0.2)
		f.add("call-rows", float64(s.Tables["receiver_balance"]))
	})
}

// BenchmarkFloor times, alone on one core, the three things that no replay can
// skip: decompressing the tape, scanning its JSON and encoding Parquet.
func BenchmarkFloor(b *testing.B) {
	path := transfers(b, 1)
	tape, dataset := Must(tapes.Open(path))(b), Must(segment.Open(vfs.Default, transferData(b, 1)))(b)
	rounds(b, func(f figures) {
		s := replayed(b, path)
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
		var floor time.Duration
		for e, err := range tape.Entries() {
			started := time.Now()
			jx.Valid(Must(tape.Body(Must(e, err)(b)))(b))
			floor += time.Since(started)
		}
		for _, cut := range dataset.Cuts {
			tables := Must(dataset.ReadCut(cut))(b).Tables
			started := time.Now()
			Check(b, segment.Encode(io.Discard, tables[len(tables)-1]))
			floor += time.Since(started)
		}
		f.add("floor-cpu-s", floor.Seconds())
		f.add("replay-cpu-s", s.CPU.Seconds())
		f.add("x-floor", s.Wall.Seconds()/(floor.Seconds()/float64(runtime.NumCPU())))
	})
}
