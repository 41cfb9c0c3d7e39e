package nest_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/common"

	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/abi"
	"github.com/mynah-indexer/mynah/indexer/nest"
)

const (
	wallet = "0x00000000000000000000000000000000000000a1"
	other  = "0x00000000000000000000000000000000000000b2"

	transfer   = "event Transfer(address indexed from, address indexed to, uint value)"
	approval   = "event Approval(address indexed owner, address indexed spender, uint value)"
	firstTwin  = "event Lent(address indexed to, uint amount)"
	secondTwin = "event Lent(address to, uint indexed amount)"

	template = "\n[[templates]]\nname = 't'\nabi = 'a.json'\nevents = ['Ping']\n[[factories]]\nwatch = 'c'\ntemplate = 't'\n"
)

// withABI returns the base nest and more lines, with an ABI of the given signatures.
func withABI(more string, signatures ...string) nest.Bundle {
	file, _ := json.Marshal(signatures)
	return nest.Bundle{"nest.toml": base + more, "a.json": string(file)}
}

func wantTables(t *testing.T, files nest.Bundle, want string) *nest.Nest {
	t.Helper()
	n := Must(nest.Load(files))(t)
	if got := strings.Join(slices.Sorted(maps.Keys(columns(n))), " "); got != want {
		t.Errorf("tables %q, not %q, for\n%s", got, want, files["nest.toml"])
	}
	return n
}

func wantRefusal(t *testing.T, files nest.Bundle, parts ...string) {
	t.Helper()
	_, err := nest.Load(files)
	WantError(t, err, parts...)
}

func wantNote(t *testing.T, n *nest.Nest, part string) {
	t.Helper()
	if !strings.Contains(strings.Join(n.Notes, "\n"), part) {
		t.Errorf("no note has %q: %q", part, n.Notes)
	}
}

func TestEventsThatLookAlikeAreRefusedUntilOneIsSelected(t *testing.T) {
	t.Parallel()
	for _, selection := range []string{"", `events = ["Lent"]`, `events = ["Lent(address,uint)"]`} {
		wantRefusal(t, withABI(selection, firstTwin, secondTwin), "look the same on the chain", `events = ["Lent(address,uint256 indexed)"]`)
	}

	n := Must(nest.Load(withABI(`events = ["Lent(address,uint256 indexed)"]`, firstTwin, secondTwin)))(t)
	if events := n.Sources[0].Events; len(events) != 1 || !strings.HasSuffix(events[0].Table.Name, "_i1") {
		t.Errorf("tables: %v", columns(n))
	}

	// The number of topics tells a token's Transfer from an NFT's.
	nft := strings.Replace(transfer, "uint", "uint indexed", 1)
	wantTables(t, withABI("", transfer, nft), "c__transfer_ddf2_i01 c__transfer_ddf2_i012 logs_raw")

	wantRefusal(t, withABI("events = ['Ping']"+template+"event = 'Lent'\nchild_param = 'to'", firstTwin, secondTwin, "event Ping()"), "select only one")
}

func TestTwoContractsCannotReadOneLogDifferently(t *testing.T) {
	t.Parallel()
	own := "address = ['0x8236a87084f8b84306f72007f36f2618a5634494', '" + wallet + "']"
	for _, c := range []struct {
		first, second string
		refused       bool
	}{
		{"", own, true},
		{"", "", true},
		{"", "address = '" + wallet + "'", false},
		{"end_block = 9", own + "\nstart_block = 9", true},
		{"end_block = 9", own + "\nstart_block = 10", false},
	} {
		files := withABI(c.first+"\n[[contracts]]\nalias = 'd'\nabi = 'b.json'\n"+c.second, firstTwin)
		files["b.json"] = fmt.Sprintf("[%q]", secondTwin)
		if _, err := nest.Load(files); (err != nil) != c.refused {
			t.Errorf("%v for\n%s", err, files["nest.toml"])
		}
	}
}

func TestFunctionsWithOneSelectorAreRefusedUntilOneIsSelected(t *testing.T) {
	t.Parallel()
	functions := []string{"burn(uint256)", "collate_propagate_storage(bytes16)"}
	const extract = "[extract]\ntop_level_calls = true\n"
	wantRefusal(t, withABI(extract, functions...), "look the same on the chain")
	wantTables(t, withABI(extract+"selectors = ['burn']", functions...), "c__call_burn calls_raw")
}

