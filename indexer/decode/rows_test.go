package decode_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/crypto"

	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/decode"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

var contract = numbered(1)

func numbered(n int) evm.Address { return common.BytesToAddress(word(n)) }

func spelled(n int) string { return fmt.Sprintf("0x%040x", n) }

// nestFiles has one contract, c, with the given ABI. more follows its keys, and may give its address.
func nestFiles(more string, signatures ...string) nest.Bundle {
	abiFile, _ := json.Marshal(append([]string{}, signatures...))
	config := "[nest]\nname = 'n'\nchain = 'c'\nchain_id = 5\n[[contracts]]\nalias = 'c'\nabi = 'c.json'\n"
	if !strings.HasPrefix(more, "address") {
		config += fmt.Sprintf("address = %q\n", contract)
	}
	return nest.Bundle{"nest.toml": config + more, "c.json": string(abiFile)}
}

func loadNest(t testing.TB, more string, signatures ...string) *nest.Nest {
	t.Helper()
	return Must(nest.Load(nestFiles(more, signatures...)))(t)
}

// topicsOf returns those of the nest's first event, with numbers for its indexed parameters.
func topicsOf(n *nest.Nest, values ...int) []evm.Hash {
	topics := []evm.Hash{n.Sources[0].Events[0].ID}
	for _, value := range values {
		topics = append(topics, evm.Hash(word(value)))
	}
	return topics
}

func encodeText(text string) []byte { return slices.Concat(word(32), word(len(text)), []byte(text)) }

// wantRows checks some columns of a table, and that the reference gives the same rows.
func wantRows(t *testing.T, chain *testChain, n *nest.Nest, table, columns string, want ...string) {
	t.Helper()
	batch := chain.decode(t, n)
	Check(t, chain.compare(batch, Must(n.Bundle())(t)))

	found := batch.Tables[slices.IndexFunc(batch.Tables, func(candidate *rows.Table) bool { return candidate.Name == table })]
	var got []string
	for row := range found.Len() {
		var cells []string
		for column := range strings.FieldsSeq(columns) {
			cells = append(cells, found.Row(row)[column])
		}
		got = append(got, strings.Join(cells, "|"))
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s (%s):\n got %q\nwant %q", table, columns, got, want)
	}
}

func TestOfTwinEventsTheSelectedOneIsDecoded(t *testing.T) {
	t.Parallel()
	n := loadNest(t, `events = ["Lent(uint8, uint16 indexed)"]`, "event Lent(uint8 indexed a, uint16 b)", "event Lent(uint8 a, uint16 indexed b)")
	chain := newTestChain()
	chain.addLog(1, contract, topicsOf(n, 5), word(6))
	wantRows(t, chain, n, n.Sources[0].Events[0].Table.Name, "a b", "6|5")
}

func TestATupleWithARepeatedNameIsAnArray(t *testing.T) {
	t.Parallel()
	n := loadNest(t, "", "event E(((uint8 x, uint8 x) inner, uint8 y) p)")
	chain := newTestChain()
	chain.addLog(1, contract, topicsOf(n), words("1 2 3"))
	wantRows(t, chain, n, "c__e", "p", `{"inner":["1","2"],"y":"3"}`)
}

func TestAListWithAnEndTakesItsAddressesUntilThen(t *testing.T) {
	t.Parallel()
	n := loadNest(t, fmt.Sprintf("address = [%q, %q]\nend_block = 2", spelled(3), spelled(1)), "event E()")
	chain := newTestChain()
	for _, block := range []uint64{2, 3} {
		for emitter := range 4 {
			chain.addLog(block, numbered(emitter), topicsOf(n), nil)
		}
	}
	wantRows(t, chain, n, "c__e", "block_number address", "2|"+spelled(1), "2|"+spelled(3))
}

func TestFiltersKeepWhatMatchesAnyEntry(t *testing.T) {
	t.Parallel()
	n := loadNest(t, `filters = [{event = "E", args = {a = [1, "2"], c = -1}}, {event = "E", args = {b = 9}}]`,
		"event E(uint8 indexed a, uint8 indexed b, int8 indexed c)")
	chain := newTestChain()
	for _, values := range [][]int{{1, 0, -1}, {2, 0, 1}, {3, 0, -1}, {3, 9, 0}, {2, 9, -1}, {1, 9}, {1}} {
		chain.addLog(1, contract, topicsOf(n, values...), nil)
	}

	wantRows(t, chain, n, "c__e", "a b c", "1|0|-1", "3|9|0", "2|9|-1")
	wantRows(t, chain, n, "logs_raw", "log_index reason", "5|wrong number of topics")
	if wanted := decode.NewEvents(n, nil).Wanted(chain.logs); len(wanted) != 4 {
		t.Errorf("%d logs are wanted", len(wanted))
	}
}

