package reference

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"strings"

	"github.com/ethereum/go-ethereum/accounts/abi"
	"github.com/ethereum/go-ethereum/common"
)

var errMisfit = errors.New("does not fit")

// encoder makes calldata out of arguments written as columns are.
type encoder struct {
	selector  string
	types     []*valueType
	arguments abi.Arguments
}

func newEncoder(signature string) (*encoder, error) {
	name, params, err := parseSignature(signature)
	if err != nil {
		return nil, err
	}
	arguments, err := gethArguments(params.fields)
	return &encoder{signatureHash(name + params.canonical)[:selectorLength], params.fields, arguments}, err
}

func (e *encoder) calldata(args []string) (string, error) {
	if len(args) != len(e.types) {
		return "", fmt.Errorf("%d arguments for %d parameters", len(args), len(e.types))
	}
	values := make([]any, len(args))
	for i, arg := range args {
		value := reflect.New(e.arguments[i].Type.GetType()).Elem()
		if err := setValue(value, e.types[i], arg); err != nil {
			return "", fmt.Errorf("%q as %s: %w", arg, e.types[i].canonical, err)
		}
		values[i] = value.Interface()
	}
	packed, err := e.arguments.Pack(values...)
	return e.selector + hexText(packed)[2:], err
}

func setValue(target reflect.Value, t *valueType, written string) error {
	if t.isComposite() {
		return setMembers(target, t, written)
	}
	value, ok := elementaryValue(t, written)
	if !ok {
		return errMisfit
	}
	target.Set(reflect.ValueOf(value))
	return nil
}

func elementaryValue(t *valueType, written string) (any, bool) {
	switch t.kind {
	case kindString:
		return written, true
	case kindBool:
		return written == "true", written == "true" || written == "false"
	case kindAddress:
		return common.HexToAddress(written), common.IsHexAddress(written)
	case kindInteger:
		number, ok := parseInteger(written)
		return number, ok && t.holds(number)
	case kindFixedPoint:
		number, ok := new(big.Rat).SetString(written)
		if !ok {
			return nil, false
		}
		number.Mul(number, new(big.Rat).SetInt(powerOfTen(t.decimals)))
		return number.Num(), number.IsInt() && t.holds(number.Num())
	case kindBytes:
		data, err := hexBytes(written)
		return data, err == nil
	case kindFixedBytes:
		data, err := hexBytes(written)
		var word [wordSize]byte
		copy(word[:], data)
		return word, err == nil && len(data) <= t.size
	case kindSlice, kindArray, kindTuple:
	}
	return nil, false
}

func setMembers(target reflect.Value, t *valueType, written string) error {
	members, err := jsonMembers(written)
	if err != nil {
		return err
	}
	if t.kind == kindSlice {
		target.Set(reflect.MakeSlice(target.Type(), len(members), len(members)))
	}
	count, member := target.Len, target.Index
	if t.kind == kindTuple {
		count, member = target.NumField, target.Field
	}
	if count() != len(members) {
		return errMisfit
	}
	for i := range members {
		if err := setValue(member(i), t.member(i), members[i]); err != nil {
			return err
		}
	}
	return nil
}

// jsonMembers lists an array's or an object's values in order, strings without their quotes.
func jsonMembers(written string) ([]string, error) {
	decoder := json.NewDecoder(strings.NewReader(written))
	opening, err := decoder.Token()
	if _, isDelimiter := opening.(json.Delim); err != nil || !isDelimiter {
		return nil, errMisfit
	}
	var members []string
	for decoder.More() {
		if opening == json.Delim('{') {
			if _, err := decoder.Token(); err != nil {
				return nil, err
			}
		}
		var raw json.RawMessage
		if err := decoder.Decode(&raw); err != nil {
			return nil, err
		}
		member, _ := unquoted(raw)
		members = append(members, member)
	}
	return members, nil
}

// unquoted gives a JSON string's content, or any other value as written.
func unquoted(raw json.RawMessage) (content string, isString bool) {
	if len(raw) > 0 && raw[0] == '"' && json.Unmarshal(raw, &content) == nil {
		return content, true
	}
	return string(raw), false
}