func TestAnUnusableEntryMattersOnlyIfItIsSelected(t *testing.T) {
	t.Parallel()
	for params, cause := range map[string]string{"Game.State state": `"Game.State" is not an ABI type`, "tuple order": "a tuple has no components"} {
		entries := []string{transfer, "event Odd(" + params + ")", "function odd(" + params + ")", "function post()"}
		wantRefusal(t, withABI("", entries...), "nest.toml:9: event Odd of c cannot be indexed", cause, "list the events")
		wantRefusal(t, withABI("events = ['Odd']", entries...), "nest.toml:10: event Odd of c cannot be indexed", cause)

		const selected = "events = ['Transfer']\n[extract]\ntop_level_calls = true\n"
		wantRefusal(t, withABI(selected+"selectors = ['odd']", entries...), "function odd of c cannot be decoded", cause)
		n := wantTables(t, withABI(selected, entries...), "c__call_post c__transfer calls_raw logs_raw")
		wantNote(t, n, "function odd of c gets no table, and its calls go to calls_raw: "+cause)
	}
}

func TestAnAnonymousEventIsMentioned(t *testing.T) {
	t.Parallel()
	const anonymous = "event Note(bytes4 indexed what) anonymous"
	wantNote(t, wantTables(t, withABI("", transfer, anonymous), "c__transfer logs_raw"), "event Note of c is anonymous")
	wantRefusal(t, withABI("", anonymous), "no tables", "event Note of c is anonymous")

	if n := wantTables(t, withABI("events = ['Transfer']", transfer, anonymous), "c__transfer logs_raw"); len(n.Notes) > 0 {
		t.Error(n.Notes)
	}
}

func TestSeveralABIFilesAreOneContract(t *testing.T) {
	t.Parallel()
	files := withABI("", transfer)
	files["nest.toml"] = strings.Replace(base, `"a.json"`, `["a.json", "proxy.json"]`, 1)
	files["proxy.json"] = fmt.Sprintf(`{"abi": ["event Upgraded(address indexed to)", %q]}`, transfer)
	n := wantTables(t, files, "c__transfer c__upgraded logs_raw")

	single := Must(nest.Load(withABI("", "event Upgraded(address indexed to)", transfer)))(t)
	if n.Identity() != single.Identity() {
		t.Error("the identity depends on how the ABI is split")
	}

	files["proxy.json"] = "["
	wantRefusal(t, files, "proxy.json: line 1")
}

func TestTheWayToChildrenIsChecked(t *testing.T) {
	t.Parallel()
	const made = "event Made((uint id, address pool, address a, address a) info, address[] indexed hashed, uint[] ids)"
	for childParam, want := range map[string]string{
		"info":      `name one of its fields, as in "info.pool"`,
		"info.pol":  `the nearest is "pool"`,
		"info.id":   "is a uint256, not an address",
		"info.a":    "either of two fields",
		"hashed":    "keeps only the hash",
		"ids":       "not an address",
		"ids.first": "names no field",
	} {
		wantRefusal(t, withABI(template+"event = 'Made'\nchild_param = '"+childParam+"'", made, "event Ping()"), want)
	}
}

func TestFiltersChooseTheEvents(t *testing.T) {
	t.Parallel()
	to := "{event = 'Transfer', args = {to = '" + wallet + "'}}"
	wantTables(t, withABI("filters = ["+to+"]", transfer, approval), "c__transfer logs_raw")
	wantTables(t, withABI("filters = ["+to+", {event = 'Approval'}]", transfer, approval), "c__approval c__transfer logs_raw")

	for more, want := range map[string]string{
		"events = ['Transfer', 'Approval']\nfilters = [" + to + "]": `add { event = "Approval(address indexed,address indexed,uint256)" }`,
		"events = ['Approval']\nfilters = [" + to + "]":             "in filters but not in events",
		"filters = [{event = 'Transfer', args = {value = 1}}]":      "is not indexed",
		"filters = [{event = 'Transfer', args = {too = 1}}]":        `the nearest is "to"`,
		"filters = [{event = 'Transfer', args = {to = []}}]":        "is empty",
		"filters = [{event = 'Transfer', args = {to = '0x12'}}]":    "is not an address",
		"filters = [{event = 'Tagged', args = {tag = [\n256]}}]":    `nest.toml:11: "256" is not a value of type uint8`,
		"filters = [{event = 'Tagged', args = {tag = 1.5}}]":        "a whole number",
		"filters = [{args = {to = 1}}]":                             "event is missing",
		"filters = [" + strings.Repeat(to+",", 101) + "]":           "may have 100",
		"start_block = 5\nend_block = 4":                            "before start_block",
	} {
		wantRefusal(t, withABI(more, transfer, approval, "event Tagged(uint8 indexed tag)"), want)
	}
}

