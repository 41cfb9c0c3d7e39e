package entity

import (
	"bytes"
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/query/duck"
)

// kind is one of DuckDB's types.
type kind struct {
	id           string
	width, scale int
	// low and high, if set, are the least and the greatest of its numbers.
	low, high *big.Int
}

var (
	booleanKind = kind{id: "BOOLEAN"}
	textKind    = kind{id: "VARCHAR"}

	integerBits = map[string]int{"TINYINT": 8, "SMALLINT": 16, "INTEGER": 32, "BIGINT": 64, "HUGEINT": 128}
)

func power(base, exponent int) *big.Int {
	return new(big.Int).Exp(big.NewInt(int64(base)), big.NewInt(int64(exponent)), nil)
}

func oneLess(n *big.Int) *big.Int { return new(big.Int).Sub(n, big.NewInt(1)) }

func namedKind(id string) kind { return kindOf(duck.Node{"id": id}) }

// kindOf reads a type in a plan, or refuses it.
func kindOf(t duck.Node) kind {
	info := t.Child("type_info")
	k := kind{id: t.Text("id"), width: int(info.Number("width")), scale: int(info.Number("scale"))}
	if info.Text("collation") != "" {
		refuse("a collation")
	}

	switch k.id {
	case "BIGNUM", "BOOLEAN", "VARCHAR", "DOUBLE", "NULL":
	case "UTINYINT", "USMALLINT", "UINTEGER", "UBIGINT", "UHUGEINT":
		k.low = new(big.Int)
		k.high = oneLess(power(2, integerBits[k.id[1:]]))
	case "TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT":
		half := power(2, integerBits[k.id]-1)
		k.low = new(big.Int).Neg(half)
		k.high = oneLess(half)
	case "DECIMAL":
		k.high = oneLess(power(10, k.width))
		k.low = new(big.Int).Neg(k.high)
	case dateType, timestampType, zonedType:
		k.low = big.NewInt(firstTime.UnixMicro() / k.unit())
		k.high = big.NewInt(lastTime.UnixMicro() / k.unit())
	default:
		refuse("the type %s", k.id)
	}
	return k
}

// isText reports whether a value is held as text, which an average is too.
func (k kind) isText() bool { return k.id == "VARCHAR" || k.id == "DOUBLE" }

func (k kind) isNumber() bool { return !k.isText() && !k.isTime() && k.id != "BOOLEAN" }

func (k kind) sameAs(other kind) bool {
	return k.id == other.id && k.width == other.width && k.scale == other.scale
}

func (k kind) holds(n *big.Int) bool { return k.low == nil || n.Cmp(k.low) >= 0 && n.Cmp(k.high) <= 0 }

// checked faults where DuckDB would fail.
func (k kind) checked(v *value) *value {
	switch {
	case k.holds(&v.n):
	case k.isTime():
		faultf("a time is outside the years 1 to 9999")
	default:
		faultf("%.100s does not fit in a %s", k.format(nil, v), k.id)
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
	case k.isTime():
		return k.timeOf(v).AppendFormat(dst, timeLayouts[k.id])
	case k.id == "BOOLEAN":
		return strconv.AppendBool(dst, v.isTrue())
	case k.scale > 0:
		return k.formatDecimal(dst, &v.n)
	case v.n.IsInt64():
		return strconv.AppendInt(dst, v.n.Int64(), 10)
	}
	return v.n.Append(dst, 10)
}

func (k kind) formatDecimal(dst []byte, n *big.Int) []byte {
	if n.Sign() < 0 {
		dst = append(dst, '-')
	}

	// DuckDB writes a zero before the point only if the type has room for a digit there.
	digits := new(big.Int).Abs(n).String()
	padding := max(0, min(k.scale+1, k.width)-len(digits))
	digits = strings.Repeat("0", padding) + digits

	point := len(digits) - k.scale
	return fmt.Append(dst, digits[:point], ".", digits[point:])
}
