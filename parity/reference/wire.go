package reference

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math/big"
	"strconv"
	"strings"
)

// quantity is a number in decimal without leading zeros, or empty if it is missing.
type quantity string

func (q *quantity) UnmarshalJSON(raw []byte) error {
	written := string(bytes.Trim(raw, `"`))
	if written == "null" || written == "" {
		return nil
	}

	number, ok := parseInteger(written)
	if !ok {
		return fmt.Errorf("%s is not a quantity", raw)
	}
	*q = quantity(number.String())
	return nil
}

func (q *quantity) value() *string {
	if *q == "" {
		return nil
	}
	return new(string(*q))
}

// rank is for sorting, where a missing quantity counts as zero.
func (q *quantity) rank() uint64 {
	number, _ := strconv.ParseUint(string(*q), 10, 64)
	return number
}

func parseInteger(written string) (*big.Int, bool) {
	digits, isHex := strings.CutPrefix(strings.ToLower(written), "0x")
	if !isHex {
		return new(big.Int).SetString(digits, 10)
	}
	if small, err := strconv.ParseUint(digits, 16, 64); err == nil {
		return new(big.Int).SetUint64(small), true
	}
	return new(big.Int).SetString(cmp.Or(digits, "0"), 16)
}

func hexOrNull(written string) *string {
	if written == "" {
		return nil
	}
	return new(strings.ToLower(written))
}

func addressOrNull(written string) *string {
	if len(written) <= len("0x") {
		return nil
	}
	return hexOrNull(written)
}

func hexNumber(number uint64) string {
	return "0x" + strconv.FormatUint(number, 16)
}

// ask makes a call whose answer may not be null.
func ask[T any](source Source, method string, params ...any) (*T, error) {
	raw, err := source.Call(method, params...)
	if err != nil {
		return nil, fmt.Errorf("%s %v: %w", method, params, err)
	}

	var answer *T
	if err := json.Unmarshal(raw, &answer); err != nil {
		return nil, fmt.Errorf("%s %v: %w", method, params, err)
	}
	if answer == nil {
		return nil, fmt.Errorf("%s %v: the answer is null", method, params)
	}
	return answer, nil
}
