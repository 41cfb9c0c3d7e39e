package entity

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/mynah-indexer/mynah/indexer/query/duck"
)

// DuckDB's types of times. All are in UTC here.
const (
	dateType      = "DATE"
	timestampType = "TIMESTAMP"
	zonedType     = "TIMESTAMP WITH TIME ZONE"
)

// Lengths of time, in microseconds.
const (
	second = 1_000_000
	minute = 60 * second
	hour   = 60 * minute
	day    = 24 * hour
	week   = 7 * day
)

var (
	firstTime = time.Date(1, time.January, 1, 0, 0, 0, 0, time.UTC)
	lastTime  = time.Date(9999, time.December, 31, 23, 59, 59, 999_999_000, time.UTC)
	// bucketOrigin is the Monday from which DuckDB counts weeks and the buckets of time_bucket.
	bucketOrigin = time.Date(2000, time.January, 3, 0, 0, 0, 0, time.UTC).UnixMicro()

	timeLayouts = map[string]string{
		dateType:      time.DateOnly,
		timestampType: time.DateTime + ".999999",
		zonedType:     time.DateTime + ".999999-07",
	}
)

func (k kind) isTime() bool { return k.id == dateType || k.id == timestampType || k.id == zonedType }

// unit returns the microseconds in one step of a type of time.
func (k kind) unit() int64 {
	if k.id == dateType {
		return day
	}
	return 1
}

func (k kind) microsecondsOf(v *value) int64 { return v.n.Int64() * k.unit() }

func (k kind) timeOf(v *value) time.Time { return time.UnixMicro(k.microsecondsOf(v)).UTC() }

// setMicroseconds sets a value to a time. A date is the day that holds the time.
func (k kind) setMicroseconds(v *value, microseconds int64) {
	v.n.SetInt64(floorTo(microseconds, k.unit(), 0) / k.unit())
}

// floorTo returns the greatest number up to n that is a whole number of steps from the origin.
func floorTo(n, step, origin int64) int64 {
	past := (n - origin) % step
	if past < 0 {
		past += step
	}
	return n - past
}

func betweenTimes(from, to kind) conversion {
	return func(result, v *value) bool {
		to.setMicroseconds(result, from.microsecondsOf(v))
		return true
	}
}

// textToTime reads a constant, and so runs while the entity is compiled.
func textToTime(to kind) conversion {
	layouts := []string{time.DateOnly, time.DateTime, "2006-01-02T15:04:05", "2006-01-02 15:04"}
	if to.id == zonedType {
		layouts = append(layouts, time.RFC3339, time.DateTime+"Z07:00", time.DateTime+"Z07")
	}

	return func(result, v *value) bool {
		for _, layout := range layouts {
			if at, err := time.Parse(layout, string(v.text)); err == nil {
				to.setMicroseconds(result, at.UnixMicro())
				return true
			}
		}
		panic(refusal(fmt.Sprintf("the time %.100q, which is not written as 2024-01-31 or 2024-01-31 23:59:00,", v.text)))
	}
}

// fixedUnits and monthUnits give the lengths of the parts that date_trunc takes.
var (
	fixedUnits = map[string]int64{"second": second, "minute": minute, "hour": hour, "day": day, "week": week}
	monthUnits = map[string]int64{"month": 1, "quarter": 3, "year": 12}
)

// timeParts holds the parts of a time that a function of their name gives, and date_part too.
var timeParts = map[string]func(time.Time) int{
	"year":      time.Time.Year,
	"quarter":   func(t time.Time) int { return (int(t.Month()) + 2) / 3 },
	"month":     func(t time.Time) int { return int(t.Month()) },
	"day":       time.Time.Day,
	"dayofweek": func(t time.Time) int { return int(t.Weekday()) },
	"dow":       func(t time.Time) int { return int(t.Weekday()) },
	"hour":      time.Time.Hour,
	"minute":    time.Time.Minute,
}

