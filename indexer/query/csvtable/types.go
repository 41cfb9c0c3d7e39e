package csvtable

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

// The most digits that DuckDB's types always hold.
const (
	bigintDigits  = 18
	decimalDigits = 38
)

var (
	hexText     = regexp.MustCompile(`^0[xX][0-9a-fA-F]{8,}$`)
	booleanText = regexp.MustCompile(`(?i)^(true|false)$`)
	// numberText captures the whole part, the fraction and the exponent.
	numberText = regexp.MustCompile(`^[-+]?(0|[1-9]\d*|\B)(?:\.(\d+))?([eE][-+]?\d{1,2})?$`)

	// These match what people also write for an address, a number or a date.
	looksLikeHex    = regexp.MustCompile(`^'?(0[xX])?[0-9a-fA-F]{40,}$`)
	looksLikeNumber = regexp.MustCompile(`^['(]?[-+−]?\p{Sc}?[-+−]?[\p{Zs}]?\d[\d.,'’_\p{Zs}]*([eE][-+]?\d+)?(\p{Sc}|%|-)?\)?$`)
	looksLikeTime   = regexp.MustCompile(`^(\d{1,4}[-/. ]+(\d{1,2}|\pL{3,9})[-/., ]+\d{1,4}|\pL{3,9}\.? \d{1,2},? \d{4})($|[ T,])`)
	// code is digits with a zero in front, which would be lost in a number.
	code = regexp.MustCompile(`^0\d+$`)

	timeLayouts = []string{time.DateOnly, time.DateTime, "2006-01-02 15:04", "2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05Z07", "2006-01-02 15:04:05 UTC"}
)

// class is a kind of value that is not plain text.
type class struct {
	resembles func(string) bool
	accepts   func(string) bool
	// column gives the type of values that it accepts, and may respell them.
	column func(values []string) Column
	advice string
}

var classes = []class{
	{
		resembles: func(value string) bool { return hexText.MatchString(value) || looksLikeHex.MatchString(value) },
		accepts:   hexText.MatchString,
		column:    func([]string) Column { return Column{Type: "VARCHAR", IsHex: true} },
		advice:    "write an address or a hash as 0x and its hex digits",
	},
	{
		resembles: booleanText.MatchString,
		accepts:   booleanText.MatchString,
		column:    func([]string) Column { return Column{Type: "BOOLEAN"} },
		advice:    "write true or false",
	},
	{
		resembles: looksLikeTime.MatchString,
		accepts:   isTime,
		column:    timeColumn,
		advice:    "write a date as 2024-01-31 and a time as 2024-01-31 23:59:00",
	},
	{
		resembles: func(value string) bool { return isNumber(value) || looksLikeNumber.MatchString(value) },
		accepts:   isNumber,
		column:    numberColumn,
		advice:    "write a number as 1234.5, with no unit and no separator of thousands",
	},
}

// settleType returns the type of a column, and respells its values for DuckDB. If the
// column is ambiguous, it returns the position of a value that does not fit, with advice.
func settleType(values []string) (column Column, misfit int, advice string) {
	present := 0
	hasCode := false
	for i, value := range values {
		if hexText.MatchString(value) {
			values[i] = strings.ToLower(value)
		}
		if value != "" {
			present++
		}
		hasCode = hasCode || code.MatchString(value)
	}

	text := Column{Type: "VARCHAR"}
	if hasCode {
		return text, 0, ""
	}

	// A column is of the class that most of its values resemble.
	for _, c := range classes {
		resembling := 0
		misfit = -1
		for i, value := range values {
			if value != "" && c.resembles(value) {
				resembling++
			}
			if value != "" && misfit < 0 && !c.accepts(value) {
				misfit = i
			}
		}

		switch {
		case 2*resembling <= present:
		case misfit >= 0:
			return Column{}, misfit, c.advice + ", and leave a missing value empty"
		default:
			return c.column(values), 0, ""
		}
	}
	return text, 0, ""
}

func isNumber(value string) bool {
	parts := numberText.FindStringSubmatch(value)
	return parts != nil && parts[1]+parts[2] != ""
}

// numberColumn picks a type that holds the values exactly, if there is one.
func numberColumn(values []string) Column {
	wholeDigits, scale := 0, 0
	hasExponent, hasFraction := false, false
	for _, value := range values {
		if parts := numberText.FindStringSubmatch(value); parts != nil && value != "" {
			wholeDigits = max(wholeDigits, len(parts[1]))
			scale = max(scale, len(parts[2]))
			hasExponent = hasExponent || parts[3] != ""
			hasFraction = hasFraction || parts[1] == "" || strings.Trim(parts[2], "0") != ""
		}
	}

	// Some programs write every number with a point, as in 18.0.
	if scale > 0 && !hasFraction && !hasExponent {
		for i, value := range values {
			values[i], _, _ = strings.Cut(value, ".")
		}
		scale = 0
	}

	switch {
	case hasExponent || scale > 0 && wholeDigits+scale > decimalDigits:
		return Column{Type: "DOUBLE"}
	case scale > 0:
		return Column{Type: fmt.Sprintf("DECIMAL(%d,%d)", decimalDigits, scale)}
	case wholeDigits > bigintDigits:
		return Column{Type: "BIGNUM"}
	}
	return Column{Type: "BIGINT"}
}

func parseTime(value string) (time.Time, bool) {
	// ISO 8601 puts a T between the date and the time.
	if len(value) > len(time.DateOnly) && value[len(time.DateOnly)] == 'T' {
		value = strings.Replace(value, "T", " ", 1)
	}
	for _, layout := range timeLayouts {
		if at, err := time.Parse(layout, value); err == nil {
			return at, true
		}
	}
	return time.Time{}, false
}

func isTime(value string) bool {
	_, isValid := parseTime(value)
	return isValid
}

// timeColumn puts the times in UTC.
func timeColumn(values []string) Column {
	column := Column{Type: "DATE"}
	for i, value := range values {
		if len(value) > len(time.DateOnly) {
			at, _ := parseTime(value)
			values[i] = at.UTC().Format("2006-01-02 15:04:05.999999")
			column.Type = "TIMESTAMP"
		}
	}
	return column
}
