package figures

import (
	"maps"
	"slices"
	"strings"
)

const (
	minCredibleQueries  = 100
	minCredibleIndexers = 3
	lateSeconds         = 300
)

var blockSeconds = map[string]float64{"mainnet": 12, "gnosis": 5, "bsc": 3, "base": 2, "arbitrum-one": 0.25}

type deploymentDays map[daily]*deploymentDay

type deploymentDay struct {
	chain     string
	queries   int64
	byIndexer map[string]*allocation
}

// allocation is one indexer's day on one deployment.
type allocation struct {
	queries              int64
	successes            int64
	weightedLatency      float64
	weightedBlocksBehind float64
}

// freshness is one indexer's day on the deployments that can be measured.
type freshness struct {
	measuredQueries, lateQueries int64
	weightedLag                  float64
}

func (days deploymentDays) addBucket(day string, elements []element) {
	for _, e := range elements {
		d := entry(days, daily{day, e.Deployment})
		if d.byIndexer == nil {
			d.chain = e.Chain
			d.byIndexer = map[string]*allocation{}
		}
		d.queries += e.Queries

		a := entry(d.byIndexer, strings.ToLower(e.Indexer))
		a.queries += e.Queries
		a.successes += e.Successes
		a.weightedLatency += e.IndexerLatency * float64(e.Queries)
		a.weightedBlocksBehind += e.BlocksBehind * float64(e.Queries)
	}
}

func (days deploymentDays) servedShares() []map[string]any {
	var rows []map[string]any
	for _, key := range sortedKeys(days) {
		d := days[key]
		for _, indexer := range slices.Sorted(maps.Keys(d.byIndexer)) {
			attempts := d.byIndexer[indexer].queries
			rows = append(rows, map[string]any{
				"day":          key.day,
				"deployment":   key.name,
				"indexer":      indexer,
				"attempts":     attempts,
				"served_share": ratio(attempts, d.queries),
			})
		}
	}
	return rows
}

// freshness is keyed by day and indexer.
func (days deploymentDays) freshness() map[daily]*freshness {
	byIndexer := map[daily]*freshness{}
	// A fixed order keeps the last digits of the sums the same from run to run.
	for _, key := range sortedKeys(days) {
		d := days[key]
		baseline, measured := d.lowestCredibleLag()
		for indexer, a := range d.byIndexer {
			if !measured || a.queries == 0 {
				continue
			}
			relativeLag := max(0, d.lag(a)-baseline)
			f := entry(byIndexer, daily{key.day, indexer})
			f.measuredQueries += a.queries
			f.weightedLag += relativeLag * float64(a.queries)
			if relativeLag > lateSeconds {
				f.lateQueries += a.queries
			}
		}
	}
	return byIndexer
}

func (d *deploymentDay) lowestCredibleLag() (seconds float64, measured bool) {
	var lags []float64
	for _, a := range d.byIndexer {
		if a.queries >= minCredibleQueries {
			lags = append(lags, d.lag(a))
		}
	}
	if _, known := blockSeconds[d.chain]; !known || len(lags) < minCredibleIndexers {
		return 0, false
	}
	return slices.Min(lags), true
}

func (d *deploymentDay) lag(a *allocation) (seconds float64) {
	return a.weightedBlocksBehind / float64(a.queries) * blockSeconds[d.chain]
}
