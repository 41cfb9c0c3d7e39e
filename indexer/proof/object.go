package proof

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/big"
	"slices"

	"github.com/go-faster/jx"
	hex "github.com/tmthrgd/go-hex"

	"github.com/mynah-indexer/mynah/indexer/evm"
)

// object is the members of a JSON object that are not null.
//
// Its methods return no errors. The first thing that is wrong with it, or with an object
// inside it, is kept in *err, and a value that cannot be read counts as zero.
type object struct {
	members []member
	err     *error
}

type member struct {
	key, value []byte
}

func parseObject(text []byte, err *error) object {
	o := object{members: make([]member, 0, 24), err: err}

	failed := jx.DecodeBytes(text).ObjBytes(func(d *jx.Decoder, key []byte) error {
		if d.Next() == jx.Null {
			return d.Null()
		}
		value, err := d.Raw()
		o.members = append(o.members, member{key: key, value: value})
		return err
	})
	if failed != nil {
		o.fail("something in it is not a JSON object")
	}
	return o
}

func (o object) fail(format string, args ...any) {
	if *o.err == nil {
		*o.err = fmt.Errorf(format, args...)
	}
}

func (o object) raw(key string) []byte {
	for _, m := range o.members {
		if string(m.key) == key {
			return m.value
		}
	}
	return nil
}

func (o object) has(key string) bool { return o.raw(key) != nil }

// hasBytes reports whether a member is there, and is more than "0x".
func (o object) hasBytes(key string) bool { return len(o.raw(key)) > len(`"0x"`) }

// novelty describes the first member that is neither one of the fields nor known to lie
// outside every encoding. It is empty if there is none.
func (o object) novelty(fields []field, unhashed []string) string {
	for _, m := range o.members {
		key := string(m.key)
		if !hasField(fields, key) && !slices.Contains(unhashed, key) {
			return fmt.Sprintf("the field %.40q", key)
		}
	}
	return ""
}

// list returns an array's elements. One that is absent has none.
func (o object) list(key string) [][]byte {
	text := o.raw(key)
	if text == nil {
		return nil
	}

	elements, err := splitArray(text)
	if err != nil {
		o.fail("%s is not a list", key)
	}
	return elements
}

func splitArray(text []byte) (elements [][]byte, err error) {
	err = jx.DecodeBytes(text).Arr(func(d *jx.Decoder) error {
		d.Next() // This skips the space before the element.
		element, err := d.Raw()
		elements = append(elements, element)
		return err
	})
	return elements, err
}

// These stand in for a size in bytes. A quantity may have an odd number of digits.
const (
	anySize      = -1
	quantitySize = -2
)

// usualSpelling undoes the dialects that the indexer reads too: xdc for 0x before
// an address, 0x or 0x0 for a word of zeros, and 0x0 for no bytes.
func usualSpelling(text []byte, size int) []byte {
	isZero := string(text) == `"0x"` || string(text) == `"0x0"`

	switch {
	case size == len(evm.Address{}) && bytes.HasPrefix(text, []byte(`"xdc`)):
		return slices.Concat([]byte(`"0x`), text[len(`"xdc`):])
	case size == len(evm.Hash{}) && isZero:
		return fmt.Appendf(nil, `"%s"`, evm.Hash{}.Hex())
	case size == anySize && isZero:
		return []byte(`"0x"`)
	default:
		return text
	}
}

func (o object) decodeHex(name string, text []byte, size int) []byte {
	text = usualSpelling(text, size)
	if len(text) < len(`"0x"`) || text[0] != '"' || text[1] != '0' || text[2]|0x20 != 'x' {
		o.fail("%s is missing, or is not hex", name)
		return make([]byte, max(size, 0))
	}

	digits := text[3 : len(text)-1]
	if size == quantitySize && len(digits)%2 == 1 {
		digits = append([]byte("0"), digits...)
	}

	value := make([]byte, len(digits)/2)
	_, err := hex.Decode(value, digits)
	if err != nil || size >= 0 && len(value) != size {
		o.fail("%s is not hex of the right length", name)
		return make([]byte, max(size, 0))
	}
	return value
}

func (o object) bytes(key string, size int) []byte { return o.decodeHex(key, o.raw(key), size) }

func (o object) hash(key string) evm.Hash { return evm.Hash(o.bytes(key, len(evm.Hash{}))) }

func (o object) address(key string) *evm.Address {
	return (*evm.Address)(o.bytes(key, len(evm.Address{})))
}

// optionalAddress is nil for an address that is absent, as the recipient of a contract's creation is.
func (o object) optionalAddress(key string) *evm.Address {
	if !o.hasBytes(key) {
		return nil
	}
	return o.address(key)
}

// number returns a quantity, big-endian and without leading zeros. Some nodes write it in decimal.
func (o object) number(key string) []byte {
	const mostDecimalDigits = 80

	text := o.raw(key)
	if len(text) > 0 && len(text) <= mostDecimalDigits && text[0] != '"' {
		n, ok := new(big.Int).SetString(string(text), 10)
		if !ok || n.Sign() < 0 || n.BitLen() > 256 {
			o.fail("%s is not a number of up to 256 bits", key)
			return nil
		}
		return n.Bytes()
	}

	value := bytes.TrimLeft(o.decodeHex(key, text, quantitySize), "\x00")
	if len(value) > len(evm.Word{}) {
		o.fail("%s has over 256 bits", key)
		return nil
	}
	return value
}

func (o object) word(key string) *evm.Word {
	var word evm.Word
	value := o.number(key)
	copy(word[len(word)-len(value):], value)
	return &word
}

func (o object) uint(key string) uint64 {
	word := o.word(key)
	if [24]byte(word[:24]) != [24]byte{} {
		o.fail("%s has over 64 bits", key)
	}
	return binary.BigEndian.Uint64(word[24:])
}

// yParity reads which of two keys a signature means, in any of the ways that nodes write it.
func (o object) yParity() uint64 {
	if o.has("yParity") {
		return o.uint("yParity")
	}

	v := o.uint("v")
	if v >= 27 {
		return (v + 1) % 2
	}
	return v
}
