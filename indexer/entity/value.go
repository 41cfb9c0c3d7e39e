package entity

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/big"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/query/duck"
)

// value is a NULL, a text or a number. A bool is 0 or 1, a decimal is its digits, and an average is its text.
type value struct {
	null bool
	n    big.Int
	text []byte
}

var null, no, yes = &value{null: true}, &value{}, &value{n: *big.NewInt(1)}

func truth(b bool) *value {
	if b {
		return yes
	}
	return no
}

func (v *value) isTrue() bool { return !v.null && v.n.Sign() != 0 }

// kind is one of DuckDB's types.
type kind struct {
	id           string
	width, scale int
	// low and high, if set, bound its numbers.
	low, high *big.Int
}

var integerBits = map[string]uint{"TINYINT": 8, "SMALLINT": 16, "INTEGER": 32, "BIGINT": 64, "HUGEINT": 128}

func power(base, exponent int) *big.Int {
	return new(big.Int).Exp(big.NewInt(int64(base)), big.NewInt(int64(exponent)), nil)
}

func kindOf(t duck.Node) kind {
	k := kind{id: t.Text("id"), width: int(t.Child("type_info").Number("width")), scale: int(t.Child("type_info").Number("scale"))}
	one, size := big.NewInt(1), integerBits[strings.TrimPrefix(k.id, "U")]
	switch {
	case size > 0 && k.id[0] == 'U':
		k.low, k.high = new(big.Int), power(2, int(size))
	case size > 0:
		k.high = power(2, int(size)-1)
		k.low = new(big.Int).Neg(k.high)
	case k.id == "DECIMAL":
		k.high = power(10, k.width)
		k.low = new(big.Int).Sub(one, k.high)
	case k.id == "VARCHAR" && t.Child("type_info").Text("collation") != "":
		refuse("a collation")
	case slices.Contains([]string{"BIGNUM", "BOOLEAN", "VARCHAR", "DOUBLE", "NULL"}, k.id):
		return k
	default:
		refuse("the type %s", k.id)
	}
	k.high.Sub(k.high, one)
	return k
}

func (k kind) isText() bool   { return k.id == "VARCHAR" || k.id == "DOUBLE" }
func (k kind) isNumber() bool { return !k.isText() && k.id != "BOOLEAN" }

func (k kind) holds(n *big.Int) bool { return k.low == nil || n.Cmp(k.low) >= 0 && n.Cmp(k.high) <= 0 }

// checked faults where DuckDB would.
func (k kind) checked(v *value) *value {
	if !k.holds(&v.n) {
		panic(fault(fmt.Sprintf("%.100s does not fit in a %s", k.format(nil, v), k.id)))
	}
	return v
}

func (k kind) compare(a, b *value) int {
	if k.isText() {
		return bytes.Compare(a.text, b.text)
	}
	return a.n.Cmp(&b.n)
}

// format appends a value as DuckDB spells it.
func (k kind) format(dst []byte, v *value) []byte {
	switch {
	case k.isText():
		return append(dst, v.text...)
	case k.id == "BOOLEAN":
		return fmt.Append(dst, v.isTrue())
	case k.scale == 0 && v.n.IsInt64():
		return strconv.AppendInt(dst, v.n.Int64(), 10)
	case k.scale == 0:
		return v.n.Append(dst, 10)
	case v.n.Sign() < 0:
		dst = append(dst, '-')
	}
	digits := new(big.Int).Abs(&v.n).String()
	digits = strings.Repeat("0", max(0, min(k.scale+1, k.width)-len(digits))) + digits
	return fmt.Append(dst, digits[:len(digits)-k.scale], ".", digits[len(digits)-k.scale:])
}

// parseInteger reads digits with an optional minus sign. Unlike big.Int's own, it does not allocate.
func parseInteger(n *big.Int, text []byte) bool {
	digits, negative := bytes.CutPrefix(text, []byte("-"))
	words := n.Bits()[:0]
	for chunk := range slices.Chunk(digits, 9*bits.UintSize/32) {
		carry, shift := uint(0), uint(1)
		for _, digit := range chunk {
			if digit -= '0'; digit > 9 {
				return false
			}
			carry, shift = 10*carry+uint(digit), 10*shift
		}
		for i, word := range words {
			high, low := bits.Mul(uint(word), shift)
			low, carry = bits.Add(low, carry, 0)
			words[i], carry = big.Word(low), carry+high
		}
		if carry != 0 {
			words = append(words, big.Word(carry))
		}
	}
	if n.SetBits(words); negative {
		n.Neg(n)
	}
	return len(digits) > 0
}

// The first byte of an encoded value.
const (
	nullTag = iota
	negativeTag
	numberTag
	textTag
)

// encode appends a value in a form whose bytes sort as the values do, and which shows its own end.
func (k kind) encode(dst []byte, v *value) []byte {
	switch {
	case v.null:
		return append(dst, nullTag)
	case !k.isText():
		return encodeNumber(dst, &v.n)
	case bytes.IndexByte(v.text, 0) < 0:
		dst = append(append(dst, textTag), v.text...)
	default:
		dst = append(append(dst, textTag), bytes.ReplaceAll(v.text, []byte{0}, []byte{0, 0xff})...)
	}
	return append(dst, 0, 1)
}

func encodeNumber(dst []byte, n *big.Int) []byte {
	size, start := (n.BitLen()+7)/8, len(dst)
	dst = append(binary.BigEndian.AppendUint32(append(dst, numberTag), uint32(size)), make([]byte, size)...)
	if n.FillBytes(dst[len(dst)-size:]); n.Sign() < 0 {
		dst[start] = negativeTag
		invert(dst[start+1:])
	}
	return dst
}

func invert(data []byte) []byte {
	for i := range data {
		data[i] = ^data[i]
	}
	return data
}

// decode reads a value off the front of data, and returns the rest.
func (v *value) decode(data []byte) []byte {
	tag, data := data[0], data[1:]
	switch v.null = tag == nullTag; tag {
	case numberTag:
		end := 4 + binary.BigEndian.Uint32(data)
		v.n.SetBytes(data[4:end])
		return data[end:]
	case negativeTag:
		end := 4 + ^binary.BigEndian.Uint32(data)
		v.n.Neg(v.n.SetBytes(invert(bytes.Clone(data[4:end]))))
		return data[end:]
	case textTag:
		text, rest, _ := bytes.Cut(data, []byte{0, 1})
		v.text = bytes.ReplaceAll(text, []byte{0, 0xff}, []byte{0})
		return rest
	}
	return data
}
