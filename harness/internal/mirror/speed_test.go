package mirror_test

import (
	"bytes"
	"os"
	"testing"
	"time"

	"github.com/mynah-indexer/mynah/harness/internal/mirror"
	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
)

// BenchmarkLoad compares a first load with a plain COPY of the same rows into
// the same tables, from text that is ready in memory. x-copy is the ratio of their rates.
func BenchmarkLoad(b *testing.B) {
	events := uint64(250_000)
	if os.Getenv("MYNAH_FULL_SIZE") != "" {
		events = 2_000_000
	}

	db := startDatabase(b)
	chain := sim.New(sim.Config{Seed: 1, Workload: sim.ERC20, Blocks: events / 100, Events: events})
	options := db.options(backfilled(b, chain, chain.Nest(""), chain.Blocks))
	options.Rebuild = true
	Must(mirror.Run(b.Context(), options))(b)

	texts := map[string][]byte{"mynah.token__transfer": nil, "mynah.token__approval": nil}
	for table := range texts {
		var text bytes.Buffer
		Must(db.conn.PgConn().CopyTo(b.Context(), &text, "COPY "+table+" TO STDOUT"))(b)
		texts[table] = text.Bytes()
	}
	const empty = "TRUNCATE mynah.token__transfer, mynah.token__approval; CHECKPOINT"

	var plain, ours time.Duration
	var rows uint64
	for b.Loop() {
		db.exec(empty)
		started := time.Now()
		for table, text := range texts {
			Must(db.conn.PgConn().CopyFrom(b.Context(), bytes.NewReader(text), "COPY "+table+" FROM STDIN"))(b)
		}
		plain += time.Since(started)

		db.exec(empty)
		started = time.Now()
		rows += Must(mirror.Run(b.Context(), options))(b).Rows
		ours += time.Since(started)
	}

	b.ReportMetric(plain.Seconds()/ours.Seconds(), "x-copy")
	b.ReportMetric(float64(rows)/ours.Seconds(), "rows/s")
}