func TestAFilterHashesAnIndexedString(t *testing.T) {
	t.Parallel()
	n := loadNest(t, `filters = [{event = "E", args = {tag = "gold"}}]`, "event E(string indexed tag)")
	chain := newTestChain()
	for _, tag := range []string{"lead", "gold"} {
		chain.addLog(1, contract, append(topicsOf(n), crypto.Keccak256Hash([]byte(tag))), nil)
	}
	wantRows(t, chain, n, "c__e", "log_index", "1")
}

func TestEveryChildIsFound(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		params, childParam, data string
		want                     []int
	}{
		{"(uint id, address pool) info", "info.pool", "3 4", []int{4}},
		{"address[] pools", "pools", "20 2 3 5", []int{3, 5}},
		{"address[] pools", "pools", "20 3 3 5", nil},
		{"address, (string, address[2] two)[] all", "all[].two", "2 40 1 20 60 3 5 0", []int{3, 5}},
		{"(address, (address, address)) x", "x.arg1.arg0", "3 4 5", []int{4}},
	} {
		more := "[[templates]]\nname = 't'\nabi = 'c.json'\n[[factories]]\nwatch = 'c'\nevent = 'Made'\ntemplate = 't'\nchild_param = '" + c.childParam + "'"
		n := loadNest(t, more, "event Made("+c.params+")", "event Ping()")
		chain := newTestChain()
		chain.addLog(1, contract, topicsOf(n), words(c.data))
		for emitter := range 7 {
			chain.addLog(2, numbered(emitter), []evm.Hash{n.Sources[0].Events[1].ID}, nil)
		}

		var want []string
		for _, child := range c.want {
			want = append(want, spelled(child))
		}
		wantRows(t, chain, n, "t__ping", "address", want...)
	}
}

func TestAnAnnouncementThatIsFilteredOutGivesNoChild(t *testing.T) {
	t.Parallel()
	n := loadNest(t, `filters = [{event = "Made", args = {kind = 1}}]
		[[templates]]
		name = "t"
		abi = "c.json"
		[[factories]]
		watch = "c"
		event = "Made"
		template = "t"
		child_param = "child"`, "event Made(uint8 indexed kind, address indexed child)")
	chain := newTestChain()
	chain.addLog(1, contract, topicsOf(n, 1, 5), nil)
	chain.addLog(1, contract, topicsOf(n, 2, 6), nil)
	chain.addLog(2, numbered(5), topicsOf(n, 0, 0), nil)
	chain.addLog(2, numbered(6), topicsOf(n, 0, 0), nil)
	wantRows(t, chain, n, "t__made", "address", spelled(5))
}

func TestChildrenKeepTheirEarliestBlock(t *testing.T) {
	t.Parallel()
	var children decode.Children
	children.Add([]decode.Child{{Address: numbered(1), Block: 9}, {Address: numbered(2), Block: 5}})
	first, changed := children.Add([]decode.Child{{Address: numbered(1), Block: 3}, {Address: numbered(2), Block: 7}})

	want := []decode.Child{{Address: numbered(1), Block: 3}, {Address: numbered(2), Block: 5}}
	if got := children.Before(10); first != 3 || !changed || !slices.Equal(got, want) {
		t.Errorf("changed %t from block %d: %v", changed, first, got)
	}

	children.Forget(5)
	if _, changed := children.Add(want[1:]); !changed {
		t.Error("a child that was forgotten is still known")
	}
}

