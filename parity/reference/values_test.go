package reference

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

func TestDecoding(t *testing.T) {
	t.Parallel()
	const raw = "undecodable"
	ones := strings.Repeat("f", 64)
	for _, c := range []struct{ param, data, want string }{
		{`"uint"`, word(7), "7"},
		{`"uint24"`, word(1 << 24), raw},
		{`"int24"`, ones[:58] + "800000", "-8388608"},
		{`"int24"`, word(1 << 23), raw},
		{`"bool"`, word(2), raw},
		{`"address"`, ones, "0x" + ones[:40]},
		{`"bytes2"`, "abcd" + word(0)[4:], "0xabcd"},
		{`"bytes2"`, "abcd" + word(1)[4:], raw},
		{`"fixed128x2"`, ones, "-0.01"},
		{`"string"`, word(32) + word(4) + "61ffff00", "a\ufffd\ufffd\x00"},
		{`"bytes"`, word(32) + word(4) + "61", raw},
		{`"string[1]"`, "01" + word(32)[2:] + word(32) + word(0), raw},
		{`"uint8[][]"`, word(32) + word(40) + strings.Repeat(word(40*32), 40) + word(40) + strings.Repeat(word(1), 40), raw},
		{`"tuple[]","components":[{"name":"_","type":"uint8"},{"name":"b","type":"bool"}]`, word(32) + word(1) + word(5) + word(1), `[{"_":"5","b":true}]`},
		{`"tuple","components":[{"type":"uint8[2]"},{"name":"b","type":"bool"}]`, word(1) + word(2) + word(0), `[["1","2"],false]`},
	} {
		entries, err := rules(0).parseEntries(`[{"name":"f","inputs":[{"type":`+c.param+`}]}]`, "function", "", nil)
		if err != nil {
			t.Fatal(err)
		}
		got := raw
		if d, ok := entries[0].decode(nil, c.data); ok {
			got = *d.row["arg0"]
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.param, got, c.want)
		}
	}
}

func TestNames(t *testing.T) {
	t.Parallel()
	transfer := func(indexed string) string {
		return `{"type":"event","name":"Transfer","inputs":[{"type":"address","indexed":true},{"type":"address","indexed":true},{"type":"uint","indexed":` + indexed + `}]},`
	}
	entries, err := rules(0).parseEntries("["+transfer("false")+transfer("false")+transfer("true")+`{"type":"event","name":"setQoS","inputs":[
		{"name":"x_big","type":"bool"},{"name":"X","type":"uint72"},{"name":"x","type":"bool"},
		{"name":"Address","type":"bool"},{"name":"tx","type":"string","indexed":true}]}]`, "event", "c__", fixedEventColumns)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, e := range entries {
		got = append(got, e.table)
	}
	for _, p := range entries[2].params {
		got = append(got, p.column)
	}
	want := []string{"c__transfer_ddf2_i01", "c__transfer_ddf2_i012", "c__set_qo_s", "x_big_arg", "X", "x_arg", "Address_arg", "tx_hash_arg"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCalldata(t *testing.T) {
	t.Parallel()
	function, err := parseSignature("function f(uint n, string memory, int8) view returns ((bool ok, uint8)[] list)")
	if err != nil {
		t.Fatal(err)
	}
	if function.canonical != "f(uint256,string,int8)" || len(function.outputs) != 1 || function.outputs[0].Name != "list" {
		t.Errorf("read as %+v", function)
	}

	got, err := pack(function.inputs.fields, []string{"0x10", "a", "-1"})
	want := "0x" + word(16) + word(96) + strings.Repeat("f", 64) + word(1) + "61" + word(0)[2:]
	if err != nil || hexText(got) != want {
		t.Errorf("got %x, %v; want %s", got, err, want)
	}
}

func TestDocumentNames(t *testing.T) {
	t.Parallel()
	const v1 = "bafybeigdyrzt5sfp7udm7hu76uh7y26nf3efuylqabf3oclgtqy55fbzdi"
	for reference, want := range map[string]string{
		"ipfs://ipfs/" + v0 + "/a%20b//c/":     v0 + "/a b/c",
		" IPFS://" + v0 + "\n\x00":             v0,
		"/ipfs/" + v0:                          v0,
		"https://g.example/x/ipfs/" + v0 + "?": v0,
		"https://" + v1 + ".ipfs.g.example/a":  v1 + "/a",
		"https://g.example/" + v0:              "",
		v0[:45]:                                "",
	} {
		if got, _ := rules(0).documentName(reference); got != want {
			t.Errorf("%s: got %q, want %q", reference, got, want)
		}
	}
}

func TestTypedValues(t *testing.T) {
	t.Parallel()
	for _, c := range [][3]string{
		{"u64", `1e3`, "1000"}, {"u64", `"5.0"`, "5"}, {"u64", `-0e99999999999`, "0"}, {"u64", `1e20`, ""},
		{"u64", `-1`, ""}, {"i64", `-0.050e2`, "-5"}, {"i64", `1.5`, ""}, {"number", `"1.50E+3"`, "1.50E+3"},
		{"number", `"01"`, ""}, {"bool", `"true"`, ""}, {"string", `5`, ""},
	} {
		got := ""
		if value, ok := typedValue(c[0], json.RawMessage(c[1])); ok {
			got = *value
		}
		if got != c[2] {
			t.Errorf("%s as %s: got %q, want %q", c[1], c[0], got, c[2])
		}
	}
}
