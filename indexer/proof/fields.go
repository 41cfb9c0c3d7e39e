package proof

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/big"

	"github.com/ethereum/go-ethereum/rlp"
	"github.com/go-faster/jx"
	hex "github.com/tmthrgd/go-hex"
)

// object is the members of a JSON object that are not null. The first thing
// that is wrong with it, or with an object inside it, sticks in err.
type object struct {
	members []member
	err     *error
}

type member struct{ key, value []byte }

func parseObject(text []byte, err *error) object {
	o := object{make([]member, 0, 24), err}
	if failed := jx.DecodeBytes(text).ObjBytes(func(d *jx.Decoder, key []byte) error {
		if d.Next() == jx.Null {
			return d.Null()
		}
		value, err := d.Raw()
		o.members = append(o.members, member{key, value})
		return err
	}); failed != nil {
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

// list returns an array's elements. One that is absent has none.
func (o object) list(key string) (elements [][]byte) {
	if text := o.raw(key); text != nil {
		var err error
		if elements, err = splitArray(text); err != nil {
			o.fail("%s is not a list", key)
		}
	}
	return elements
}

func splitArray(text []byte) (elements [][]byte, err error) {
	err = jx.DecodeBytes(text).Arr(func(d *jx.Decoder) error {
		d.Next()
		element, err := d.Raw()
		elements = append(elements, element)
		return err
	})
	return elements, err
}

const anySize = -1

func (o object) decodeHex(name string, text []byte, size int, isNumber bool) []byte {
	if len(text) < len(`"0x"`) || text[0] != '"' || text[1] != '0' || text[2]|0x20 != 'x' {
		o.fail("%s is missing, or is not hex", name)
		return make([]byte, max(size, 0))
	}
	digits := text[3 : len(text)-1]
	if isNumber && len(digits)%2 == 1 {
		digits = append([]byte("0"), digits...)
	}
	value := make([]byte, len(digits)/2)
	if _, err := hex.Decode(value, digits); err != nil || size != anySize && len(value) != size {
		o.fail("%s is not hex of the right length", name)
		return make([]byte, max(size, 0))
	}
	return value
}

func (o object) bytes(key string, size int) []byte { return o.decodeHex(key, o.raw(key), size, false) }
func (o object) hash(key string) [32]byte          { return [32]byte(o.bytes(key, 32)) }

// number returns a quantity, big-endian and without leading zeros.
func (o object) number(key string) (value []byte) {
	if text := o.raw(key); len(text) == 0 || len(text) > 80 || text[0] == '"' {
		value = o.decodeHex(key, text, anySize, true)
	} else if n, ok := new(big.Int).SetString(string(text), 10); ok && n.Sign() >= 0 {
		value = n.Bytes()
	} else {
		o.fail("%s is not a number", key)
	}
	if value = bytes.TrimLeft(value, "\x00"); len(value) > 32 {
		o.fail("%s has over 256 bits", key)
		return nil
	}
	return value
}

func (o object) word(key string) *[32]byte {
	var word [32]byte
	value := o.number(key)
	copy(word[32-len(value):], value)
	return &word
}

func (o object) uint(key string) uint64 {
	word := o.word(key)
	if [24]byte(word[:24]) != [24]byte{} {
		o.fail("%s has over 64 bits", key)
	}
	return binary.BigEndian.Uint64(word[24:])
}

// field is a member of an object, with the way in which RLP holds it.
type field struct {
	key   string
	write func(o object, key string, w rlp.EncoderBuffer)
}

func (o object) encode(w rlp.EncoderBuffer, fields []field) {
	for _, f := range fields {
		f.write(o, f.key, w)
	}
}

func (o object) encodeList(w rlp.EncoderBuffer, fields []field) {
	list := w.List()
	o.encode(w, fields)
	w.ListEnd(list)
}

func number(key string) field {
	return field{key, func(o object, key string, w rlp.EncoderBuffer) { w.WriteBytes(o.number(key)) }}
}

func sized(key string, size int) field {
	return field{key, func(o object, key string, w rlp.EncoderBuffer) { w.WriteBytes(o.bytes(key, size)) }}
}

func data(key string) field    { return sized(key, anySize) }
func hash(key string) field    { return sized(key, 32) }
func address(key string) field { return sized(key, 20) }

// recipient returns an address that may be absent, as that of a contract's creation is.
func (o object) recipient(key string) []byte {
	if len(o.raw(key)) <= len(`"0x"`) {
		return nil
	}
	return o.bytes(key, 20)
}

func recipient(key string) field {
	return field{key, func(o object, key string, w rlp.EncoderBuffer) { w.WriteBytes(o.recipient(key)) }}
}

// orZero is a number that nodes leave out when it is zero.
func orZero(key string) field {
	return field{key, func(o object, key string, w rlp.EncoderBuffer) {
		if o.has(key) {
			w.WriteBytes(o.number(key))
		} else {
			w.WriteBytes(nil)
		}
	}}
}

func flag(key string) field {
	return field{key, func(o object, key string, w rlp.EncoderBuffer) { w.WriteBool(string(o.raw(key)) == "true") }}
}

func hashes(key string) field {
	return field{key, func(o object, key string, w rlp.EncoderBuffer) {
		list := w.List()
		for _, text := range o.list(key) {
			w.WriteBytes(o.decodeHex(key, text, 32, false))
		}
		w.ListEnd(list)
	}}
}

func objects(key string, fields ...field) field {
	return field{key, func(o object, key string, w rlp.EncoderBuffer) {
		list := w.List()
		for _, text := range o.list(key) {
			parseObject(text, o.err).encodeList(w, fields)
		}
		w.ListEnd(list)
	}}
}

// encoded returns what write writes, after a type byte unless that is zero.
func encoded(kind uint64, write func(rlp.EncoderBuffer)) []byte {
	w := rlp.NewEncoderBuffer(nil)
	defer w.Flush() //nolint:errcheck // with no writer it only frees the buffer
	if write(w); kind == 0 {
		return w.ToBytes()
	}
	return w.AppendToBytes([]byte{byte(kind)})
}
