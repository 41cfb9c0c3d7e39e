package parity

import (
	"encoding/json"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// null stands for NULL. It is not valid UTF-8, so no value can equal it.
const null = "\xffNULL"

// kind says which spellings of a column's values mean the same.
type kind int

const (
	kindText kind = iota
	kindHex
	kindNumber
	kindBool
	kindTime
	kindJSON
)

func only(text, alphabet string) bool { return text != "" && strings.Trim(text, alphabet) == "" }

func isDigits(text string) bool {
	for i := range len(text) {
		if text[i]-'0' > 9 {
			return false
		}
	}
	return text != ""
}

const hexDigits = "0123456789abcdefABCDEF"

func isHex(text string) bool {
	return text == "0x" || strings.HasPrefix(text, "0x") && only(text[2:], hexDigits)
}

// normalize returns the one spelling of a value. What cannot be read as the
// column's kind is left as it is, and so differs.
func normalize(k kind, text string) (string, error) {
	if text == null || k == kindText {
		return text, nil
	}
	switch text = strings.TrimSpace(text); text {
	case "", "NULL", "null", `\N`, "None", "NA", "N/A":
		return null, nil
	}
	switch k {
	case kindHex:
		if text = strings.ToLower(text); strings.HasPrefix(text, "0x") {
			return text, nil
		}
		return "0x" + strings.TrimPrefix(text, `\x`), nil
	case kindNumber:
		return normalizeNumber(text)
	case kindBool:
		if value, err := strconv.ParseBool(text); err == nil {
			return strconv.FormatBool(value), nil
		}
	case kindTime:
		if seconds, err := normalizeNumber(text); err == nil && plainNumber.MatchString(seconds) {
			return seconds, nil
		} else if slashDate.MatchString(text) {
			return "", fmt.Errorf("the date %q could put the day or the month first; save dates as YYYY-MM-DD", text)
		}
	case kindJSON:
		return normalizeJSON(text), nil
	case kindText:
	}
	return text, nil
}

var (
	plainNumber = regexp.MustCompile(`^([-+]?)(\d*)(?:\.(\d*))?(?:[eE]([-+]?\d{1,3}))?$`)
	commaGroups = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$`)
	pointGroups = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}((\.\d{3}){2,}(,\d*)?|\.\d{3},\d*)$`)
	ambiguous   = regexp.MustCompile(`^[-+]?[1-9]\d{0,2},\d{3}$`)
	slashDate   = regexp.MustCompile(`^\d{1,2}[/.-]\d{1,2}[/.-]\d{2,4}\b`)
	separators  = strings.NewReplacer("_", "", "'", "", "’", "", " ", "", "\u00a0", "", "\u202f", "", "−", "-")
	timeLayouts = []string{time.RFC3339, "2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05Z07", "2006-01-02 15:04:05 UTC", time.DateTime, "2006-01-02T15:04:05", "2006-01-02 15:04", time.DateOnly}
)

// normalizeNumber works on digits alone, so that nothing passes through a float.
// A time counts as its Unix seconds.
func normalizeNumber(text string) (string, error) {
	if isDigits(text) && text[0] != '0' || text == "0" {
		return text, nil
	}
	if digits, isHex := strings.CutPrefix(strings.ToLower(text), "0x"); isHex && only(digits, hexDigits) {
		n, _ := new(big.Int).SetString(digits, 16)
		return n.String(), nil
	}
	bare := separators.Replace(text)
	switch {
	case !strings.ContainsAny(bare, ",.") || plainNumber.MatchString(bare):
	case ambiguous.MatchString(bare):
		return "", fmt.Errorf("in %q the comma could mark thousands or decimals; save numbers with a point and without grouping", text)
	case commaGroups.MatchString(bare):
		bare = strings.ReplaceAll(bare, ",", "")
	case pointGroups.MatchString(bare) || !strings.Contains(bare, "."):
		bare = strings.Replace(strings.ReplaceAll(bare, ".", ""), ",", ".", 1)
	}
	if m := plainNumber.FindStringSubmatch(bare); m != nil && m[2]+m[3] != "" {
		exponent, _ := strconv.Atoi(m[4]) // absent is zero
		return spellDecimal(m[1] == "-", m[2]+m[3], len(m[2])+exponent), nil
	}
	for _, layout := range timeLayouts {
		if at, err := time.Parse(layout, text); err == nil {
			return normalizeNumber(fmt.Sprintf("%d.%09d", at.Unix(), at.Nanosecond()))
		}
	}
	return text, nil
}

func spellDecimal(negative bool, digits string, point int) string {
	digits = strings.Repeat("0", max(0, -point)) + digits + strings.Repeat("0", max(0, point-len(digits)))
	whole, fraction := strings.TrimLeft(digits[:max(0, point)], "0"), strings.TrimRight(digits[max(0, point):], "0")
	if whole == "" {
		whole = "0"
	}
	if fraction != "" {
		whole += "." + fraction
	}
	if negative && whole != "0" {
		return "-" + whole
	}
	return whole
}

// normalizeJSON makes spacing, key order, hex case and the quoting of numbers no difference.
func normalizeJSON(text string) string {
	var value any
	decoder := json.NewDecoder(strings.NewReader(text))
	if decoder.UseNumber(); decoder.Decode(&value) != nil {
		return text
	}
	var plain func(any) any
	plain = func(value any) any {
		switch v := value.(type) {
		case json.Number:
			number, _ := normalizeNumber(string(v)) // JSON's numbers are never ambiguous
			return number
		case string:
			if isHex(v) {
				return strings.ToLower(v)
			}
		case []any:
			for i := range v {
				v[i] = plain(v[i])
			}
		case map[string]any:
			for key := range v {
				v[key] = plain(v[key])
			}
		}
		return value
	}
	normal, _ := json.Marshal(plain(value)) // it came from JSON
	return string(normal)
}

// Tolerance is how far two numbers may be apart. Either bound is enough.
type Tolerance struct {
	Relative float64 `toml:"relative"`
	Absolute float64 `toml:"absolute"`
}

// distance returns how far apart two normalized numbers are, as a share of the
// larger. The subtraction is exact; only its result is rounded.
func distance(a, b string, tolerance Tolerance) (relative float64, within, ok bool) {
	if !plainNumber.MatchString(a) || !plainNumber.MatchString(b) {
		return 0, false, false
	}
	x, okX := new(big.Rat).SetString(a)
	y, okY := new(big.Rat).SetString(b)
	if !okX || !okY || x.Cmp(y) == 0 {
		return 0, false, false
	}
	gap := new(big.Rat).Sub(x, y)
	if gap.Abs(gap); x.Abs(x).Cmp(y.Abs(y)) < 0 {
		x = y
	}
	absolute, _ := gap.Float64()
	relative, _ = gap.Quo(gap, x).Float64()
	return relative, tolerance != Tolerance{} && (relative <= tolerance.Relative || absolute <= tolerance.Absolute), true
}
