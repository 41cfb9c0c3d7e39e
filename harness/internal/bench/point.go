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

// PointReads times the server's answers for seeded blocks of a dataset's largest table, with no socket between. It returns the median.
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
	table := snap.Schemas[len(snap.Schemas)-1].Name
	if snap.Sealed != nil {
		counts := snap.Sealed.Summary().Tables
		for _, other := range snap.Schemas {
			if counts[other.Name] > counts[table] {
				table = other.Name
			}
		}
	}
	var seconds []float64
	for random := rand.New(rand.NewPCG(1, 1)); len(seconds) < reads; {
		answer := httptest.NewRecorder()
		request := httptest.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("http://localhost/tables/%s/%d", table, snap.From+random.Uint64N(snap.Next-snap.From)), nil)
		started := time.Now()
		server.ServeHTTP(answer, request)
		if seconds = append(seconds, time.Since(started).Seconds()); answer.Code != http.StatusOK {
			return 0, fmt.Errorf("a point read failed: %s", answer.Body)
		}
	}
	r.Benchmarks = append(r.Benchmarks, reports.Benchmark{Name: "point reads", Metrics: []reports.Metric{reports.NewMetric("wall", reports.Seconds, seconds)}})
	return time.Duration(reports.NewEstimate(seconds, confidence).Median * float64(time.Second)), nil
}
