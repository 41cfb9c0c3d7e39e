package mirror

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// PostgreSQL can store no NUL in text or in jsonb, so the mirror writes U+FFFD for it.
var (
	// textEscaper also escapes the characters that mean something to COPY.
	textEscaper = strings.NewReplacer("\x00", "\uFFFD", `\`, `\\`, "\t", `\t`, "\n", `\n`, "\r", `\r`)
	// jsonEscaper matches an escaped backslash too, so that a u0000 after one is left alone.
	jsonEscaper = strings.NewReplacer(`\\`, `\\`, `\u0000`, `\ufffd`)
)

// appendRow appends a line in the text format of COPY.
func appendRow(dst []byte, row indexer.Row) []byte {
	table := row.Table()
	for i := range table.Columns {
		if i > 0 {
			dst = append(dst, '\t')
		}
		dst = appendValue(dst, row.At(i), table.Columns[i].Type)
	}

	if table.IsEntity {
		dst = append(dst, "\t\\\\x"...)
		dst = hex.AppendEncode(dst, keyOf(row))
	}
	return append(dst, '\n')
}

func appendValue(dst []byte, value indexer.Value, kind rows.Type) []byte {
	if value.IsNull() {
		return append(dst, `\N`...)
	}

	start := len(dst)
	dst = value.Append(dst)
	if kind == rows.Decimal && !fitsNumeric(dst[start:]) {
		return append(dst[:start], "NaN"...)
	}

	// Numbers and hex need no escaping, and nor does most text.
	isFreeText := kind == rows.String || kind == rows.JSON
	if !isFreeText || !bytes.ContainsAny(dst[start:], "\x00\\\t\n\r") {
		return dst
	}

	text := string(dst[start:])
	if kind == rows.JSON {
		text = jsonEscaper.Replace(text)
	}
	return append(dst[:start], textEscaper.Replace(text)...)
}

// fitsNumeric reports whether PostgreSQL is sure to take a number. Anybody can
// publish a document with 1e999999 in it, and that must not stop the mirror for good.
func fitsNumeric(number []byte) bool {
	const maxDigits = 16_383

	e := bytes.IndexAny(number, "eE")
	if e < 0 {
		return len(number) <= maxDigits
	}
	exponent, err := strconv.ParseInt(string(number[e+1:]), 10, 32)
	return err == nil && int64(e)+max(exponent, -exponent) <= maxDigits
}

// keyOf returns the value of an entity's row in keyColumn. It is made from the
// exact values, so keys that differ only in a NUL stay apart.
func keyOf(row indexer.Row) []byte {
	var key []byte
	for _, column := range row.Table().Key {
		value := row.At(column)
		if value.IsNull() {
			key = append(key, 0)
			continue
		}

		text := value.String()
		key = binary.AppendUvarint(key, uint64(len(text))+1)
		key = append(key, text...)
	}

	hash := sha256.Sum256(key)
	return hash[:]
}
