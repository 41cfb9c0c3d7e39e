package figures

import (
	"maps"
	"slices"
)

type gatewayDays map[string]*gatewayDay

type gatewayDay struct {
	queries, buckets                           int64
	fees, weightedSuccessRate, weightedLatency float64
}

func (days gatewayDays) addBucket(day string, elements []element) {
	// A bucket without data is a gap, never a zero.
	if len(elements) == 0 {
		return
	}
	d := entry(days, day)
	d.buckets++
	for _, e := range elements {
		d.queries += e.Queries
		d.fees += e.Fees
		d.weightedSuccessRate += e.GatewaySuccessRate * float64(e.Queries)
		d.weightedLatency += e.GatewayLatency * float64(e.Queries)
	}
}

func (days gatewayDays) rows() []map[string]any {
	var rows []map[string]any
	for _, day := range slices.Sorted(maps.Keys(days)) {
		d := days[day]
		rows = append(rows, map[string]any{
			"day":          day,
			"queries":      d.queries,
			"fees":         d.fees,
			"success_rate": ratio(d.weightedSuccessRate, d.queries),
			"latency_ms":   ratio(d.weightedLatency, d.queries),
			"buckets":      d.buckets,
		})
	}
	return rows
}
