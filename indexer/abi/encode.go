package abi

import (
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/common/math"
	"github.com/ethereum/go-ethereum/crypto"

	"github.com/mynah-indexer/mynah/indexer/evm"
)

// CanEncode reports whether Encode takes values of this type.
func (t *Type) CanEncode() bool { return t.Kind <= String && t.Decimals == 0 }

// EncodeCall builds calldata from arguments that are spelled as tables spell them.
func (e *Entry) EncodeCall(args []string) ([]byte, error) {
	head := slices.Clone(e.ID[:4])
	var tail []byte
	for i, p := range e.Inputs {
		value, err := p.Type.Encode(args[i])
		if err != nil {
			return nil, err
		}

		if p.Type.Dynamic {
			offset := WordSize*len(e.Inputs) + len(tail)
			head = append(head, word(offset)...)
			tail = append(tail, value...)
		} else {
			head = append(head, value...)
		}
	}
	return append(head, tail...), nil
}

// Encode encodes one value of a type for which CanEncode holds.
func (t *Type) Encode(text string) ([]byte, error) {
	value, ok := t.parseValue(text)
	if !ok {
		return nil, t.misfit(text)
	}
	if !t.Dynamic {
		return value, nil
	}
	return append(word(len(value)), padded(value)...), nil
}

// Topic returns the topic of a log whose indexed parameter has the value.
// The type must be one for which CanEncode holds.
func (t *Type) Topic(text string) (evm.Hash, error) {
	value, ok := t.parseValue(text)
	switch {
	case !ok:
		return evm.Hash{}, t.misfit(text)
	case t.Dynamic:
		return crypto.Keccak256Hash(value), nil
	default:
		return evm.Hash(value), nil
	}
}

func (t *Type) misfit(text string) error {
	return fmt.Errorf("%.80q is not a value of type %s", text, t)
}

// parseValue returns the word of a static value, or the content of a dynamic one.
func (t *Type) parseValue(text string) (value []byte, ok bool) {
	switch t.Kind {
	case Uint, Int:
		return t.parseInteger(text)
	case Bool:
		isTrue, err := strconv.ParseBool(text)
		if isTrue {
			return word(1), true
		}
		return word(0), err == nil
	case String:
		return []byte(text), true
	default:
	}

	data, err := hexutil.Decode(text)
	if err != nil {
		return nil, false
	}
	switch t.Kind {
	case Address:
		return common.LeftPadBytes(data, WordSize), len(data) == common.AddressLength
	case FixedBytes:
		return padded(data), len(data) == t.Size
	default:
		return data, t.Kind == Bytes
	}
}

func (t *Type) parseInteger(text string) (value []byte, ok bool) {
	base := 10
	digits, isHex := strings.CutPrefix(text, "0x")
	if isHex {
		base = 16
	}

	number, ok := new(big.Int).SetString(digits, base)
	if !ok || !t.holds(number) {
		return nil, false
	}
	return math.U256Bytes(number), true
}

// holds reports whether a number is within the range of an integer type.
func (t *Type) holds(number *big.Int) bool {
	if t.Kind == Uint {
		return number.Sign() >= 0 && number.BitLen() <= t.Size
	}
	if number.Sign() < 0 {
		number = new(big.Int).Not(number)
	}
	return number.BitLen() < t.Size
}

func word(n int) []byte { return math.U256Bytes(big.NewInt(int64(n))) }

func padded(data []byte) []byte {
	words := (len(data) + WordSize - 1) / WordSize
	return common.RightPadBytes(data, words*WordSize)
}
