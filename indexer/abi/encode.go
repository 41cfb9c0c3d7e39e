package abi

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/common/math"
)

// CanEncode reports whether EncodeCall takes arguments of this type.
func (t *Type) CanEncode() bool { return t.Kind <= String && t.Decimals == 0 }

// EncodeCall builds calldata from arguments spelled as tables spell them.
func (e *Entry) EncodeCall(args []string) ([]byte, error) {
	head, tail := append([]byte(nil), e.ID[:4]...), []byte(nil)
	for i, p := range e.Inputs {
		value, err := p.Type.Encode(args[i])
		if err != nil {
			return nil, err
		}
		if p.Type.Dynamic {
			offset := 32*len(e.Inputs) + len(tail)
			tail, value = append(tail, value...), word(offset)
		}
		head = append(head, value...)
	}
	return append(head, tail...), nil
}

func word(n int) []byte { return math.U256Bytes(big.NewInt(int64(n))) }

func padded(data []byte) []byte { return common.RightPadBytes(data, (len(data)+31)/32*32) }

// Encode encodes one value of a type for which CanEncode holds.
func (t *Type) Encode(text string) ([]byte, error) {
	data, hexErr := hexutil.Decode(text)
	switch t.Kind {
	case Uint, Int:
		digits, base := text, 10
		if rest, isHex := strings.CutPrefix(text, "0x"); isHex {
			digits, base = rest, 16
		}
		if n, ok := new(big.Int).SetString(digits, base); ok && t.holds(n) {
			return math.U256Bytes(n), nil
		}
	case Bool:
		if v, err := strconv.ParseBool(text); v {
			return word(1), nil
		} else if err == nil {
			return word(0), nil
		}
	case Address:
		if hexErr == nil && len(data) == common.AddressLength {
			return common.LeftPadBytes(data, 32), nil
		}
	case FixedBytes:
		if hexErr == nil && len(data) == t.Size {
			return padded(data), nil
		}
	case Bytes:
		if hexErr == nil {
			return append(word(len(data)), padded(data)...), nil
		}
	case String:
		return append(word(len(text)), padded([]byte(text))...), nil
	default:
	}
	return nil, fmt.Errorf("%.80q is not a value of type %s", text, t)
}

func (t *Type) holds(n *big.Int) bool {
	if t.Kind == Uint {
		return n.Sign() >= 0 && n.BitLen() <= t.Size
	}
	if n.Sign() < 0 {
		n = new(big.Int).Not(n)
	}
	return n.BitLen() < t.Size
}
