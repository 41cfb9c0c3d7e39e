package bench

import (
	"fmt"

	"github.com/mynah-indexer/mynah/reports"
)

// minPairs is the fewest samples whose median has an interval of our confidence.
const minPairs = 6

// A ratioTest decides from pairs of runs whether the candidate is slower than the base.
type ratioTest struct {
	name string
	// slowdown is the one to catch, such as 0.05.
	slowdown float64
	// ratios holds the candidate's time divided by the base's, for each pair.
	ratios []float64
}

func (t *ratioTest) estimate() reports.Estimate { return reports.NewEstimate(t.ratios, confidence) }

// verdict tells a candidate that is as slow as the slowdown from one that is no
// slower. The interval must rule one of the two out, and the median must be nearer to the other.
func (t *ratioTest) verdict() reports.Status {
	if len(t.ratios) < minPairs {
		return reports.Unclear
	}

	e := t.estimate()
	halfway := 1 + t.slowdown/2
	switch {
	case e.Low > 1+0.2*t.slowdown && e.Median > halfway:
		return reports.Fail
	case e.High < 1+0.8*t.slowdown && e.Median < halfway:
		return reports.Pass
	default:
		return reports.Unclear
	}
}

func (t *ratioTest) report(r *reports.Report) {
	check := reports.Check{Name: t.name, Status: t.verdict()}
	if len(t.ratios) == 0 {
		check.Summary = "no pair of runs fitted in the time; give it a larger budget, or a shorter tape"
		r.Add(check)
		return
	}

	e := t.estimate()
	check.Summary = fmt.Sprintf("the candidate takes %.3f times the base's (%.3f to %.3f, %d pairs); the slowdown to catch is %.3g%%",
		e.Median, e.Low, e.High, len(t.ratios), 100*t.slowdown)
	if check.Status == reports.Unclear {
		check.Summary += "; it needs a larger budget to tell"
	}

	r.Comparisons = append(r.Comparisons, reports.Comparison{Name: t.name, Ratios: t.ratios, Estimate: e})
	r.Add(check)
}
