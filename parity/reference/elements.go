package reference

import (
	"bytes"
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	jsonNumber  = regexp.MustCompile(`^(-?)(0|[1-9]\d*)(?:\.(\d+))?(?:[eE]([+-]?\d+))?$`)
	addressText = regexp.MustCompile(`^0[xX][0-9a-fA-F]{40}$`)
)

// elements gives a document's typed rows, without position and cid, or none if anything does not fit.
func (r *ipfsRowsEntry) elements(document []byte, position []string) ([]Row, bool) {
	objects, ok := documentObjects(document)
	if !ok || (r.MaxRows > 0 && uint64(len(objects)) > r.MaxRows) {
		return nil, false
	}

	wanted := make([]wantedName, len(r.Columns))
	for i, column := range r.Columns {
		wanted[i].name = column.Name
	}
	names := freeNames(slices.Concat(position, []string{"cid", "element"}), wanted)

	rows := make([]Row, len(objects))
	for at, object := range objects {
		rows[at] = Row{"element": new(strconv.Itoa(at))}
		for i, column := range r.Columns {
			value, fits := typedValue(column.Type, object[column.Name])
			if !fits {
				return nil, false
			}
			rows[at][names[i]] = value
		}
	}
	return rows, true
}

func documentObjects(document []byte) ([]map[string]json.RawMessage, bool) {
	var objects []map[string]json.RawMessage
	var err error
	if bytes.HasPrefix(bytes.TrimSpace(document), []byte("[")) {
		err = json.Unmarshal(document, &objects)
	} else {
		objects = append(objects, nil)
		err = json.Unmarshal(document, &objects[0])
	}

	// encoding/json takes null for a map without complaint.
	hasNull := slices.ContainsFunc(objects, func(object map[string]json.RawMessage) bool { return object == nil })
	return objects, err == nil && !hasNull
}

func typedValue(declared string, raw json.RawMessage) (*string, bool) {
	if raw == nil || string(raw) == "null" {
		return nil, true
	}

	written, isString := unquoted(raw)
	switch declared {
	case "string":
		return &written, isString
	case "bool":
		return &written, !isString && (written == "true" || written == "false")
	case "address":
		return new(strings.ToLower(written)), addressText.MatchString(written)
	case "number":
		return &written, jsonNumber.MatchString(written)
	case "u64":
		number, err := strconv.ParseUint(wholeNumber(written), 10, 64)
		return new(strconv.FormatUint(number, 10)), err == nil
	case "i64":
		number, err := strconv.ParseInt(wholeNumber(written), 10, 64)
		return new(strconv.FormatInt(number, 10)), err == nil
	}
	return nil, false
}

// wholeNumber spells out a JSON number, or is empty if that is a fraction or far beyond 64 bits.
// It works on the digits, since an exponent may be too large to compute with.
func wholeNumber(written string) string {
	match := jsonNumber.FindStringSubmatch(written)
	if match == nil {
		return ""
	}

	sign := match[1]
	fraction := match[3]
	digits := match[2] + fraction
	significant := strings.TrimRight(digits, "0")
	if significant == "" {
		return "0"
	}

	exponent, err := strconv.ParseInt(cmp.Or(match[4], "0"), 10, 32)
	zeros := int(exponent) - len(fraction) + len(digits) - len(significant)
	if err != nil || zeros < 0 || zeros > len("18446744073709551615") {
		return ""
	}
	return sign + significant + strings.Repeat("0", zeros)
}