func TestTypedCallsGetColumns(t *testing.T) {
	t.Parallel()
	const call = "[[calls]]\nname = 'x'\ncontract = 'c'\n"
	n := Must(nest.Load(withABI(call+"signature = 'slot0() returns (uint160 price, int24, bool reason)'", transfer)))(t)
	if got := columns(n)["x"]; got != "address:address calldata:hex result:hex reverted:bool price:wide value1:int64 reason_arg:bool reason:string" {
		t.Error(got)
	}

	for more, want := range map[string]string{
		"":                                       "either calldata, or a signature",
		"calldata = '0x00'\nsignature = 'f()'":   "either calldata, or a signature",
		"signature = 'f(uint)'":                  "takes 1 arguments",
		"signature = 'f(uint)'\nargs = ['{to}']": "needs `on`",
		"signature = 'f() returns (tuple)'":      "no components",
	} {
		wantRefusal(t, withABI(call+more, transfer), want)
	}
}

func TestTheIdentityFollowsTheMeaningOfTheNewerKeys(t *testing.T) {
	t.Parallel()
	filter := func(args string) string { return "{event = 'Transfer', args = {" + args + "}}," }
	to := filter("to = '" + wallet + "'")
	from := filter("from = '" + wallet + "'")
	const call = "[[calls]]\nname = 'x'\ncontract = 'c'\n"
	const children = template + "event = 'Made'\nchild_param = "

	// The nests of one group are the same, and differ from all others.
	groups := [][]string{
		{"events = ['Transfer']", "filters = [{event = 'Transfer'}]", "filters = [" + to + filter("") + "]"},
		{"events = ['Transfer']\nend_block = 7"},
		{"filters = [" + to + "]", "filters = [" + filter("to = ['"+wallet+"', '"+strings.ToUpper(wallet)+"']") + to + "]"},
		{"filters = [" + from + "]"},
		{"filters = [" + to + from + "]", "filters = [" + from + to + "]"},
		{call + "calldata = '0x313ce567'", call + "signature = 'decimals()'"},
		{call + "signature = 'decimals() returns (uint8)'", call + "signature = 'function decimals() view returns (uint8)'"},
		{call + "signature = 'decimals() returns (uint16)'"},
		{children + "'pair.a'"},
		{children + "'pair.b'"},
	}

	groupOf := map[string]int{}
	for i, group := range groups {
		for _, more := range group {
			n := Must(nest.Load(withABI(more, transfer, "event Made((address a, address b) pair)", "event Ping()")))(t)
			if earlier, seen := groupOf[n.Identity()]; seen && earlier != i {
				t.Errorf("%s is the same as %s", more, groups[earlier][0])
			}
			groupOf[n.Identity()] = i
		}
	}
	if len(groupOf) != len(groups) {
		t.Errorf("%d identities for %d groups", len(groupOf), len(groups))
	}
}

func TestADescriptionShowsWhatNarrowsANest(t *testing.T) {
	t.Parallel()
	n := Must(nest.Load(withABI("end_block = 9\nfilters = [{event = 'Transfer', args = {to = '"+wallet+"'}}]", transfer)))(t)
	got := fmt.Sprint(n.Describe())
	for _, want := range []string{"from 0 to 9", "only if to is " + common.HexToAddress(wallet).Hex(), "0x8236a87084f8B84306f72007F36F2618A5634494"} {
		if !strings.Contains(got, want) {
			t.Errorf("%s lacks %s", got, want)
		}
	}
}

func TestAScaffoldLoadsWhateverItsABIHas(t *testing.T) {
	t.Parallel()
	file := withABI("", transfer, firstTwin, secondTwin, "event Odd(tuple order)", "event Odder(Game.State)")["a.json"]
	scaffold := nest.Scaffold{Alias: "c", Chain: nest.ChainByID(1), ABI: Must(abi.Parse([]byte(file)))(t)}
	files := Must(scaffold.Files())(t)

	wantTables(t, files, "c__transfer logs_raw")
	if strings.Count(files["nest.toml"], "cannot be indexed") != 2 || strings.Count(files["nest.toml"], "looks like another") != 2 {
		t.Error(files["nest.toml"])
	}
}
