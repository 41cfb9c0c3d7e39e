package nest_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/nest"
)

// withAddress returns a nest whose contract has the given value of address, and a file list.txt. In both, <A> and <B> stand for two addresses.
func withAddress(value, file string) nest.Bundle {
	fill := strings.NewReplacer("<A>", wallet, "<B>", other).Replace
	files := withABI("", transfer)
	files["nest.toml"] = strings.Replace(base, `"0x8236a87084f8b84306f72007f36f2618a5634494"`, fill(value), 1)
	files["list.txt"] = fill(file)
	return files
}

func TestAddressFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	want := Must(nest.Load(withAddress(`["<A>", "<B>"]`, "")))(t).Identity()
	for _, file := range []string{
		"<A>\n<B>\n",
		"\r\n  <B> \r\n\r\n<A>\r\n<B>",
		"<A>\r<B>\r",
		"# Pools, without 0x00000000000000000000000000000000000000c3\n<A> # the first\n// and\n<B>",
		"Our pools\n\nname,address,share\n\"Smith, J.\",<A>,1.5E+21\nvitalik.eth,\"<B>\",2\n,,\n",
		"address;name\n<A>;0x Protocol\n<B>;b",
		"<A>, <B>",
		"\"<A>\",\n\"<B>\",\n",
		"[\n \"<A>\",\n \"<B>\"\n]",
		strings.ToUpper(wallet) + "\n" + other[2:],
	} {
		n, err := nest.Load(withAddress(`"list.txt"`, file))
		if err != nil || n.Identity() != want {
			t.Errorf("%q is read otherwise: %v", file, err)
		}
	}
}

func TestAnAddressFileInDoubtIsRefused(t *testing.T) {
	t.Parallel()
	var tooMany strings.Builder
	for i := range 100_001 {
		fmt.Fprintf(&tooMany, "%q,", fmt.Sprintf("0x%040x", i))
	}

	for file, want := range map[string]string{
		"":                                "has no address",
		"address\n":                       "has no address",
		"[]":                              "has no address",
		wallet[:41] + "\n<B>":             "list.txt:1: \"" + wallet[:41] + "\" is not an address",
		"<A>," + other + "0":              "is not an address",
		"address\n1.23457E+47\n<B>":       "list.txt:2:",
		"vitalik.eth\n<B>":                "list.txt:1:",
		"<A>\nthe treasury\n<B>":          "list.txt:2: the line has no address",
		"pool,token\n<A>,<B>\n<B>,<A>":    "keep only one column",
		"pool,token\n<A>,<B>":             "keep only one column",
		`[{"address": "<A>"}]`:            "not a JSON array of addresses",
		"[" + tooMany.String() + `"<A>"]`: "a list may have 100000",
	} {
		wantRefusal(t, withAddress(`"list.txt"`, file), "nest.toml:8:", want)
	}
}

func TestMistakesInTheKeyAddress(t *testing.T) {
	t.Parallel()
	for value, want := range map[string]string{
		`[]`:                  "the list of addresses is empty",
		`""`:                  "is not an address",
		`"0x1234…"`:           "is not an address: that is 0x and 40 hex digits",
		`"lost.txt"`:          "cannot be read as a file",
		"[\"<A>\",\n\"0x1\"]": "nest.toml:9:",
		`5`:                   "must be text in quotes",
	} {
		wantRefusal(t, withAddress(value, ""), want)
	}

	files := withAddress(`["<A>", "<B>"]`, "")
	files["nest.toml"] += "[[calls]]\nname = 'x'\ncontract = 'c'\nsignature = 'f()'"
	wantRefusal(t, files, "contract c has 2 addresses")
}

func TestAListOfOneIsThatAddress(t *testing.T) {
	t.Parallel()
	if Must(nest.Load(withAddress(`["<A>"]`, "")))(t).Identity() != Must(nest.Load(withAddress(`"<A>"`, "")))(t).Identity() {
		t.Error("the identities differ")
	}
}

func TestABundleNeedsNoAddressFile(t *testing.T) {
	t.Parallel()
	files := withAddress(`"list.txt"`, "<A>\n<B>")
	files["nest.toml"] += "filters = [{event = 'Transfer', args = {to = 'list.txt'}}]"
	n := Must(nest.Load(files))(t)

	bundle := Must(n.Bundle())(t)
	if Must(nest.Load(bundle))(t).Identity() != n.Identity() || len(bundle) != 2 {
		t.Error(bundle)
	}
}
