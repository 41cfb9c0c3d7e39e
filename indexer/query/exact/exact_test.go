package exact_test

import (
	"errors"
	"math/big"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/mynah-indexer/mynah/indexer/query/exact"
)

func TestParseIntegerAgreesWithMathBig(t *testing.T) {
	t.Parallel()
	var reused big.Int
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`-?[0-9]{0,90}x?`).Draw(t, "text")
		want, isInteger := new(big.Int).SetString(text, 10)
		if exact.ParseInteger(&reused, []byte(text)) != isInteger || isInteger && reused.Cmp(want) != 0 {
			t.Fatalf("read as %v", &reused)
		}
	})
}

func TestKeysCompareAsTheirNumbersDo(t *testing.T) {
	t.Parallel()
	number := rapid.StringMatching(`-?[019]{1,3}(\.[015]{1,3})?(e-?[0-3])?`)
	rapid.Check(t, func(t *rapid.T) {
		a, b := number.Draw(t, "a"), number.Draw(t, "b")
		x, _ := new(big.Rat).SetString(a)
		y, _ := new(big.Rat).SetString(b)
		if got := strings.Compare(exact.NumberKey(a), exact.NumberKey(b)); got != x.Cmp(y) {
			t.Fatalf("the keys compare as %d", got)
		}
	})
}

func TestAFloatStandsForItsShortDecimalOrElseItsBinaryValue(t *testing.T) {
	t.Parallel()
	for float, number := range map[string]string{"1e+30": "1" + strings.Repeat("0", 30), "0.1": "0.1", "1.8446744073709552e+19": "18446744073709551616"} {
		if exact.FloatKey(float) != exact.NumberKey(number) {
			t.Errorf("%s is not %s", float, number)
		}
	}
	if exact.FloatKey("-inf") >= exact.NumberKey("-1e999") || exact.FloatKey("inf") <= exact.NumberKey("1e999") {
		t.Error("an infinity is among the numbers")
	}
}

func TestAResultIsBounded(t *testing.T) {
	t.Parallel()
	huge := new(big.Int).Lsh(big.NewInt(1), exact.MaxBits-1)
	if err := exact.Operators[exact.Multiply](new(big.Int), huge, big.NewInt(2)); !errors.Is(err, exact.ErrTooLarge) {
		t.Errorf("%v", err)
	}
	if err := exact.Operators[exact.ShiftLeft](new(big.Int), huge, huge); !errors.Is(err, exact.ErrShift) {
		t.Errorf("%v", err)
	}
}