// timeFunction compiles a function on times, and reports whether the call is one.
func (in columns) timeFunction(name string, k kind, args []duck.Node) (expr, bool) {
	switch {
	case name == "make_timestamp" && len(args) == 1:
		return unary(k, in.compile(args[0]), func(result, x *value) { result.n.Set(&x.n) }), true

	case name == "to_timestamp":
		seconds := in.compile(withoutCastToDouble(args[0])).exact()
		if !seconds.kind.isNumber() || seconds.kind.scale > 0 {
			refuse("to_timestamp of anything but an integer")
		}
		scale := big.NewInt(second)
		return unary(k, seconds, func(result, x *value) { result.n.Mul(&x.n, scale) }), true

	case name == "date_trunc" || name == "datetrunc":
		unit := in.unitName(args[0])
		return truncated(k, in.time(args[1]), interval{microseconds: fixedUnits[unit], months: monthUnits[unit]}), true

	case name == "time_bucket" && len(args) == 2:
		return truncated(k, in.time(args[1]), intervalOf(args[0])), true

	case (name == "date_part" || name == "datepart") && len(args) == 2:
		return in.timePart(in.unitName(args[0]), k, args[1]), true

	case timeParts[name] != nil:
		return in.timePart(name, k, args[0]), true
	}
	return expr{}, false
}

// withoutCastToDouble returns what DuckDB casts for a function that takes a DOUBLE, so that it can be used exactly.
func withoutCastToDouble(n duck.Node) duck.Node {
	if n.Text("type") == "OPERATOR_CAST" && n.Child("return_type").Text("id") == "DOUBLE" {
		return n.List("children")[0]
	}
	return n
}

func (in columns) time(n duck.Node) expr {
	e := in.compile(n)
	if !e.kind.isTime() {
		refuse("a function of times on a %s", e.kind.id)
	}
	return e
}

func (in columns) unitName(n duck.Node) string {
	e := in.compile(n)
	if !e.isConstant {
		refuse("a part of a time that is not a constant")
	}
	return strings.TrimSuffix(strings.ToLower(string(e.eval().text)), "s")
}

func (in columns) timePart(name string, k kind, arg duck.Node) expr {
	part := timeParts[name]
	if part == nil {
		refuse("the part %q of a time", name)
	}
	at := in.time(arg)
	return unary(k, at, func(result, x *value) { result.n.SetInt64(int64(part(at.kind.timeOf(x)))) })
}

// interval is a length of time. Only one of its fields may be set.
type interval struct{ microseconds, months int64 }

func intervalOf(n duck.Node) interval {
	parts := n.Child("value").Child("value")
	if parts == nil {
		refuse("a width of time_bucket that is not written as INTERVAL 1 HOUR is")
	}
	part := func(name string) int64 {
		number, _ := strconv.ParseInt(fmt.Sprint(parts[name]), 10, 64) // an absent part is zero
		return number
	}
	return interval{microseconds: part("days")*day + part("micros"), months: part("months")}
}

// truncated gives the start of the period that holds a time. Periods of months are counted from the year 2000.
func truncated(k kind, at expr, period interval) expr {
	const originMonth = 2000 * 12

	switch {
	case period.microseconds > 0 && period.months == 0:
		return unary(k, at, func(result, x *value) {
			k.setMicroseconds(result, floorTo(at.kind.microsecondsOf(x), period.microseconds, bucketOrigin))
		})

	case period.months > 0 && period.microseconds == 0:
		return unary(k, at, func(result, x *value) {
			year, month, _ := at.kind.timeOf(x).Date()
			months := floorTo(int64(12*year)+int64(month)-1, period.months, originMonth)
			start := time.Date(0, time.Month(months+1), 1, 0, 0, 0, 0, time.UTC)
			k.setMicroseconds(result, start.UnixMicro())
		})
	}
	panic(refusal("a period that is not a number of seconds, minutes, hours, days, weeks, months, quarters or years"))
}
