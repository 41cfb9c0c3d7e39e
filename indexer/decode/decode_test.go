package decode_test

import (
	stdcmp "cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/google/go-cmp/cmp"

	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/abi"
	"github.com/mynah-indexer/mynah/indexer/decode"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// values decodes parameters into what their columns would hold, JSON parsed.
func values(t Failer, e *abi.Entry, topics []evm.Hash, data []byte) (out []any, flaws decode.Flaws, err error) {
	params := decode.Compile(e)
	table := rows.NewTable(rows.NewSchema("", params.Fields()))
	if flaws, err = params.Decode(topics, data, table.Columns); err != nil {
		return nil, flaws, err
	}
	out = []any{}
	for i, f := range table.Fields {
		var value any = table.Columns[i].Format(f.Type, 0)
		if f.Type == rows.JSON || f.Type == rows.Bool {
			Check(t, json.Unmarshal([]byte(value.(string)), &value))
		}
		out = append(out, value)
	}
	return out, flaws, nil
}

// expected respells a vector's value as the tables' rules say.
func expected(t *abi.Type, value any) any {
	switch t.Kind {
	case abi.Uint, abi.Int:
		n, ok := new(big.Int).SetString(fmt.Sprint(value), 0)
		if !ok {
			panic(value)
		}
		return n.String()
	case abi.Address, abi.Bytes, abi.FixedBytes:
		return strings.ToLower(value.(string))
	case abi.Array, abi.Slice, abi.Tuple:
		list := []any{}
		for i, item := range value.([]any) {
			if t.Kind == abi.Tuple {
				list = append(list, expected(t.Fields[i].Type, item))
			} else {
				list = append(list, expected(t.Elem, item))
			}
		}
		return list
	default:
		return value
	}
}

func TestEventVectors(t *testing.T) {
	t.Parallel()
	type vector struct {
		Name, Interface  string
		Data             hexutil.Bytes
		Topics           []evm.Hash
		Hashed           []bool
		NormalizedValues []any
	}
	vectors := ReadJSON[[]vector](t, Corpus(t, "abi-vectors/contract-events.json.gz")[0])
	for _, v := range vectors {
		events := Must(abi.Parse([]byte(v.Interface)))(t).Events
		event := events[slices.IndexFunc(events, func(e *abi.Entry) bool { return e.Name == "testEvent" })]
		if !event.Anonymous && event.ID != v.Topics[0] {
			t.Errorf("%s: wrong topic for %s", v.Name, event.Signature)
		}
		want := []any{}
		for i, p := range event.Inputs {
			if want = append(want, v.NormalizedValues[i]); !v.Hashed[i] {
				want[i] = expected(p.Type, want[i])
			}
		}
		got, _, err := values(t, event, v.Topics, v.Data)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v %s", v.Name, err, diff)
		}
	}
	t.Logf("%d vectors", len(vectors))
}

func TestValueVectors(t *testing.T) {
	t.Parallel()
	type vector struct {
		Name, Type string
		Value      any
		Encoded    hexutil.Bytes
	}
	for _, v := range ReadJSON[[]vector](t, Corpus(t, "abi-vectors/abi-v6.json.gz")[0]) {
		function := Must(abi.ParseSignature("f(" + v.Type + ")"))(t)
		got, _, err := values(t, function, nil, v.Encoded)
		if diff := cmp.Diff([]any{expected(function.Inputs[0].Type, v.Value)}, got); err != nil || diff != "" {
			t.Errorf("%s: %v %s", v.Name, err, diff)
		}
	}
}

// words builds data from hex: a plain word is padded on the left, one after > on the right, one after = not at all.
func words(text string) (data []byte) {
	for word := range strings.FieldsSeq(text) {
		switch word[0] {
		case '>':
			data = append(data, common.RightPadBytes(common.FromHex(word[1:]), 32)...)
		case '=':
			data = append(data, common.FromHex(word[1:])...)
		default:
			data = append(data, common.LeftPadBytes(common.FromHex(word), 32)...)
		}
	}
	return data
}

func TestIrregularData(t *testing.T) {
	t.Parallel()
	ones := strings.Repeat("ff", 32)
	for _, c := range []struct{ types, data, want string }{
		{"address", ones, "[0x" + ones[:40] + "] {true false}"},
		{"uint8", "100", "value is outside its type"},
		{"int8", "80", "value is outside its type"},
		{"int8,int256", ones + " >80", "[-1 -57896044618658097711785492504343953926634992332820282019728792003956564819968] {false false}"},
		{"uint64,uint128", ones[:16] + " 8ac7230489e800000", "[18446744073709551615 160000000000000000000] {false false}"},
		{"bool", "2", "value is outside its type"},
		{"bytes1", ">0101", "value is outside its type"},
		{"fixed168x10,ufixed8x1", ones + " 7b", "[-0.0000000001 12.3] {false false}"},
		{"uint256", "=01", "data is too short"},
		{"bytes", "20 2 =abcd", "[0xabcd] {false false}"},
		{"bytes", "20 3 =abcd", "points outside the data"},
		{"bytes", ones, "points outside the data"},
		{"uint8[]", "20 " + ones[:14], "points outside the data"},
		{"string", "20 4 >6100fffe", "[a\x00\ufffd\ufffd] {false true}"},
		{"(uint8 a,string b)", "20 1 40 1 >22", `[map[a:1 b:"]] {false false}`},
		{"uint8[][][][][]", "20 40" + strings.Repeat(" 0", 200), "[[["},
		{"bytes[]", "20 100" + strings.Repeat(" 2000", 256) + " 4000" + strings.Repeat(" 1", 512), "expands beyond the limit"},
	} {
		decoded, flaws, err := values(t, Must(abi.ParseSignature("f("+c.types+")"))(t), nil, words(c.data))
		got := fmt.Sprint(decoded, flaws)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %.200q, want %q", c.types, got, c.want)
		}
	}
}

// plain unwraps the {type, value} pairs in which the older vectors spell values.
func plain(value any) any {
	switch v := value.(type) {
	case map[string]any:
		return plain(v["value"])
	case []any:
		for i := range v {
			v[i] = plain(v[i])
		}
	}
	return value
}

func TestCalldataVectors(t *testing.T) {
	t.Parallel()
	type vector struct {
		Name, Types, Values, NormalizedValues string
		Result                                hexutil.Bytes
	}
	for _, file := range Corpus(t, "abi-vectors/contract-interface*") {
		for _, v := range ReadJSON[[]vector](t, file) {
			var types []string
			var listed []any
			Check(t, errors.Join(json.Unmarshal([]byte(v.Types), &types), json.Unmarshal([]byte(stdcmp.Or(v.NormalizedValues, v.Values)), &listed)))
			function, want := Must(abi.ParseSignature("f("+strings.Join(types, ",")+")"))(t), []any{}
			for i, p := range function.Inputs {
				want = append(want, expected(p.Type, plain(listed[i])))
			}
			got, _, err := values(t, function, nil, v.Result)
			if diff := cmp.Diff(want, got); err != nil || diff != "" {
				t.Errorf("%s: %v %s", v.Name, err, diff)
			}
		}
	}
}
