package bench_test

import (
	"database/sql"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/mynah-indexer/mynah/harness/internal/bench"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/query/duck"
	"github.com/mynah-indexer/mynah/tapes"
)

func TestMain(m *testing.M) {
	duck.UseChildProcesses()
	os.Exit(m.Run())
}

// duckSeconds is how long a DuckDB that is already open takes over a statement.
func duckSeconds(b *testing.B, statement string) float64 {
	db := Must(sql.Open("duckdb", ""))(b)
	defer db.Close()
	Check(b, db.PingContext(b.Context()))
	started := time.Now()
	Must(db.ExecContext(b.Context(), statement))(b)
	return time.Since(started).Seconds()
}

func transferData(t Failer, millions int) string {
	return made(t, fmt.Sprint(millions, "m.data"), "backfill --data % --replay "+transfers(t, millions))
}

func BenchmarkAggregate(b *testing.B) {
	data := transferData(b, 10)
	const statement = `SELECT "to", count(*), sum(%s) AS total FROM %s GROUP BY 1 ORDER BY total DESC, 1 LIMIT 10`
	ours := []string{"sql", "--data", data, fmt.Sprintf(statement, "value_big", "token__transfer")}
	run(b, ours...) // the first statement hashes the files
	rounds(b, func(f figures) {
		own := duckSeconds(b, fmt.Sprintf(statement, "value::BIGNUM", "'"+data+"/segments/token__transfer/*.parquet'"))
		f.add("x-duckdb", run(b, ours...).Wall.Seconds()/own)
		f.add("duckdb-s", own)
	})
}

// parityRun returns the time of a parity run and the peak memory of its two processes, added up.
func parityRun(b *testing.B, millions int) (seconds, peakMB float64) {
	const columns = `SELECT block_number, log_index, tx_hash, "from", "to", value FROM `
	data := transferData(b, millions)
	reference := data + ".parquet"
	if _, err := os.Stat(reference); err != nil {
		duckSeconds(b, fmt.Sprintf("COPY (%s '%s/segments/token__transfer/*.parquet' ORDER BY tx_hash) TO '%s'", columns, data, reference))
	}
	return timedTree(b, "parity", "--data", data, "--query", columns+"token__transfer", "--against", reference, "--key", "block_number,log_index")
}

func BenchmarkParity(b *testing.B) {
	rounds(b, func(f figures) {
		small, _ := parityRun(b, 1)
		large, peak := parityRun(b, 10)
		f.add("x-time", large/small)
		f.add("10M-s", large)
		f.add("peak-MB", peak)
	})
}

const qosNest = "../../../examples/qos"

func qosTape(t Failer, days int) string {
	return made(t, fmt.Sprint("qos", days, ".tape"), fmt.Sprintf("sim tape %% --workload qos --dir %s --blocks %d", qosNest, days*17280+400))
}

// BenchmarkQoSDay replays a day of the feed with proofs, beside DuckDB turning the same documents into Parquet.
func BenchmarkQoSDay(b *testing.B) {
	path, dir, documents := qosTape(b, 1), b.TempDir(), 0
	tape := Must(tapes.Open(path))(b)
	for e, err := range tape.Entries() {
		if Check(b, err); e.Exchange != nil && e.Exchange.Path != "" && e.Exchange.Error == "" {
			if body := string(Must(tape.Body(e))(b)); strings.HasSuffix(strings.TrimSpace(body), "]") {
				Check(b, os.WriteFile(fmt.Sprintf("%s/%t-%d.json", dir, strings.Contains(body[:1000], "indexer_wallet"), e.Number), []byte(body), 0o644))
				documents++
			}
		}
	}
	rounds(b, func(f figures) {
		s, own := replayed(b, path), duckSeconds(b, fmt.Sprintf("COPY (FROM read_json('%[1]s/true-*')) TO '%[1]s/a.parquet'; COPY (FROM read_json('%[1]s/false-*')) TO '%[1]s/b.parquet'", dir))
		f.add("x-duckdb-time", s.Wall.Seconds()/own)
		f.add("duckdb-s", own)
		f.add("peak-MB", megabytes(s))
		f.add("rows", float64(s.Rows))
		f.add("documents", float64(documents))
	})
}

func BenchmarkQoSQuery(b *testing.B) {
	ask := func(days int, filter string, flags ...string) bench.Sample {
		data := made(b, fmt.Sprint("qos", days, ".data"), fmt.Sprintf("backfill --dir %s --data %% --replay %s", qosNest, qosTape(b, days)))
		return run(b, append([]string{"sql", "--dir", qosNest, "--data", data, "FROM indexer_days" + filter}, flags...)...)
	}
	const oneDay = " WHERE day = '2026-01-01'"
	ask(1, oneDay) // the first statement hashes the files
	ask(10, oneDay)
	rounds(b, func(f figures) {
		one := ask(1, oneDay).Wall.Seconds()
		f.add("one-day-s", one)
		f.add("x-one-day-stored", ask(10, oneDay).Wall.Seconds()/one)
		f.add("peak-MB-whole-window", megabytes(ask(10, "", "--max-memory=512MB")))
	})
}
