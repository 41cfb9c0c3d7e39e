package reports

import (
	"math"
	"strconv"

	"github.com/dustin/go-humanize"
)

// Format writes a value for people, to three digits or to a whole number.
// Bytes are decimal: a MB is a million.
func (u Unit) Format(v float64) string {
	if !finite(v) {
		return "n/a"
	}

	// The bounds are where rounding would show 1,000 of the smaller unit.
	size := math.Abs(v)
	switch {
	case u == Bytes && size >= 999.5e3:
		return number(v/1e6) + " MB"
	case u == Bytes && size >= 999.5:
		return number(v/1e3) + " kB"
	case u == Seconds && size > 0 && size < 999.5e-6:
		return number(v*1e6) + " µs"
	case u == Seconds && size > 0 && size < 999.5e-3:
		return number(v*1e3) + " ms"
	case u == Count || u == "":
		return number(v)
	}
	return number(v) + " " + string(u)
}

func number(v float64) string {
	if size := math.Abs(v); size >= 100 && size < 1e15 {
		return humanize.Comma(int64(math.Round(v)))
	}
	return strconv.FormatFloat(v, 'g', 3, 64)
}

func finite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }
