package reference

import (
	"encoding/json"
	"math/big"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/ethereum/go-ethereum/accounts/abi"
	"github.com/ethereum/go-ethereum/common"
)

// valueGroup is values that are encoded together: a log's data, its topics, or a call's arguments or result.
type valueGroup struct {
	types     []*valueType
	columns   []string
	arguments abi.Arguments
}

func (g *valueGroup) add(t *valueType, column string) error {
	argument, err := gethArgument(t)
	g.types = append(g.types, t)
	g.columns = append(g.columns, column)
	g.arguments = append(g.arguments, argument)
	return err
}

// bytesColumns lists the columns that hold bytes, spelled in hex.
func (g *valueGroup) bytesColumns() []string {
	var columns []string
	for i, t := range g.types {
		if t.holdsBytes() {
			columns = append(columns, g.columns[i])
		}
	}
	return columns
}

// decoded is the columns of one event or call.
type decoded struct {
	row          Row
	invalidUTF8  bool
	dirtyAddress bool
}

// read adds a group's columns, and reports whether the data decodes.
func (d *decoded) read(group *valueGroup, data []byte) bool {
	if !layoutFits(group.types, data) {
		return false
	}
	values, err := group.arguments.UnpackValues(data)
	if err != nil {
		return false
	}

	for i, value := range values {
		rendered, ok := d.render(group.types[i], value)
		if !ok {
			return false
		}
		d.row[group.columns[i]] = &rendered
	}
	return true
}

// render gives a value's text, and whether the value is within its type.
func (d *decoded) render(t *valueType, value any) (string, bool) {
	switch v := value.(type) {
	case bool:
		return strconv.FormatBool(v), true

	case *big.Int:
		return decimalText(v, t.decimals), t.holds(v)

	case []byte:
		return hexText(v), true

	case [wordSize]byte:
		if t.kind == kindFixedBytes {
			return hexText(v[:t.size]), allZero(v[t.size:])
		}
		const padding = wordSize - common.AddressLength
		d.dirtyAddress = d.dirtyAddress || !allZero(v[:padding])
		return hexText(v[padding:]), true

	case string:
		d.invalidUTF8 = d.invalidUTF8 || !utf8.ValidString(v)
		// Unlike strings.ToValidUTF8, this replaces each byte and not each run.
		return string([]rune(v)), true
	}
	return d.renderJSON(t, reflect.ValueOf(value))
}

func (d *decoded) renderJSON(t *valueType, value reflect.Value) (string, bool) {
	var parts []string
	for i, member := range membersOf(value) {
		memberType := t.member(i)
		part, ok := d.render(memberType, member)
		if !ok {
			return "", false
		}

		if !memberType.isComposite() && memberType.kind != kindBool {
			part = jsonString(part)
		}
		if t.asObject {
			part = jsonString(t.names[i]) + ":" + part
		}
		parts = append(parts, part)
	}

	if t.asObject {
		return "{" + strings.Join(parts, ",") + "}", true
	}
	return "[" + strings.Join(parts, ",") + "]", true
}

// membersOf lists the fields of a struct, or the elements of an array or a slice.
func membersOf(value reflect.Value) []any {
	var members []any
	if value.Kind() == reflect.Struct {
		for i := range value.NumField() {
			members = append(members, value.Field(i).Interface())
		}
		return members
	}

	for i := range value.Len() {
		members = append(members, value.Index(i).Interface())
	}
	return members
}

func jsonString(value string) string {
	quoted, _ := json.Marshal(value) // A string cannot fail.
	return string(quoted)
}

// unquoted gives a JSON string's content, or any other value as written.
func unquoted(raw json.RawMessage) (content string, isString bool) {
	if len(raw) > 0 && raw[0] == '"' && json.Unmarshal(raw, &content) == nil {
		return content, true
	}
	return string(raw), false
}

func (t *valueType) holds(number *big.Int) bool {
	if !t.signed {
		return number.Sign() >= 0 && number.BitLen() <= t.size
	}
	if number.Sign() < 0 {
		number = new(big.Int).Not(number)
	}
	return number.BitLen() < t.size
}

func decimalText(number *big.Int, decimals int) string {
	if decimals == 0 {
		return number.String()
	}
	scale := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(decimals)), nil)
	return new(big.Rat).SetFrac(number, scale).FloatString(decimals)
}
