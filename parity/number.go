package parity

import (
	"cmp"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	// plainNumber captures a sign, the whole part, the fraction and an exponent.
	plainNumber = regexp.MustCompile(`^([-+]?)(\d*)(?:\.(\d*))?(?:[eE]([-+]?\d{1,3}))?$`)
	// These match 1,234,567.8 and 1.234.567,8, and then 1,234, which could be either.
	groupedByCommas = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$`)
	groupedByPoints = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}((\.\d{3}){2,}(,\d*)?|\.\d{3},\d*)$`)
	ambiguousComma  = regexp.MustCompile(`^[-+]?[1-9]\d{0,2},\d{3}$`)

	// typography removes the marks that can only group digits, and mends a typeset minus.
	typography = strings.NewReplacer("_", "", "'", "", "’", "", " ", "", "\u00a0", "", "\u202f", "", "−", "-")

	timeLayouts = []string{
		time.RFC3339,
		"2006-01-02 15:04:05Z07:00",
		"2006-01-02 15:04:05Z07",
		"2006-01-02 15:04:05 UTC",
		time.DateTime,
		"2006-01-02T15:04:05",
		"2006-01-02 15:04",
		time.DateOnly,
	}
)

// normalizeNumber works on digits alone, so that nothing passes through a float.
// A time counts as its Unix seconds.
func normalizeNumber(text string) (string, error) {
	if text == "0" || (isDigits(text) && text[0] != '0') {
		return text, nil
	}
	if lower := strings.ToLower(text); lower != "0x" && isHex(lower) {
		n, _ := new(big.Int).SetString(lower[2:], 16) // It has only hex digits.
		return n.String(), nil
	}

	ungrouped, ok := ungroup(typography.Replace(text))
	if !ok {
		return "", fmt.Errorf("in %q the comma could mark thousands or decimals; save numbers with a point and without grouping", text)
	}
	if parts := plainNumber.FindStringSubmatch(ungrouped); parts != nil && parts[2]+parts[3] != "" {
		sign, whole, fraction := parts[1], parts[2], parts[3]
		exponent, _ := strconv.Atoi(parts[4]) // A missing one is zero.
		return spellDecimal(sign == "-", whole+fraction, len(whole)+exponent), nil
	}

	for _, layout := range timeLayouts {
		if at, err := time.Parse(layout, text); err == nil {
			return normalizeNumber(fmt.Sprintf("%d.%09d", at.Unix(), at.Nanosecond()))
		}
	}
	return text, nil
}

// ungroup removes the commas or points that group thousands, and makes a decimal
// comma a point. It returns false if a comma could be either.
func ungroup(number string) (string, bool) {
	switch {
	case !strings.ContainsAny(number, ",.") || plainNumber.MatchString(number):
		return number, true
	case ambiguousComma.MatchString(number):
		return "", false
	case groupedByCommas.MatchString(number):
		return strings.ReplaceAll(number, ",", ""), true
	case groupedByPoints.MatchString(number) || !strings.Contains(number, "."):
		number = strings.ReplaceAll(number, ".", "")
		return strings.Replace(number, ",", ".", 1), true
	}
	return number, true
}

// spellDecimal writes digits with a point after the given number of them, which
// may lie outside them, and with no needless zero or sign.
func spellDecimal(negative bool, digits string, point int) string {
	if point < 0 {
		digits = strings.Repeat("0", -point) + digits
		point = 0
	}
	digits += strings.Repeat("0", max(0, point-len(digits)))

	number := cmp.Or(strings.TrimLeft(digits[:point], "0"), "0")
	if fraction := strings.TrimRight(digits[point:], "0"); fraction != "" {
		number += "." + fraction
	}
	if negative && number != "0" {
		return "-" + number
	}
	return number
}

// distance is how far apart two numbers are. The relative distance is a share of the larger.
type distance struct {
	absolute float64
	relative float64
}

func (d distance) within(t Tolerance) bool {
	return t != Tolerance{} && (d.relative <= t.Relative || d.absolute <= t.Absolute)
}

// measure returns the distance of two normalized values, if they are different
// numbers. The subtraction is exact; only its result is rounded.
func measure(a, b string) (distance, bool) {
	x := parseRational(a)
	y := parseRational(b)
	if x == nil || y == nil || x.Cmp(y) == 0 {
		return distance{}, false
	}

	gap := new(big.Rat).Sub(x, y)
	gap.Abs(gap)
	larger := x.Abs(x)
	if y.Abs(y).Cmp(larger) > 0 {
		larger = y
	}

	absolute, _ := gap.Float64()
	relative, _ := gap.Quo(gap, larger).Float64()
	return distance{absolute: absolute, relative: relative}, true
}

// parseRational returns nil for what is no number.
func parseRational(text string) *big.Rat {
	if !plainNumber.MatchString(text) {
		return nil
	}
	number, _ := new(big.Rat).SetString(text)
	return number
}
