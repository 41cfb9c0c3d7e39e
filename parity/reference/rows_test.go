package reference

import (
	"encoding/json"
	"fmt"
	"testing"
)

const (
	v0       = "QmbFMke1KXqnYyBBWxB74N4c5SBnJMVAiMNRcGu6x1AwQH"
	contract = `contracts = [{alias = "c", abi = "a.json", address = "0x0000000000000000000000000000000000000001"}]` + "\n"
	testABI  = `[{"type":"event","name":"Ping","inputs":[{"name":"n","type":"uint8"}]},
		{"type":"event","name":"Made","inputs":[{"name":"child","type":"address"},{"name":"ok","type":"bool"}]},
		{"type":"function","name":"post","inputs":[{"name":"payload","type":"bytes"}]}]`
	ping = "Ping(uint8)"
	made = "Made(address,bool)"
)

func TestEvents(t *testing.T) {
	t.Parallel()
	source := &fakeSource{
		logs: map[uint64][]json.RawMessage{
			1: {
				fakeLog(1, 2, ping, word(2)), fakeLog(1, 1, ping, word(1)), fakeLog(1, 2, ping, word(2)),
				fakeLog(1, 3, ping, word(256)), fakeLog(1, 4, ping, word(4), `"removed":true`),
				fakeLog(2, 5, ping, word(5), `"blockTimestamp":null`),
			},
			2: {fakeLog(1, 0, ping, word(6), `"blockTimestamp":"0x0"`, `"transactionHash":"0x`+word(0)+`"`)},
		},
		answers: map[string]string{`eth_getBlockByNumber["0x2",false]`: `{"timestamp":112}`},
	}
	tables := allRows(t, contract, source, 0, 9)
	expect(t, tables["c__ping"], "block_number block_hash block_timestamp tx_hash tx_index log_index n",
		"1 0xb1 100 0xa1 0 1 1", "1 0xb1 100 0xa1 0 2 2", "2 0xb1 112 NULL NULL 0 6")
	expect(t, tables["logs_raw"], "log_index topics data", `3 ["`+signatureHash(ping)+`"] 0x`+word(256))
}

func TestFactories(t *testing.T) {
	t.Parallel()
	nest := contract + `templates = [{name = "t", abi = "a.json", events = ["Ping"]}]
		factories = [{watch = "t", event = "Made", child_param = "child", template = "t"},
			{watch = "c", event = "Made", child_param = "child", template = "t"}]`
	source := &fakeSource{logs: map[uint64][]json.RawMessage{
		1: {fakeLog(1, 0, made, word(2)+word(1)), fakeLog(1, 1, made, word(9)+word(2)), fakeLog(2, 2, ping, word(1))},
		5: {fakeLog(2, 0, ping, word(2)), fakeLog(4, 1, ping, word(3)), fakeLog(9, 2, ping, word(4))},
		6: {fakeLog(4, 0, ping, word(5)), fakeLog(3, 1, made, word(4)+word(1)), fakeLog(2, 2, made, word(3)+word(1))},
	}}
	tables := allRows(t, nest, source, 5, 6)
	expect(t, tables["t__ping"], "address n", address(2)+" 2", address(4)+" 5")
	expect(t, tables["t__made"], "child")
}

func TestEthCalls(t *testing.T) {
	t.Parallel()
	nest := contract + `nest = {block_timestamps = false}
		calls = [{name = "again", on = "each", contract = "c", signature = "f(bytes)", args = ["{result}"]},
			{name = "each", on = "c__ping", contract_column = "{address}", signature = "f(uint)", args = ["{n}"]},
			{name = "supply", contract = "c", calldata = "0x18160DDD", every = 10, start = 5}]`
	call := func(data, block string) string {
		return fmt.Sprintf(`eth_call[{"data":%q,"gas":"0x2faf080","to":%q},%q]`, data, address(1), block)
	}
	source := &fakeSource{
		logs: map[uint64][]json.RawMessage{3: {fakeLog(1, 0, ping, word(7)), fakeLog(1, 1, ping, word(7))}},
		answers: map[string]string{
			call("0xb3de648b"+word(7), "0x3"):   "revert",
			call("0x18160ddd", "0xa"):           `"0xFF"`,
			`eth_getBlockByNumber["0xa",false]`: `{"hash":"0xba"}`,
		},
	}
	tables := allRows(t, nest, source, 0, 19)
	expect(t, tables["each"], "block_timestamp log_index result reverted", "- 0 NULL true", "- 1 NULL true")
	expect(t, tables["again"], "result")
	expect(t, tables["supply"], "block_number block_hash tx_hash result reverted", "10 0xba - 0xff false")
	if source.calls != 3 {
		t.Errorf("made %d calls, want 3", source.calls)
	}
}

