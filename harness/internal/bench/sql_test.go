package bench_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mynah-indexer/mynah/harness/internal/bench"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/harness/testkit/fixture"
	"github.com/mynah-indexer/mynah/indexer/nest"
)

// timedTree runs mynah, and returns its time and the peak memory of its processes, added up.
func timedTree(b *testing.B, args ...string) (seconds, peakMB float64) {
	cmd := exec.CommandContext(b.Context(), binary(b), args...)
	started := time.Now()
	Check(b, cmd.Start())

	done := make(chan error)
	go func() { done <- cmd.Wait() }()
	for {
		select {
		case err := <-done:
			Check(b, err)
			return time.Since(started).Seconds(), peakMB
		case <-time.After(5 * time.Millisecond):
		}
		peak, _ := bench.TreePeakRSS(cmd.Process.Pid) // it may just have ended
		peakMB = max(peakMB, float64(peak)/1e6)
	}
}

// BenchmarkExport writes the stored columns of 10M transfers, beside DuckDB's own COPY of the same files.
func BenchmarkExport(b *testing.B) {
	const columns = `SELECT block_number, block_hash, block_timestamp, tx_hash, tx_index, log_index, address, "from", "to", value FROM `
	data := transferData(b, 10)
	run(b, "sql", "--data", data, "SELECT count(*) FROM token__transfer") // the first statement hashes the files

	for _, extension := range []string{"csv", "jsonl", "parquet"} {
		b.Run(extension, func(b *testing.B) {
			file := filepath.Join(b.TempDir(), "rows."+extension)
			rounds(b, func(f figures) {
				own := duckSeconds(b, fmt.Sprintf("COPY (%s '%s/segments/token__transfer/*.parquet') TO '%s'", columns, data, file))
				Check(b, os.Remove(file))
				ours, peak := timedTree(b, "sql", "--data", data, "--output", file, columns+"token__transfer")
				Check(b, os.Remove(file))

				f.add("x-duckdb", ours/own)
				f.add("duckdb-s", own)
				f.add("peak-MB", peak)
			})
		})
	}
}

// BenchmarkWideSum compares the sum of a wide column with that of its _big, which needs no rewriting.
func BenchmarkWideSum(b *testing.B) {
	data := transferData(b, 10)
	sum := func(column string) float64 {
		return run(b, "sql", "--data", data, "SELECT sum("+column+") FROM token__transfer").Wall.Seconds()
	}

	sum("value") // the first statement hashes the files
	rounds(b, func(f figures) { f.add("x-big", sum("value")/sum("value_big")) })
}

// nestOfTables writes a nest with a dataset, in which each of some contracts has one table with one row.
func nestOfTables(b *testing.B, tables int) string {
	files := fixture.MovesNest()
	head, contract, _ := strings.Cut(files["nest.toml"], "[[contracts]]")

	var config strings.Builder
	moves := map[string][]fixture.Row{}
	for i := range tables {
		own := strings.NewReplacer(`"token"`, fmt.Sprintf(`"token%d"`, i), "000000aa", fmt.Sprintf("%08x", i+1))
		config.WriteString("[[contracts]]" + own.Replace(contract))
		moves[fmt.Sprintf("token%d__move", i)] = []fixture.Row{{"block_number": "1"}}
	}
	files["nest.toml"] = head + config.String()

	dir := b.TempDir()
	Check(b, files.WriteTo(dir))
	n := Must(nest.Load(files))(b)
	fixture.Seal(b, filepath.Join(dir, "data"), n, fixture.Batch(b, n, 0, 9, moves))
	return dir
}

// BenchmarkManyTables times the whole of `mynah sql 'SELECT 1'` in nests of many tables, beside a nest of one.
func BenchmarkManyTables(b *testing.B) {
	dirs := map[int]string{}
	for _, tables := range []int{1, 2000, 6000} {
		dirs[tables] = nestOfTables(b, tables)
	}
	seconds := func(tables int) float64 { return run(b, "sql", "--dir", dirs[tables], "SELECT 1").Wall.Seconds() }

	rounds(b, func(f figures) {
		one := seconds(1)
		f.add("one-s", one)
		f.add("x-one-2000", seconds(2000)/one)
		f.add("x-one-6000", seconds(6000)/one)
	})
}

// BenchmarkExtremes backfills 2M transfers with an entity of min and max by holder, beside a replay with none.
func BenchmarkExtremes(b *testing.B) {
	tape, dir := transfers(b, 2), b.TempDir()
	Check(b, withEntity(`SELECT "to" AS k, min(value) AS least, max(value) AS most FROM token__transfer GROUP BY 1`).WriteTo(dir))

	rounds(b, func(f figures) {
		without := replayed(b, tape)
		with := replayed(b, tape, "--dir", dir)
		f.add("x-replay", without.EventsPerSecond()/with.EventsPerSecond())
		f.add("peak-MB", megabytes(with))
	})
}
