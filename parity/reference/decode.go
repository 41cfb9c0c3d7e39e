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

// valueGroup is values that are encoded together: a log's data, its topics, or a call's arguments.
type valueGroup struct {
	types     []*valueType
	columns   []string
	arguments abi.Arguments
}

// decoded is the columns of one event or call.
type decoded struct {
	row         Row
	invalidUTF8 bool
}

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
	case common.Address:
		return hexText(v[:]), true
	case bool:
		return strconv.FormatBool(v), true
	case *big.Int:
		return decimalText(v, t.decimals), t.holds(v)
	case []byte:
		return hexText(v), true
	case [wordSize]byte:
		return hexText(v[:t.size]), allZero(v[t.size:])
	case string:
		if utf8.ValidString(v) {
			return v, true
		}
		d.invalidUTF8 = true
		// Unlike strings.ToValidUTF8, this replaces each byte and not each run.
		return string([]rune(v)), true
	}
	return d.renderJSON(t, reflect.ValueOf(value))
}

func (d *decoded) renderJSON(t *valueType, value reflect.Value) (string, bool) {
	count, member := value.Len, value.Index
	if t.kind == kindTuple {
		count, member = value.NumField, value.Field
	}
	parts := make([]string, count())
	for i := range parts {
		memberType := t.member(i)
		part, ok := d.render(memberType, member(i).Interface())
		if !ok {
			return "", false
		}
		if !memberType.isComposite() && memberType.kind != kindBool {
			part = jsonString(part)
		}
		if t.keys != nil {
			part = jsonString(t.keys[i]) + ":" + part
		}
		parts[i] = part
	}
	if t.keys != nil {
		return "{" + strings.Join(parts, ",") + "}", true
	}
	return "[" + strings.Join(parts, ",") + "]", true
}

func jsonString(value string) string {
	quoted, _ := json.Marshal(value)
	return string(quoted)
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
	return new(big.Rat).SetFrac(number, powerOfTen(decimals)).FloatString(decimals)
}

func powerOfTen(exponent int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(exponent)), nil)
}
