package figures

import "strings"

// minJudgedQueries is the fewest queries with which a bucket can be bad.
const minJudgedQueries = 50

type indexerDays map[daily]*indexerDay

type indexerDay struct {
	outcomes
	fees, weightedLatency float64
	buckets, badBuckets   int64
	worstStart            int64
	worstRate             float64
}

type outcomes struct{ queries, successes int64 }

func (days indexerDays) addBucket(day string, start int64, elements []element) {
	// A bucket is judged over all of an indexer's allocations together.
	inBucket := map[daily]*outcomes{}
	for _, e := range elements {
		key := daily{day, strings.ToLower(e.Indexer)}
		d, bucket := entry(days, key), entry(inBucket, key)
		d.fees += e.Fees
		d.weightedLatency += e.IndexerLatency * float64(e.Queries)
		bucket.queries += e.Queries
		bucket.successes += e.Successes
	}
	for key, bucket := range inBucket {
		days[key].addOutcomes(start, *bucket)
	}
}

func (d *indexerDay) addOutcomes(start int64, bucket outcomes) {
	d.buckets++
	d.queries += bucket.queries
	d.successes += bucket.successes
	if bucket.queries < minJudgedQueries || bucket.successes*10 >= bucket.queries*9 {
		return
	}
	rate := float64(bucket.successes) / float64(bucket.queries)
	// Buckets may be posted out of order, so a tie compares their times.
	if d.badBuckets == 0 || rate < d.worstRate || (rate == d.worstRate && start < d.worstStart) {
		d.worstStart, d.worstRate = start, rate
	}
	d.badBuckets++
}

func (days indexerDays) rows(byIndexer map[daily]*freshness) []map[string]any {
	var rows []map[string]any
	for _, key := range sortedKeys(days) {
		d, fresh := days[key], entry(byIndexer, key)
		var worstBucket, worstRate any
		if d.badBuckets > 0 {
			worstBucket, worstRate = d.worstStart, d.worstRate
		}
		rows = append(rows, map[string]any{
			"day":                  key.day,
			"indexer":              key.name,
			"queries":              d.queries,
			"successes":            d.successes,
			"fees":                 d.fees,
			"success_rate":         ratio(d.successes, d.queries),
			"latency_ms":           ratio(d.weightedLatency, d.queries),
			"buckets":              d.buckets,
			"bad_buckets":          d.badBuckets,
			"worst_bucket":         worstBucket,
			"worst_success_rate":   worstRate,
			"seconds_behind":       ratio(fresh.weightedLag, fresh.measuredQueries),
			"measured_share":       ratio(fresh.measuredQueries, d.queries),
			"over_5_minutes_share": ratio(fresh.lateQueries, fresh.measuredQueries),
		})
	}
	return rows
}
