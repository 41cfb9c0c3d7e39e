package parity

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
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

func isDigits(text string) bool {
	for i := range len(text) {
		if text[i] < '0' || text[i] > '9' {
			return false
		}
	}
	return text != ""
}

// isHex reports whether a text is 0x and any number of hex digits.
func isHex(text string) bool {
	digits, hasPrefix := strings.CutPrefix(text, "0x")
	return hasPrefix && strings.Trim(digits, "0123456789abcdefABCDEF") == ""
}

// normalize returns the one spelling of a value. What cannot be read as the
// column's kind is left as it is, and so differs. What is ambiguous is an error.
func normalize(k kind, text string) (string, error) {
	if text == null || k == kindText {
		return text, nil
	}

	text = strings.TrimSpace(text)
	switch text {
	case "", "NULL", "null", `\N`, "None", "NA", "N/A":
		return null, nil
	}

	switch k {
	case kindHex:
		return normalizeHex(text), nil
	case kindNumber:
		return normalizeNumber(text)
	case kindBool:
		return normalizeBool(text), nil
	case kindTime:
		return normalizeTime(text)
	default:
		return normalizeJSON(text), nil
	}
}

func normalizeHex(text string) string {
	if mayHaveCapitals(text) {
		text = strings.ToLower(text)
	}
	if strings.HasPrefix(text, "0x") {
		return text
	}
	return "0x" + strings.TrimPrefix(text, `\x`)
}

// mayHaveCapitals is a quick test: digits and small letters all have the bit 0x20,
// which capitals lack. Unlike ToLower it has no branch that random hex would make unpredictable.
func mayHaveCapitals(text string) bool {
	common := byte(0x20)
	for i := range len(text) {
		common &= text[i]
	}
	return common == 0
}

func normalizeBool(text string) string {
	value, err := strconv.ParseBool(text)
	if err != nil {
		return text
	}
	return strconv.FormatBool(value)
}

var dayAndMonthFirst = regexp.MustCompile(`^\d{1,2}[/.-]\d{1,2}[/.-]\d{2,4}\b`)

// normalizeTime returns Unix seconds.
func normalizeTime(text string) (string, error) {
	seconds, err := normalizeNumber(text)
	if err == nil && plainNumber.MatchString(seconds) {
		return seconds, nil
	}
	if dayAndMonthFirst.MatchString(text) {
		return "", fmt.Errorf("the date %q could put the day or the month first; save dates as YYYY-MM-DD", text)
	}
	return text, nil
}

// normalizeJSON makes spacing, key order, hex case and the quoting of numbers no difference.
func normalizeJSON(text string) string {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var value any
	if decoder.Decode(&value) != nil {
		return text
	}

	normal, _ := json.Marshal(normalizeJSONValue(value)) // It came from JSON.
	return string(normal)
}

func normalizeJSONValue(value any) any {
	switch v := value.(type) {
	case json.Number:
		number, _ := normalizeNumber(string(v)) // JSON's numbers are never ambiguous.
		return number
	case string:
		if isHex(v) {
			return strings.ToLower(v)
		}
	case []any:
		for i := range v {
			v[i] = normalizeJSONValue(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = normalizeJSONValue(v[key])
		}
	}
	return value
}

// spellBytes spells a binary value as hex, unless it is text that was stored as bytes.
func spellBytes(data []byte, k kind) string {
	text := string(data)
	isText := utf8.Valid(data)
	switch k {
	case kindHex:
		isText = isHex(text)
	case kindNumber:
		isText = isDigits(text)
	}

	if isText {
		return text
	}
	return "0x" + hex.EncodeToString(data)
}
