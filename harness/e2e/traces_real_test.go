package e2e

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/mynah-indexer/mynah/harness/internal/live"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/segment"
)

func extracting(t Failer, chainID uint64, keys string) *nest.Nest {
	text := fmt.Sprintf("nest = {name = \"n\", chain = \"real\", chain_id = %d}\n[extract]\n%s\n", chainID, keys)
	return Must(nest.Load(nest.Bundle{"nest.toml": text}))(t)
}

// indexBlock records one real block, and replays it on every path and through the reference.
func indexBlock(t *testing.T, keys string, b *Block) *segment.Dataset {
	t.Helper()
	server := httptest.NewServer(&Node{ChainID: 1, Blocks: []*Block{b}})
	return roundTrip(t, extracting(t, 1, keys), server.URL, b.Number, server.Close)
}

// blockAround makes up a block for some traces, since the corpus has them without theirs.
// Its transactions are what the outermost frames say, in either dialect.
func blockAround(t Failer, number uint64, traces json.RawMessage) *Block {
	type message struct{ From, To, Value, Input, Init string }
	var frames []struct {
		Action, Result                     message
		TraceAddress                       []int
		BlockHash, TransactionHash, TxHash string
	}
	Check(t, json.Unmarshal(traces, &frames))

	hash := fmt.Sprintf("0x%064x", number)
	transactions := []any{}
	for _, f := range frames {
		hash = cmp.Or(f.BlockHash, hash)
		m := cmp.Or(f.Action, f.Result)
		if txHash := f.TransactionHash + f.TxHash; txHash != "" && len(f.TraceAddress) == 0 {
			transactions = append(transactions, map[string]any{
				"hash": txHash, "transactionIndex": len(transactions), "from": m.From, "to": m.To, "value": m.Value, "input": m.Input + m.Init,
			})
		}
	}

	block := map[string]any{"number": fmt.Sprintf("%#x", number), "hash": hash, "timestamp": "0x1", "transactions": transactions}
	return (&Block{Block: Must(json.Marshal(block))(t)}).Index(t)
}

// etlTraces returns ethereum-etl's rows, without its rewards, in the columns of traces.
func etlTraces(t Failer, file string) (all []map[string]string) {
	records := Must(csv.NewReader(bytes.NewReader(ReadFile(t, file))).ReadAll())(t)
	for _, record := range records[1:] {
		get := func(column string) string { return record[slices.Index(records[0], column)] }
		if get("trace_type") == "reward" {
			continue
		}

		all = append(all, map[string]string{
			"block_number":  get("block_number"),
			"tx_hash":       get("transaction_hash"),
			"tx_index":      get("transaction_index"),
			"trace_address": "[" + get("trace_address") + "]",
			"type":          strings.Replace(cmp.Or(get("call_type"), get("trace_type")), "suicide", "selfdestruct", 1),
			"from":          get("from_address"),
			"to":            get("to_address"),
			"value":         get("value"),
			"input":         cmp.Or(get("input"), "0x"),
			"success":       fmt.Sprint(get("status") == "1"),
		})
	}
	return all
}

func TestRealTracesInBothDialectsEqualEthereumETLs(t *testing.T) {
	t.Parallel()
	for _, dir := range Corpus(t, "traces/ethereum-etl/*") {
		result := func(name string) json.RawMessage {
			return ReadJSON[struct{ Result json.RawMessage }](t, filepath.Join(dir, name)).Result
		}
		want := etlTraces(t, filepath.Join(dir, "trace_block.expected.csv"))
		flat := blockAround(t, Quantity(t, want[0]["block_number"]), result("trace_block.json"))
		nested := *flat
		flat.TraceBlock = result("trace_block.json")
		nested.CallTracer = result("call_tracer.json")

		// The tracer of that time left out a selfdestruct's heir and balance. Such an answer
		// is refused, and the other dialect is used if the endpoint has it.
		if strings.HasSuffix(dir, "suicide") {
			server := httptest.NewServer(&Node{ChainID: 1, Blocks: []*Block{&nested}})
			o := liveRun(extracting(t, 1, "traces = true"), http.DefaultTransport)
			o.Settings.Endpoints = []string{server.URL}
			o.From = &nested.Number
			_, err := live.Backfill(background, o)
			server.Close()

			WantError(t, err, "lacks the heir or the balance of a selfdestruct")
			nested.TraceBlock = flat.TraceBlock
		}

		fromFlat, fromNested := indexBlock(t, "traces = true", flat), indexBlock(t, "traces = true", &nested)
		if diff := gocmp.Diff(string(Must(json.Marshal(fromFlat.Cuts))(t)), string(Must(json.Marshal(fromNested.Cuts))(t))); diff != "" {
			t.Errorf("%s: the dialects give other segments:\n%s", dir, diff)
		}

		got := storedRows(t, fromNested, "traces")
		for _, row := range got {
			maps.DeleteFunc(row, func(column, _ string) bool { return column == "block_hash" || column == "block_timestamp" })
		}
		if diff := gocmp.Diff(want, got); diff != "" {
			t.Errorf("%s:\n%s", dir, diff)
		}
	}
}

