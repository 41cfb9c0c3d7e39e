package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/mynah-indexer/mynah/indexer/api"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
	"github.com/mynah-indexer/mynah/reports"
)

// PointReads times the server's answers for seeded blocks of a dataset's largest
// table, with no socket in between. It adds the times to a report and returns their median.
func PointReads(ctx context.Context, r *reports.Report, source *snapshot.Source) (time.Duration, error) {
	const reads = 200

	server, err := api.New(source, api.Options{SlotWait: time.Second, Monitor: api.NewMonitor()})
	if err != nil {
		return 0, err
	}
	defer server.Close()

	snap, err := source.Take(ctx)
	if err != nil {
		return 0, err
	}
	snap.Release()
	table := largestTable(snap)

	random := rand.New(rand.NewPCG(1, 1))
	var seconds []float64
	for range reads {
		block := snap.From + random.Uint64N(snap.Next-snap.From)
		request := httptest.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("http://localhost/tables/%s/%d", table, block), nil)
		answer := httptest.NewRecorder()

		started := time.Now()
		server.ServeHTTP(answer, request)
		seconds = append(seconds, time.Since(started).Seconds())

		if answer.Code != http.StatusOK {
			return 0, fmt.Errorf("a point read failed: %s", answer.Body)
		}
	}

	wall := reports.NewMetric("wall", reports.Seconds, seconds)
	r.Benchmarks = append(r.Benchmarks, reports.Benchmark{Name: "point reads", Metrics: []reports.Metric{wall}})
	return time.Duration(wall.Median * float64(time.Second)), nil
}

// largestTable returns the table with the most sealed rows, or the last table if none are sealed.
func largestTable(snap *snapshot.Snapshot) string {
	largest := snap.Schemas[len(snap.Schemas)-1].Name
	if snap.Sealed == nil {
		return largest
	}

	counts := snap.Sealed.Summary().Tables
	for _, table := range snap.Schemas {
		if counts[table.Name] > counts[largest] {
			largest = table.Name
		}
	}
	return largest
}
