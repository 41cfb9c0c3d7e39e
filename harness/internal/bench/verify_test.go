package bench_test

import (
	"fmt"
	"os/exec"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/harness/internal/bench"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/hot"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// timed runs a command that must succeed, and returns its wall and CPU time in seconds.
func timed(b *testing.B, args ...string) (wall, cpu float64) {
	cmd := exec.CommandContext(b.Context(), binary(b), args...)
	started := time.Now()
	if output, err := cmd.CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, output)
	}
	return time.Since(started).Seconds(), (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
}

// againstReplay times a command in turn with a replay of a million Transfers.
func againstReplay(b *testing.B, args ...string) {
	tape := transfers(b, 1)
	rounds(b, func(f figures) {
		base := replayed(b, tape)
		wall, cpu := timed(b, args...)
		f.add("x-replay", wall/base.Wall.Seconds())
		f.add("x-replay-cpu", cpu/base.CPU.Seconds())
		f.add("cpu-s", cpu)
	})
}

func BenchmarkBuiltinParity(b *testing.B) {
	againstReplay(b, "parity", "--replay", transfers(b, 1), "--data", transferData(b, 1))
}

func BenchmarkVerifyDataset(b *testing.B) {
	againstReplay(b, "verify", "dataset", "--data", transferData(b, 1))
}

// BenchmarkCSVParity compares a million Transfers with a CSV file, in turn with DuckDB's join of the same files.
func BenchmarkCSVParity(b *testing.B) {
	const columns = `block_number, tx_hash, log_index, "from", "to", value`
	data := transferData(b, 1)
	ours := fmt.Sprintf("(SELECT %s FROM '%s/segments/token__transfer/*.parquet')", columns, data)
	file := b.TempDir() + "/theirs.csv"
	duckSeconds(b, fmt.Sprintf("COPY %s TO '%s'", ours, file))

	join := fmt.Sprintf(`SELECT count(*), count(*) FILTER ((a.block_number, a."from", a."to", a.value) IS DISTINCT FROM (b.block_number, b."from", b."to", b.value))
		FROM %s a FULL JOIN read_csv('%s', types = {tx_hash: 'VARCHAR', "from": 'VARCHAR', "to": 'VARCHAR', value: 'VARCHAR'}) b USING (tx_hash, log_index)`, ours, file)
	compare := []string{"parity", "--data", data, "--query", "SELECT " + columns + " FROM token__transfer", "--against", file, "--key", "tx_hash,log_index"}
	timed(b, compare...) // The first statement hashes the files.

	rounds(b, func(f figures) {
		var duck float64
		duckCPU := CPUTime(b, func() { duck = duckSeconds(b, join) })
		wall, cpu := timed(b, compare...)
		f.add("x-duckdb", wall/duck)
		f.add("x-duckdb-cpu", cpu/duckCPU.Seconds())
		f.add("cpu-s", cpu)
	})
}

// BenchmarkPointRead reads random blocks over HTTP, from the segments of a million
// Transfers and from a hot store that holds their first hundred blocks.
func BenchmarkPointRead(b *testing.B) {
	tape := Must(tapes.Open(transfers(b, 1)))(b)
	defer tape.Close()
	n := Must(replay.Nest(tape))(b)
	data := transferData(b, 1)
	d := Must(segment.Open(vfs.Default, data))(b)

	hotData := b.TempDir()
	store := Must(hot.Open(vfs.Default, hotData, d.Nest+"/", d.FromBlock))(b)
	defer store.Close()
	change := store.Begin()
	change.Append(Must(d.ReadCut(d.Cuts[0]))(b).Slice(d.FromBlock, d.FromBlock+99), true)
	Check(b, change.Commit(true))

	fromHot := snapshot.New(vfs.Default, hotData, n)
	fromHot.Live = store
	fromSegments := snapshot.New(vfs.Default, data, n)
	rounds(b, func(f figures) {
		hotRead := Must(bench.PointReads(b.Context(), reports.New(""), fromHot))(b)
		segmentRead := Must(bench.PointReads(b.Context(), reports.New(""), fromSegments))(b)
		f.add("x-hot", segmentRead.Seconds()/hotRead.Seconds())
		f.add("segment-ms", 1000*segmentRead.Seconds())
	})
}
