package page

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/mynah-indexer/mynah/reports"
)

// axis maps values to fractions of a chart's side.
type axis struct {
	low, high float64
	Ticks     []tick
}

type tick struct {
	At    float64
	Label string
}

// maxSteps keeps the labels apart on a phone.
const maxSteps = 4

func (a axis) fraction(v float64) float64 { return (v - a.low) / (a.high - a.low) }

// drawable leaves out NaN, and values so large that a range of them overflows.
func drawable(v float64) bool { return math.Abs(v) < 1e300 }

// extent returns a range that holds the values and is never empty.
func extent(values []float64) (low, high float64) {
	values = slices.DeleteFunc(slices.Clone(values), func(v float64) bool { return !drawable(v) })
	if len(values) == 0 {
		return 0, 1
	}
	low, high = slices.Min(values), slices.Max(values)
	switch size := max(math.Abs(low), math.Abs(high)); {
	case size < 1e-300:
		return 0, 1
	case high-low < size*1e-12:
		return low - size/20, high + size/20
	}
	return low, high
}

// roundStep returns the least 1, 2 or 5 times a power of ten that covers the span in maxSteps.
func roundStep(span float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(span/maxSteps)))
	for _, factor := range []float64{1, 2, 5} {
		if power*factor*maxSteps >= span {
			return power * factor
		}
	}
	return power * 10
}

func steppedAxis(low, high, step float64, label func(float64) string) axis {
	a := axis{low: low, high: high}
	first := math.Ceil(low/step - 1e-9)
	for i := range maxSteps + 3 {
		if v := (first + float64(i)) * step; v <= high+step*1e-9 {
			a.Ticks = append(a.Ticks, tick{a.fraction(v), label(v)})
		}
	}
	return a
}

// valueAxis reaches from one round number to another.
func valueAxis(values []float64, unit reports.Unit) axis {
	low, high := extent(values)
	step := roundStep(high - low)
	return steppedAxis(math.Floor(low/step)*step, math.Ceil(high/step)*step, step, labeller(unit, step))
}

// tightAxis ends where the values do.
func tightAxis(values []float64, unit reports.Unit) axis {
	low, high := extent(values)
	step := roundStep(high - low)
	return steppedAxis(low, high, step, labeller(unit, step))
}

// labeller gives as many digits as tell one tick from the next.
func labeller(unit reports.Unit, step float64) func(float64) string {
	scale, suffix := 1.0, ""
	switch {
	case unit == reports.Bytes && step >= 1e4:
		scale, suffix = 1e6, " MB"
	case unit == reports.Bytes || unit == reports.Seconds:
		suffix = " " + string(unit)
	case unit == ratio:
		suffix = string(ratio)
	}
	decimals := max(0, int(math.Ceil(-math.Log10(step/scale)-1e-9)))
	return func(v float64) string {
		if v /= scale; decimals > 6 || math.Abs(v) >= 1e12 {
			return strconv.FormatFloat(v, 'g', 6, 64) + suffix
		}
		whole, fraction, _ := strings.Cut(strconv.FormatFloat(math.Abs(v), 'f', decimals, 64), ".")
		digits, _ := strconv.ParseInt(whole, 10, 64)
		label := strings.TrimSuffix(humanize.Comma(digits)+"."+fraction, ".")
		if v < 0 {
			label = "−" + label
		}
		return label + suffix
	}
}

const (
	minute = 60
	hour   = 60 * minute
	day    = 24 * hour
)

// timeAxis takes Unix seconds, and labels them in UTC.
func timeAxis(values []float64) axis {
	low, high := extent(values)
	if len(values) > 0 && slices.Max(values)-slices.Min(values) < 2 {
		low, high = values[0]-2, values[0]+2
	}
	if max(-low, high) > 1e11 {
		return tightAxis(values, reports.Count)
	}
	step := roundStep((high-low)/day) * day
	steps := []float64{1, 2, 5, 15, 30, minute, 2 * minute, 5 * minute, 15 * minute, 30 * minute, hour, 2 * hour, 3 * hour, 6 * hour, 12 * hour, day}
	if i := slices.IndexFunc(steps, func(s float64) bool { return s*maxSteps >= high-low }); i >= 0 {
		step = steps[i]
	}
	format := "Jan 2\n2006"
	if step < minute {
		format = "15:04:05\nJan 2"
	} else if step < day {
		format = "15:04\nJan 2"
	}
	return steppedAxis(low, high, step, func(v float64) string { return time.Unix(int64(v), 0).UTC().Format(format) })
}