func TestErigonsLargeTracesDecode(t *testing.T) {
	t.Parallel()
	frames := uint64(0)
	for _, file := range Corpus(t, "traces/erigon/*[_e][Bb]lock*/*") {
		var exchanges []struct {
			Request struct {
				Method string
				Params []any
			}
			Response struct{ Result json.RawMessage }
		}
		Check(t, json.Unmarshal(ReadFile(t, file), &exchanges))
		request, traces := exchanges[0].Request, exchanges[0].Response.Result

		b := blockAround(t, Quantity(t, request.Params[0].(string)), traces)
		if request.Method == "trace_block" {
			b.TraceBlock = traces
		} else {
			b.CallTracer = traces
		}
		frames += indexBlock(t, "traces = true", b).Rows
	}

	if frames < 2700 {
		t.Errorf("only %d frames", frames)
	}
}

func TestARealBlocksTracesAgreeWithItsReceipts(t *testing.T) {
	t.Parallel()
	d := indexBlock(t, "traces = true\nreceipts = true\nblocks = true", ReadBlock(t, Corpus(t, "traces/mainnet-22244135.json.gz")[0]))

	succeeded := map[string]string{}
	gas := uint64(0)
	for _, receipt := range storedRows(t, d, "receipts") {
		succeeded[receipt["tx_hash"]] = receipt["success"]
		gas += Quantity(t, receipt["gas_used"])
	}
	if header := storedRows(t, d, "blocks")[0]; fmt.Sprint(gas) != header["gas_used"] || len(succeeded) != 125 {
		t.Errorf("%d receipts used %d gas in %v", len(succeeded), gas, header)
	}

	for _, frame := range storedRows(t, d, "traces") {
		mustAgree := frame["trace_address"] == "[]" || frame["success"] == "true"
		if mustAgree && frame["success"] != succeeded[frame["tx_hash"]] {
			t.Errorf("its receipt says otherwise: %v", frame)
		}
	}
}

func TestRealReceiptsOfEveryChainGiveTheirFees(t *testing.T) {
	t.Parallel()
	filled := map[string]int{}
	for _, file := range Corpus(t, "blocks/*/*") {
		b := ReadBlock(t, file)
		var block struct{ Transactions []any }
		Check(t, json.Unmarshal(b.Block, &block))
		if len(block.Transactions) == 0 || !strings.HasPrefix(fmt.Sprint(block.Transactions[0]), "map") {
			continue
		}

		for i, row := range storedRows(t, indexBlock(t, "receipts = true", b), "receipts") {
			var receipt map[string]any
			Check(t, json.Unmarshal(b.Receipts[i], &receipt))

			for column, key := range map[string]string{"gas_used": "gasUsed", "effective_gas_price": "effectiveGasPrice", "l1_fee": "l1Fee", "gas_used_for_l1": "gasUsedForL1"} {
				want, given := new(big.Int).SetString(fmt.Sprint(receipt[key]), 0)
				if given && row[column] != want.String() {
					t.Errorf("%s: %s is %s, not %s", file, column, row[column], want)
				}
				if given {
					filled[column]++
				}
			}
		}
	}

	if filled["gas_used"] < 500 || filled["l1_fee"] == 0 || filled["gas_used_for_l1"] == 0 {
		t.Error(filled)
	}
}