func TestTypedCalls(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		returns, columns string
		result           []byte
		want             string
	}{
		{"uint8", "value reason", word(18), "18|NULL"},
		{"uint8", "value reason", word(256), "NULL|value is outside its type"},
		{"uint8", "value reason result", []byte{}, "NULL|the result is empty|0x"},
		{"uint8", "value reason reverted", nil, "NULL|the call reverted|true"},
		{"address", "value reason", word(-1), "NULL|value is outside its type"},
		{"string", "value reason", encodeText("USDC"), "USDC|NULL"},
		{"string", "value reason", words(">4d4b52"), "MKR|NULL"},
		{"string", "value reason", word(18), "NULL|offset or length points outside the data"},
		{"string", "value reason", encodeText("\xff"), "\ufffd|string is not valid UTF-8"},
		{"bytes32", "value", words(">4d"), "0x4d" + strings.Repeat("0", 62)},
		{"uint112 reserve, bool, uint8 result", "reserve value1 result_arg", words("5 1 2"), "5|true|2"},
		{"string a, bool b", "a b reason", words("40 2 0"), "NULL|NULL|value is outside its type"},
		{"uint8[] list", "list", words("20 2 1 2"), `["1","2"]`},
	} {
		n := loadNest(t, "[[calls]]\nname = 'x'\ncontract = 'c'\nevery = 2\nargs = [7]\nsignature = 'f(uint8) view returns ("+c.returns+")'")
		chain := newTestChain()
		chain.call = func(call evm.Call) evm.CallResult {
			if want := slices.Concat(crypto.Keccak256([]byte("f(uint8)"))[:4], word(7)); call.Data != string(want) {
				t.Errorf("the calldata is %x", call.Data)
			}
			return evm.CallResult{Data: c.result, Reverted: c.result == nil}
		}
		wantRows(t, chain, n, "x", c.columns, c.want, c.want)
	}
}

func TestPaddedReferencesNameTheirDocument(t *testing.T) {
	t.Parallel()
	files := nestFiles("[[ipfs]]\nname = 'docs'\non = 'c__e'\ncid_column = 'uri'", "event E(string uri)")
	n := Must(nest.Load(files))(t)
	chain := newTestChain()
	for _, format := range []string{"ipfs://%s", " ipfs://%s", "ipfs://%s \r\n", "\ufeffIPFS://%s\x00", "ar://%s", "%s and more"} {
		chain.addLog(1, contract, topicsOf(n), encodeText(fmt.Sprintf(format, someCID)))
	}
	wantRows(t, chain, n, "docs", "log_index cid", "0|"+someCID, "1|"+someCID, "2|"+someCID, "3|"+someCID)

	d := n.Derived[0].Document
	if _, withoutCID := decode.CountMentions(d, chain.decode(t, n).Tables[n.TableIndex(d.On)]); withoutCID != 2 {
		t.Errorf("%d values are said to name no CID", withoutCID)
	}

	older := Must(nest.LoadFor(files, nest.Stamp{Identity: n.Identity(), Decoding: 1}))(t)
	wantRows(t, chain, older, "docs", "log_index", "0")
}

func TestOnlyValuesThatShouldNameADocumentAreCounted(t *testing.T) {
	t.Parallel()
	n := loadNest(t, "[[ipfs]]\nname = 'docs'\non = 'c__e'\ncid_column = 'j'\ncid_json_path = 'hash'\njson_match = {topic = 'a'}", "event E(string j)")
	chain := newTestChain()
	for _, value := range []string{`{"topic":"a","hash":" ` + someCID + `"}`, `{"topic":"b"}`, `{"topic":"a"}`, `{"topic":`} {
		chain.addLog(1, contract, topicsOf(n), encodeText(value))
	}

	d := n.Derived[0].Document
	mentions, withoutCID := decode.CountMentions(d, chain.decode(t, n).Tables[n.TableIndex(d.On)])
	if len(mentions) != 1 || withoutCID != 2 {
		t.Errorf("%d mentions, and %d values without a CID", len(mentions), withoutCID)
	}
}

func TestBothDecodersDrawTheLimitOfExpansionAtOnePlace(t *testing.T) {
	t.Parallel()
	n := loadNest(t, "", "event E(bytes[] all)")
	chain := newTestChain()

	// Every element points at the same 1,024 bytes. The row takes 32 + 1,056 an element, and may take 16 × (1,120 + 32 an element) + 4,096.
	for _, elements := range []int{40, 41} {
		offsets := slices.Repeat(word(32*elements), elements)
		chain.addLog(1, contract, topicsOf(n), slices.Concat(word(32), word(elements), offsets, word(1024), make([]byte, 1024)))
	}
	wantRows(t, chain, n, "logs_raw", "log_index reason", "1|data expands beyond the limit")
}
