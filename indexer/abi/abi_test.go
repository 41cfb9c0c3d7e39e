package abi_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	gethabi "github.com/ethereum/go-ethereum/accounts/abi"

	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/abi"
)

func TestRealFilesGiveTheSignaturesThatGethDoes(t *testing.T) {
	t.Parallel()
	for _, file := range Corpus(t, "abis/*/*.json") {
		ours := Must(abi.Parse(ReadFile(t, file)))(t)
		theirs := Must(gethabi.JSON(strings.NewReader(string(ours.JSON))))(t)
		if len(ours.Events) != len(theirs.Events) || len(ours.Functions) != len(theirs.Methods) || len(ours.Events)+len(ours.Functions) == 0 {
			t.Errorf("%s: %d events and %d functions, but go-ethereum finds %d and %d", file, len(ours.Events), len(ours.Functions), len(theirs.Events), len(theirs.Methods))
		}
		for _, e := range ours.Events {
			Must(theirs.EventByID(e.ID))(t)
		}
		for _, f := range ours.Functions {
			Must(theirs.MethodById(f.ID[:4]))(t)
		}
	}
}

func TestContainers(t *testing.T) {
	t.Parallel()
	const array = `[{"type":"event","name":"Ping","inputs":[{"name":"n","type":"uint"}]}]`
	quoted := string(Must(json.Marshal(array))(t))
	for name, file := range map[string]string{
		"truffle":          `{"contractName":"A","abi":` + array + `,"metadata":"{}"}`,
		"etherscan getabi": `{"status":"1","message":"OK","result":` + quoted + `}`,
		"etherscan source": `{"status":"1","result":[{"SourceCode":"","ABI":` + quoted + `}]}`,
		"tron":             `{"abi":{"entrys":` + strings.Replace(array, "event", "Event", 1) + `}}`,
		"signatures":       `{"abi":["event Ping(uint n)"]}`,
		"sourcify v2":      `{"match":"match","metadata":{"output":{"abi":` + array + `}}}`,
	} {
		if a, err := abi.Parse([]byte(file)); err != nil || a.Events[0].Signature != "Ping(uint256)" {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestBrokenFilesNameTheCause(t *testing.T) {
	t.Parallel()
	for file, want := range map[string]string{
		"[\n{,}]":        "line 2",
		`{"bytecode":1}`: "found no ABI",
		`{"status":"0","result":"Contract source code not verified"}`: "not verified",
		`[5]`:                                   "not a list of",
		`["event Ping(uint n"]`:                 `"event Ping(uint n" is not a signature`,
		`["Ping(uint indexed n)"]`:              `write "event" before it`,
		`["struct A { A a; }", "event E(A a)"]`: "nested",
	} {
		_, err := abi.Parse([]byte(file))
		WantError(t, err, want)
	}
}

func TestAnEntryIsReadOrNamedAsUnusable(t *testing.T) {
	t.Parallel()
	event := func(kind string) string {
		return fmt.Sprintf(`{"type":"event","name":"E","inputs":[{"name":"a","type":%q}]}`, kind)
	}
	for entry, want := range map[string]string{
		`{"type":"event","name":"../x"}`:         "not a Solidity name",
		`{"type":"evnet","name":"E"}`:            `"evnet" is not a type of entry`,
		event("Game.State"):                      `"Game.State" is not an ABI type`,
		event("uint7"):                           "not an ABI type",
		event("uint08"):                          "not an ABI type",
		event("bytes33"):                         "not an ABI type",
		event("bool[0]"):                         "not an ABI type",
		event("tuple"):                           "a tuple has no components",
		event("tuple[2][]"):                      "a tuple has no components",
		event("uint256[9999999][9999999]"):       "more than 16 MiB",
		event("bool" + strings.Repeat("[]", 99)): "nested",
		`"event E(bool indexed, bool indexed, bool indexed, bool indexed)"`: "more indexed parameters",
	} {
		a := Must(abi.Parse([]byte(`["event Good()",` + entry + `]`)))(t)
		if a.Events[0].Signature != "Good()" || a.Events[0].Defect != nil {
			t.Errorf("%s spoilt its neighbour", entry)
		}

		if len(a.Unreadable) > 0 {
			WantError(t, a.Unreadable[0].Err, want)
		} else {
			WantError(t, a.Events[1].Defect, want)
		}
	}
}

func declarations(entries []*abi.Entry) string {
	var all []string
	for _, e := range entries {
		all = append(all, e.Declaration())
	}
	return strings.Join(all, " ")
}

func TestAListOfSignaturesIsAnABI(t *testing.T) {
	t.Parallel()
	a := Must(abi.Parse([]byte(`[
		"constructor(string name) payable", "receive() external payable", "fallback()", "error Short(uint have)",
		"event Filled(address indexed maker, Order[2] orders);",
		"struct Order { Price price; address payable to; }", "struct Price { uint128 base; uint128 quote; }",
		"event Noted(bytes4 indexed what) anonymous",
		"function fill(tuple(uint a, bool b)[] calldata steps) external view returns (uint, (bool, bool) pair) @29000",
		"owner()",
		{"type": "event", "name": "Plain", "inputs": []}]`)))(t)

	// The array that goes into a bundle is an ordinary one.
	for _, a := range []*abi.ABI{a, Must(abi.Parse(a.JSON))(t)} {
		if got := declarations(a.Events); got != "Filled(address indexed,((uint128,uint128),address)[2]) Noted(bytes4 indexed) Plain()" {
			t.Error(got)
		}
		if got := declarations(a.Functions); got != "fill((uint256,bool)[]) owner()" {
			t.Error(got)
		}
		if !a.Events[1].Anonymous || a.Events[0].Inputs[1].Type.Elem.Fields[1].Name != "to" || len(a.Unreadable) > 0 {
			t.Errorf("read as %s", a.JSON)
		}
	}
}

func TestStructsCannotExpandWithoutEnd(t *testing.T) {
	t.Parallel()
	lines := []string{"event E(S0 s)", "struct S30 { bool b; }"}
	for i := range 30 {
		lines = append(lines, fmt.Sprintf("struct S%d { S%d a; S%[2]d b; }", i, i+1))
	}
	_, err := abi.Parse(Must(json.Marshal(lines))(t))
	WantError(t, err, "expand to more than")
}

func TestMergedFilesKeepEachEntryOnce(t *testing.T) {
	t.Parallel()
	var parts []*abi.ABI
	for _, file := range []string{`["event A(uint first)"]`, `[ ]`, `["event A(uint second)", "event A(uint indexed)", "f()"]`} {
		parts = append(parts, Must(abi.Parse([]byte(file)))(t))
	}

	merged := abi.Merge(parts...)
	for _, a := range []*abi.ABI{merged, Must(abi.Parse(merged.JSON))(t)} {
		if declarations(a.Events) != "A(uint256) A(uint256 indexed)" || a.Events[0].Inputs[0].Name != "first" || len(a.Functions) != 1 {
			t.Errorf("merged into %s", a.JSON)
		}
	}
}

func TestSignaturesAsPeopleWriteThem(t *testing.T) {
	t.Parallel()
	e := Must(abi.ParseSignature("function swap((uint a, bool b)[] steps, address to) view returns (string memory, uint out)"))(t)
	if e.Signature != "swap((uint256,bool)[],address)" || abi.TypeList(e.Outputs) != "(string,uint256)" || e.Outputs[0].Name != "" {
		t.Errorf("%s returns %v", e.Signature, e.Outputs)
	}

	for _, text := range []string{"swap", "swap(uint", "f() return (uint)", "f() returns uint", "f() returns (uint7)", "f(uint,)"} {
		if _, err := abi.ParseSignature(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestCallsAreEncodedAsGethEncodesThem(t *testing.T) {
	t.Parallel()
	const signature = "f(int16,string,bool,bytes,bytes2)"
	file := Must(abi.Parse([]byte(`["` + signature + `"]`)))(t)
	theirs := Must(gethabi.JSON(strings.NewReader(string(file.JSON))))(t)
	want := Must(theirs.Pack("f", int16(-300), "text", true, []byte{}, [2]byte{1, 2}))(t)

	got := Must(file.Functions[0].EncodeCall([]string{"-300", "text", "true", "0x", "0x0102"}))(t)
	if string(got) != string(want) {
		t.Errorf("got %x, want %x", got, want)
	}

	_, err := file.Functions[0].EncodeCall([]string{"32768", "", "true", "0x", "0x0102"})
	WantError(t, err, `"32768" is not a value of type int16`)
}
