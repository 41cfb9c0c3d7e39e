package proof

import (
	"slices"

	"github.com/ethereum/go-ethereum/rlp"

	"github.com/mynah-indexer/mynah/indexer/evm"
)

// field is a member of a JSON object, with the way in which RLP holds it.
type field struct {
	key   string
	write func(o object, w rlp.EncoderBuffer)
}

func hasField(fields []field, key string) bool {
	return slices.ContainsFunc(fields, func(f field) bool { return f.key == key })
}

func (o object) encode(w rlp.EncoderBuffer, fields []field) {
	for _, f := range fields {
		f.write(o, w)
	}
}

// encodeList returns the RLP list of what write writes, after a type byte unless the type is the legacy one.
func encodeList(kind uint64, write func(rlp.EncoderBuffer)) []byte {
	w := rlp.NewEncoderBuffer(nil)
	defer w.Flush() //nolint:errcheck // With no writer it only frees the buffer.

	list := w.List()
	write(w)
	w.ListEnd(list)

	if kind == legacyType {
		return w.ToBytes()
	}
	return w.AppendToBytes([]byte{byte(kind)})
}

// encoding returns the RLP list of some of the object's members.
func (o object) encoding(fields []field) []byte {
	return encodeList(legacyType, func(w rlp.EncoderBuffer) { o.encode(w, fields) })
}

func number(key string) field {
	return field{key: key, write: func(o object, w rlp.EncoderBuffer) { w.WriteBytes(o.number(key)) }}
}

func sized(key string, size int) field {
	return field{key: key, write: func(o object, w rlp.EncoderBuffer) { w.WriteBytes(o.bytes(key, size)) }}
}

func data(key string) field    { return sized(key, anySize) }
func hash(key string) field    { return sized(key, len(evm.Hash{})) }
func address(key string) field { return sized(key, len(evm.Address{})) }

func optionalAddress(key string) field {
	return field{key: key, write: func(o object, w rlp.EncoderBuffer) {
		if address := o.optionalAddress(key); address != nil {
			w.WriteBytes(address[:])
		} else {
			w.WriteBytes(nil)
		}
	}}
}

// orZero is a number that nodes leave out when it is zero.
func orZero(key string) field {
	return field{key: key, write: func(o object, w rlp.EncoderBuffer) {
		if o.has(key) {
			w.WriteBytes(o.number(key))
		} else {
			w.WriteBytes(nil)
		}
	}}
}

func flag(key string) field {
	return field{key: key, write: func(o object, w rlp.EncoderBuffer) { w.WriteBool(string(o.raw(key)) == "true") }}
}

func hashes(key string) field {
	return field{key: key, write: func(o object, w rlp.EncoderBuffer) {
		list := w.List()
		for _, text := range o.list(key) {
			w.WriteBytes(o.decodeHex(key, text, len(evm.Hash{})))
		}
		w.ListEnd(list)
	}}
}

// objects is a list of objects, each with the given fields.
func objects(key string, fields ...field) field {
	return field{key: key, write: func(o object, w rlp.EncoderBuffer) {
		outer := w.List()
		for _, text := range o.list(key) {
			inner := w.List()
			parseObject(text, o.err).encode(w, fields)
			w.ListEnd(inner)
		}
		w.ListEnd(outer)
	}}
}

var yParity = field{key: "yParity", write: func(o object, w rlp.EncoderBuffer) { w.WriteUint64(o.yParity()) }}
