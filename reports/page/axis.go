package page

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"gonum.org/v1/plot"

	"github.com/mynah-indexer/mynah/reports"
)

// axis maps values to fractions of a chart's side. Package plot chooses its ticks.
type axis struct {
	low, high float64
	Ticks     []tick
}

type tick struct {
	// At is a fraction of the side.
	At    float64
	Label string
}

func (a axis) fraction(v float64) float64 { return (v - a.low) / (a.high - a.low) }

// drawable leaves out NaN, and values so large that arithmetic on a range of them overflows.
func drawable(v float64) bool { return math.Abs(v) < 1e100 }

// extent returns a range that holds the values and is never empty.
func extent(values []float64) (low, high float64) {
	values = slices.DeleteFunc(slices.Clone(values), func(v float64) bool { return !drawable(v) })
	if len(values) == 0 {
		return 0, 1
	}

	low = slices.Min(values)
	high = slices.Max(values)
	size := max(math.Abs(low), math.Abs(high))
	switch {
	case size < 1e-100:
		return 0, 1
	case high-low < size*1e-10:
		return low - size/20, high + size/20
	default:
		return low, high
	}
}

// roundValues returns a few round values from low to high.
func roundValues(low, high float64) []float64 {
	var values []float64
	for _, t := range (plot.DefaultTicks{}).Ticks(low, high) {
		if !t.IsMinor() {
			values = append(values, t.Value)
		}
	}
	return values
}

func (a *axis) addTick(value float64, label string) {
	a.Ticks = append(a.Ticks, tick{At: a.fraction(value), Label: label})
}

// valueAxis is an axis for quantities.
func valueAxis(values []float64, unit reports.Unit) axis {
	low, high := extent(values)

	scale := 1.0
	suffix := ""
	switch {
	case unit == reports.Bytes && high >= 1e5:
		scale = 1e6
		suffix = " MB"
	case unit == reports.Bytes || unit == reports.Seconds:
		suffix = " " + string(unit)
	case unit == ratio:
		suffix = string(ratio)
	}

	a := axis{low: low, high: high}
	for _, v := range roundValues(low/scale, high/scale) {
		a.addTick(v*scale, numberLabel(v)+suffix)
	}
	return a
}

// numberLabel keeps enough digits to tell any tick from the next, and drops those that only rounding put there.
func numberLabel(v float64) string {
	text := strconv.FormatFloat(v, 'g', 12, 64)
	if strings.Contains(text, "e") {
		return text
	}

	rounded, _ := strconv.ParseFloat(text, 64) // It was just formatted.
	return humanize.Commaf(rounded)
}

// timeUnits lists the units that a time axis can count in, from the longest.
var timeUnits = []struct {
	length time.Duration
	layout string
}{
	{length: 24 * time.Hour, layout: "Jan 2\n2006"},
	{length: time.Hour, layout: "15:04\nJan 2"},
	{length: time.Minute, layout: "15:04\nJan 2"},
	{length: time.Second, layout: "15:04:05\nJan 2"},
}

// timeAxis takes Unix seconds, and labels whole days, hours, minutes or seconds in UTC.
func timeAxis(values []float64) axis {
	const (
		fewestUnits = 4
		latest      = 1e11
	)

	low, high := extent(values)
	if len(values) > 0 && slices.Max(values)-slices.Min(values) < fewestUnits {
		low = slices.Min(values) - fewestUnits
		high = slices.Max(values) + fewestUnits
	}

	for _, unit := range timeUnits {
		seconds := unit.length.Seconds()
		if high-low < fewestUnits*seconds || max(-low, high) > latest {
			continue
		}

		a := axis{low: low, high: high}
		for _, count := range roundValues(math.Ceil(low/seconds), math.Floor(high/seconds)) {
			at := math.Round(count) * seconds
			a.addTick(at, time.Unix(int64(at), 0).UTC().Format(unit.layout))
		}
		return a
	}

	// These values are no times after all.
	return valueAxis(values, reports.Count)
}