func TestBodiesAndDocuments(t *testing.T) {
	t.Parallel()
	nest := contract + `extract = {top_level_calls = true, blocks = true, transactions = true}
		[[ipfs]]
		name = "docs"
		on = "c__call_post"
		cid_column = "payload"
		cid_json_path = "hash"
		[ipfs.rows]
		table = "items"
		max_rows = 2
		columns = [{name = "cid", type = "u64"}]`
	post := func(index int, path string) string {
		payload := `{"hash":"` + v0 + path + `"}`
		return fmt.Sprintf(`{"hash":"0xa%d","transactionIndex":%[1]d,"to":%q,"input":"%s%s%x"},`,
			index, address(1), signatureHash("post(bytes)")[:10], word(32)+word(len(payload)), payload)
	}
	source := &fakeSource{
		answers: map[string]string{
			`eth_getBlockByNumber["0x1",false]`: `{"hash":"0xb1","timestamp":"0x9","gasUsed":"0x0a","transactions":["0xa0"]}`,
			`eth_getBlockByNumber["0x1",true]`: `{"hash":"0xb1","timestamp":"0x9","transactions":[` +
				post(3, "/gone") + post(1, "/long") + post(0, "") + post(2, "") +
				`{"hash":"0xa4","transactionIndex":4,"type":"0x7E","to":"` + address(1) + `","input":"0x"}]}`,
			`eth_getTransactionReceipt["0xa0"]`: `{"status":"0x1"}`,
			`eth_getTransactionReceipt["0xa1"]`: `{"root":"0x11"}`,
			`eth_getTransactionReceipt["0xa2"]`: `{"status":"0x0"}`,
			`eth_getTransactionReceipt["0xa3"]`: `{"status":1}`,
			`eth_getTransactionReceipt["0xa4"]`: `{"status":"0x01"}`,
		},
		documents: map[string]string{v0: `[{"cid":1,"cid":2},{}]`, v0 + "/long": `[{},{},{}]`},
	}
	tables := allRows(t, nest, source, 1, 1)
	expect(t, tables["blocks"], "block_timestamp gas_used base_fee_per_gas transaction_count", "9 10 NULL 1")
	expect(t, tables["transactions"][4:], "tx_index type gas_price input", "4 126 NULL 0x")
	expect(t, tables["c__call_post"], "tx_index success", "0 true", "1 NULL", "2 false", "3 true")
	expect(t, tables["calls_raw"], "tx_hash input success", "0xa4 0x true")
	expect(t, tables["docs"], "tx_index status verified content",
		`0 stored true [{"cid":1,"cid":2},{}]`, "1 malformed true NULL", "3 unresolved false NULL")
	expect(t, tables["items"], "tx_hash cid element cid_arg", "0xa0 "+v0+" 0 2", "0xa0 "+v0+" 1 NULL")
}

func BenchmarkLogs(b *testing.B) {
	const count = 1000
	source := &fakeSource{logs: map[uint64][]json.RawMessage{}}
	for i := range count {
		source.logs[1] = append(source.logs[1], fakeLog(1, i, made, word(i)+word(1), `"blockHash":"0x`+word(1)+`"`, `"transactionHash":"0x`+word(2)+`"`))
	}
	files := map[string]string{"nest.toml": contract, "a.json": testABI}
	for b.Loop() {
		if err := Rows(files, source, 1, 1, nil, func(uint64, map[string][]Row) error { return nil }); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.N*count)/b.Elapsed().Seconds(), "logs/s")
}
