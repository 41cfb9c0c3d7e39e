package figures

import (
	"maps"
	"math"
	"slices"
	"time"
)

const (
	windowDays   = 30
	halfLifeDays = 10

	wilsonZ           = 1.96
	healthyBound      = 0.9  // A deployment whose best bound is lower is itself at fault.
	latencyMedians    = 2.5  // The latency, in medians, at which that part falls to 1/e.
	freshnessSeconds  = 1800 // The lag at which that part falls to 1/e.
	halfCoverageCount = 3    // The deployments that earn half of the coverage that can be earned.
)

// record is one indexer's recent work on one deployment. Each field is a sum
// over queries, in which older days count for less.
type record struct {
	queries      float64
	successes    float64
	latency      float64
	blocksBehind float64
}

// recentDeployment is a deployment over the days that a grade covers.
type recentDeployment struct {
	chain     string
	byIndexer map[string]*record
}

// mark is how well one indexer served one deployment. Each part is from 0 to 1.
type mark struct {
	deployment  string
	queries     float64
	reliability float64
	latency     float64
	freshness   float64
}

// grades returns the rows of indexer_grades and grade_losses, for the window that ends with lastDay.
func (days deploymentDays) grades(lastDay time.Time) (grades, losses []map[string]any) {
	recent := days.recent(lastDay)
	marks := map[string][]mark{}
	for _, name := range slices.Sorted(maps.Keys(recent)) {
		for indexer, m := range recent[name].marks(name) {
			marks[indexer] = append(marks[indexer], m)
		}
	}

	for _, indexer := range slices.Sorted(maps.Keys(marks)) {
		grades = append(grades, gradeRow(indexer, marks[indexer]))
		losses = append(losses, lossRows(indexer, marks[indexer])...)
	}
	return grades, losses
}

// recent adds up the window's days for each deployment. An indexer with no queries gets no record.
func (days deploymentDays) recent(lastDay time.Time) map[string]*recentDeployment {
	weights := map[string]float64{}
	for age := range windowDays {
		day := lastDay.AddDate(0, 0, -age).Format(time.DateOnly)
		weights[day] = math.Exp2(-float64(age) / halfLifeDays)
	}

	recent := map[string]*recentDeployment{}
	for _, key := range sortedKeys(days) {
		weight, inWindow := weights[key.day]
		if !inWindow || days[key].queries == 0 {
			continue
		}
		if recent[key.name] == nil {
			recent[key.name] = &recentDeployment{chain: days[key].chain, byIndexer: map[string]*record{}}
		}

		for indexer, a := range days[key].byIndexer {
			if a.queries == 0 {
				continue
			}
			r := entry(recent[key.name].byIndexer, indexer)
			r.queries += weight * float64(a.queries)
			r.successes += weight * float64(a.successes)
			r.latency += weight * a.weightedLatency
			r.blocksBehind += weight * a.weightedBlocksBehind
		}
	}
	return recent
}

// marks judges each of the deployment's indexers against the others.
func (d *recentDeployment) marks(name string) map[string]mark {
	// A chain with no known block time gives every indexer a lag of 0, and so a freshness of 1.
	lag := func(r *record) float64 { return r.blocksBehind / r.queries * blockSeconds[d.chain] }

	var latencies, credibleBounds, credibleLags []float64
	for _, r := range d.byIndexer {
		latencies = append(latencies, r.latency/r.queries)
		if r.queries >= minCredibleQueries {
			credibleBounds = append(credibleBounds, r.wilsonBound())
			credibleLags = append(credibleLags, lag(r))
		}
	}

	tau := latencyMedians * median(latencies)
	attainable := 1.0
	leastLag := 0.0
	if len(credibleBounds) >= minCredibleIndexers {
		leastLag = slices.Min(credibleLags)
		if best := slices.Max(credibleBounds); best > 0 && best < healthyBound {
			attainable = best
		}
	}

	marks := map[string]mark{}
	for indexer, r := range d.byIndexer {
		m := mark{
			deployment:  name,
			queries:     r.queries,
			reliability: min(1, r.wilsonBound()/attainable),
			latency:     1,
			freshness:   math.Exp(-max(0, lag(r)-leastLag) / freshnessSeconds),
		}
		if r.latency > 0 {
			m.latency = math.Exp(-r.latency / r.queries / tau)
		}
		marks[indexer] = m
	}
	return marks
}

// wilsonBound is the lower end of the Wilson score interval of the success rate.
func (r *record) wilsonBound() float64 {
	if r.successes == 0 {
		return 0 // The formula would leave a rounding error here.
	}
	const zSquared = wilsonZ * wilsonZ
	successes := min(r.successes, r.queries)
	failures := r.queries - successes
	margin := wilsonZ * math.Sqrt(successes*failures/r.queries+zSquared/4)
	return (successes + zSquared/2 - margin) / (r.queries + zSquared)
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func (m mark) quality() float64 {
	return m.reliability * m.latency * math.Sqrt(m.freshness)
}

// weakest names the smallest of the three factors of quality. A tie goes to the earlier one.
func (m mark) weakest() string {
	factors := []float64{m.reliability, m.latency, math.Sqrt(m.freshness)}
	names := []string{"reliability", "latency", "freshness"}
	return names[slices.Index(factors, slices.Min(factors))]
}

func coverage(marks []mark) float64 {
	credible := 0.0
	for _, m := range marks {
		if m.queries >= minCredibleQueries {
			credible++
		}
	}
	return 0.5 + 0.5*credible/(credible+halfCoverageCount)
}

func totalQueries(marks []mark) (total float64) {
	for _, m := range marks {
		total += m.queries
	}
	return total
}

func letter(score float64) string {
	switch {
	case score >= 75:
		return "A"
	case score >= 60:
		return "B"
	case score >= 45:
		return "C"
	case score >= 30:
		return "D"
	}
	return "F"
}

func gradeRow(indexer string, marks []mark) map[string]any {
	total := totalQueries(marks)
	var quality, reliability, latency, freshness float64
	for _, m := range marks {
		share := m.queries / total
		quality += share * m.quality()
		reliability += share * m.reliability
		latency += share * m.latency
		freshness += share * m.freshness
	}

	score := 100 * coverage(marks) * quality
	return map[string]any{
		"indexer":     indexer,
		"score":       score,
		"grade":       letter(score),
		"reliability": reliability,
		"latency":     latency,
		"freshness":   freshness,
		"coverage":    coverage(marks),
	}
}

func lossRows(indexer string, marks []mark) []map[string]any {
	pointsPerQuery := 100 * coverage(marks) / totalQueries(marks)
	var rows []map[string]any
	for _, m := range marks {
		rows = append(rows, map[string]any{
			"indexer":     indexer,
			"deployment":  m.deployment,
			"queries":     m.queries,
			"points_lost": pointsPerQuery * m.queries * (1 - m.quality()),
			"weakest":     m.weakest(),
			"reliability": m.reliability,
			"latency":     m.latency,
			"freshness":   m.freshness,
		})
	}
	return rows
}
