package reference

import (
	"fmt"
	"strconv"

	"github.com/ethereum/go-ethereum/accounts/abi"
	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/crypto"
)

// pack encodes values that are written as columns are. None may be an array or a tuple.
func pack(types []*valueType, written []string) ([]byte, error) {
	if len(written) != len(types) {
		return nil, fmt.Errorf("%d arguments for %d parameters", len(written), len(types))
	}

	var arguments abi.Arguments
	var values []any
	for i, t := range types {
		argument, err := gethArgument(t)
		if err != nil {
			return nil, err
		}
		value, ok := gethValue(t, written[i])
		if !ok {
			return nil, fmt.Errorf("%q does not fit %s", written[i], t.canonical)
		}

		arguments = append(arguments, argument)
		values = append(values, value)
	}
	return arguments.Pack(values...)
}

// gethValue returns a value of the type's stand-in.
func gethValue(t *valueType, written string) (any, bool) {
	switch t.kind {
	case kindString:
		return written, true

	case kindBool:
		value, err := strconv.ParseBool(written)
		return value, err == nil

	case kindAddress:
		word := common.HexToHash(plainAddress(written))
		return [wordSize]byte(word), common.IsHexAddress(written)

	case kindInteger:
		number, ok := parseInteger(written)
		return number, ok && t.holds(number)

	case kindBytes:
		data, err := hexBytes(written)
		return data, err == nil

	case kindFixedBytes:
		data, err := hexBytes(written)
		var word [wordSize]byte
		copy(word[:], data)
		return word, err == nil && len(data) == t.size

	default:
		return nil, false
	}
}

// topicOf returns the topic of a log whose indexed parameter has the value.
func topicOf(t *valueType, written string) (string, error) {
	switch t.kind {
	case kindString:
		return hexText(crypto.Keccak256([]byte(written))), nil
	case kindBytes:
		data, err := hexBytes(written)
		return hexText(crypto.Keccak256(data)), err
	default:
		word, err := pack([]*valueType{t}, []string{written})
		return hexText(word), err
	}
}
