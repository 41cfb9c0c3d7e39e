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
	const array = `[{"type":"event","name":"Ping","inputs":[{"name":"n","type":"uint"}]}]`
	quoted := string(Must(json.Marshal(array))(t))
	for name, file := range map[string]string{
		"truffle":          `{"contractName":"A","abi":` + array + `,"metadata":"{}"}`,
		"etherscan getabi": `{"status":"1","message":"OK","result":` + quoted + `}`,
		"etherscan source": `{"status":"1","result":[{"SourceCode":"","ABI":` + quoted + `}]}`,
		"sourcify v2":      `{"match":"match","metadata":{"output":{"abi":` + array + `}}}`,
	} {
		if a, err := abi.Parse([]byte(file)); err != nil || a.Events[0].Signature != "Ping(uint256)" {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestBrokenFilesNameTheCause(t *testing.T) {
	event := func(kind string) string {
		return fmt.Sprintf(`[{"type":"event","name":"E","inputs":[{"name":"a","type":%q}]}]`, kind)
	}
	for file, want := range map[string]string{
		"[\n{,}]":        "line 2",
		`{"bytecode":1}`: "found no ABI",
		`{"status":"0","result":"Contract source code not verified"}`: "not verified",
		`[{"type":"event","name":"../x","inputs":[]}]`:                "not a Solidity name",
		event("uint7"):                           `"uint7" is not an ABI type`,
		event("bytes33"):                         "not an ABI type",
		event("uint256[9999999][9999999]"):       "more than 16 MiB",
		event("bool" + strings.Repeat("[]", 99)): "nested",
	} {
		_, err := abi.Parse([]byte(file))
		WantError(t, err, want)
	}
}

func TestSignaturesAsPeopleWriteThem(t *testing.T) {
	e := Must(abi.ParseSignature("function swap((uint a, bool b)[] steps, address to)"))(t)
	if e.Signature != "swap((uint256,bool)[],address)" {
		t.Error(e.Signature)
	}
}
