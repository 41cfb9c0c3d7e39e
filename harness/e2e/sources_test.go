package e2e

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/big"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mynah-indexer/mynah/harness/internal/live"
	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/source"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify"
	"github.com/mynah-indexer/mynah/verify/replay"
)

var everything = sim.New(sim.Config{Seed: 2, Workload: sim.Everything, Blocks: 90, Events: 150, Pairs: 3})

const bodies = "[extract]\nblocks = true\ntransactions = true\n"

func TestRealBlocksOfEveryKindGiveTheirTransactions(t *testing.T) {
	t.Parallel()
	withEvents, transactions := Must(nest.Load(commonEvents(t, bodies)))(t), 0
	// A node that has a block but none of its logs is refused by a nest that wants logs.
	files := commonEvents(t, bodies)
	files["nest.toml"] = strings.ReplaceAll(files["nest.toml"], "[[contracts]]\n", "[[contracts]]\nstart_block = 1_000_000_000_000\n")
	withoutEvents := Must(nest.Load(files))(t)

	for _, file := range append(append(Corpus(t, "blocks/*/*"), Corpus(t, "blocks-nonstandard/*/*")...), Corpus(t, "blocks-no-receipts/gnosis/*")...) {
		b := ReadBlock(t, file)
		var block struct{ Transactions []json.RawMessage }
		if Check(t, json.Unmarshal(b.Block, &block)); len(block.Transactions) > 0 && block.Transactions[0][0] != '{' {
			continue // the corpus has only the header
		}
		n := withEvents
		if strings.Contains(file, "no-receipts") {
			n = withoutEvents
		}
		server := httptest.NewServer(&Node{ChainID: 1, Blocks: []*Block{b}})
		if got := roundTrip(t, n, server.URL, b.Number, server.Close).Summary().Tables; got["blocks"] != 1 || got["transactions"] != uint64(len(block.Transactions)) {
			t.Errorf("%s: %v", file, got)
		}
		transactions += len(block.Transactions)
	}
	if transactions < 1000 {
		t.Errorf("only %d transactions", transactions)
	}
}

func TestBlocksAndTransactionsEqualEthereumETLs(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"block_with_logs", "blocks_with_transactions"} {
		dir, node, work := Corpus(t, "ethereum-etl/test_export_blocks_job/"+name)[0], &Node{ChainID: 1}, t.TempDir()
		for _, file := range Must(filepath.Glob(dir + "/web3_response*"))(t) {
			block := ReadJSON[struct{ Result json.RawMessage }](t, file).Result
			var header struct{ Number string }
			Check(t, json.Unmarshal(block, &header))
			node.Blocks = append(node.Blocks, &Block{Block: block, Number: Quantity(t, header.Number)})
		}
		Check(t, nest.Bundle{"nest.toml": "nest = {name = \"n\", chain = \"mainnet\", chain_id = 1}\n" + bodies}.WriteTo(work))
		server := httptest.NewServer(node)
		mynah(t, 0, "backfill", "--dir", work, "--rpc", server.URL, "--from", fmt.Sprint(node.Blocks[0].Number))
		server.Close()
		mynah(t, 0, "parity", "--dir", work, "--key", "number", "--against", dir+"/expected_blocks.csv", "--query",
			"SELECT block_number AS number, block_hash AS hash, block_timestamp AS timestamp, parent_hash, miner, gas_used, gas_limit, base_fee_per_gas, size, transaction_count FROM blocks")
		mynah(t, 0, "parity", "--dir", work, "--key", "hash", "--against", dir+"/expected_transactions.csv", "--query",
			"SELECT block_number, block_hash, block_timestamp, tx_hash AS hash, tx_index AS transaction_index, tx_from AS from_address, tx_to AS to_address, "+
				"type AS transaction_type, nonce, value, gas, gas_price, max_fee_per_gas, max_priority_fee_per_gas, input FROM transactions")
	}
}

func TestCalldataAndCallsAgainstARealNode(t *testing.T) {
	t.Parallel()
	g := startGeth(t)
	g.grow(34)
	n := Must(nest.Load(g.nest(`extract = {top_level_calls = true, contracts = ["token"], transactions = true}
calls = [{name = "balance", on = "token__transfer", contract = "token", signature = "balanceOf(address)", args = ["{to}"]},
	{name = "broken", contract = "token", calldata = "0x01", every = 16, start = 1}]`)))(t)
	d := roundTrip(t, n, g.url, 0, func() { Check(t, g.Close()) })
	for _, call := range storedRows(t, d, "token__call_transfer") {
		if (call["value"] != "0") != (call["success"] == "true") {
			t.Errorf("the token reverts exactly on a zero value: %v", call)
		}
	}
	totals, balances := map[string]*big.Int{}, storedRows(t, d, "balance")
	for i, transfer := range storedRows(t, d, "token__transfer") {
		value, _ := new(big.Int).SetString(transfer["value"], 10)
		totals[transfer["to"]] = value.Add(value, cmp.Or(totals[transfer["to"]], new(big.Int)))
		if balances[i]["result"] != fmt.Sprintf("0x%064x", value) {
			t.Errorf("%v is not the balance at its block, %s", balances[i], value)
		}
	}
	if broken := storedRows(t, d, "broken"); len(balances) != 24 || d.Summary().Tables["token__call_transfer"] != 31 || len(broken) != 2 || broken[1]["reverted"] != "true" {
		t.Error(d.Summary().Tables, broken)
	}
}

func TestOnlyARevertIsAnAnswerToACall(t *testing.T) {
	t.Parallel()
	chain := sim.New(sim.Config{Seed: 1, Workload: sim.ERC20, Blocks: 3, Events: 3})
	files := chain.Nest("")
	files["nest.toml"] += "[[calls]]\nname = \"c\"\ncontract = \"token\"\ncalldata = \"0x01\"\nevery = 2\n"
	for _, e := range ProviderErrors(t) {
		o := liveRun(Must(nest.Load(files))(t), Transport(func(r *http.Request) (*http.Response, error) {
			asked := RequestBody(r)
			if !strings.Contains(asked, "eth_call") || strings.Contains(asked, sim.GasProbe) {
				return sim.Node{Chain: chain}.RoundTrip(r)
			} else if r.URL.Host != "archive" {
				t.Error("a call went to the wrong endpoint")
			}
			return sim.Respond(r, e.Status, []byte(idPattern.ReplaceAllString(e.Body, idPattern.FindString(asked)))), nil
		}))
		o.Settings.StateEndpoints = []string{"http://archive"}
		tape := newTape(t, t.TempDir())
		if _, err := record(t, background, o, tape); (err == nil) != (e.Class == "reverted") {
			t.Errorf("%s: %v", e.ID, err)
		} else if err == nil {
			pathsAgree(t, tape, hashes(t, o.FS, data))
		}
	}
}

func TestAnUnresolvedDocumentIsNamedAndLaterResealed(t *testing.T) {
	t.Parallel()
	n := simNest(t, everything, "seal_span = 40\nseal_rows = 70")
	want := cleanRun(t, everything, n, nil, nil)
	for _, path := range indexer.Paths {
		var down atomic.Bool
		var withheld sync.Map
		var log strings.Builder
		down.Store(true)
		o, tape := liveRun(n, Transport(func(r *http.Request) (*http.Response, error) {
			if r.Method == http.MethodGet && down.Load() && r.URL.Path[20]%2 == 0 {
				withheld.Store(strings.TrimPrefix(r.URL.Path, "/ipfs/"), true)
				return sim.Respond(r, http.StatusOK, []byte("Unable to retrieve content within timeout period")), nil
			}
			return sim.Node{Chain: everything}.RoundTrip(r)
		})), newTape(t, t.TempDir())
		o.Settings.Path, o.Log = path, slog.New(slog.NewTextHandler(&log, nil))
		for range 2 {
			result, err := record(t, background, o, tape)
			if !errors.Is(err, indexer.ErrUnresolved) || result.SealedThrough != 90 || result.Tables["readings"] == 0 || !strings.Contains(log.String(), "asking again for a document") {
				t.Fatal(result, err)
			}
			withheld.Range(func(name, _ any) bool { WantError(t, err, name.(string)); return true })
		}
		if Must(verify.Dataset(o.FS, data))(t).Status != reports.Unclear {
			t.Error("an incomplete dataset passed")
		}
		if _, err := verify.Paths(background, verify.PathsOptions{Options: replayRun(t, tape)}); !errors.Is(err, indexer.ErrUnresolved) {
			t.Error(err)
		}
		down.Store(false)
		Must(record(t, background, o, tape))(t)
		sameBytes(t, "resealed", want, o.FS)
		pathsAgree(t, tape, want)
		exact := replayRun(t, tape)
		Must(replay.Exact(background, exact))(t)
		sameBytes(t, "exact", want, exact.FS)
	}
}

func TestASecondGatewayIsAskedWhenTheFirstStalls(t *testing.T) {
	t.Parallel()
	n := simNest(t, everything, "")
	o, tape := liveRun(n, Transport(func(r *http.Request) (*http.Response, error) {
		if r.URL.Host == "stalls" {
			<-r.Context().Done()
			return nil, r.Context().Err()
		} else if r.URL.Host != "a" {
			t.Errorf("%s was contacted", r.URL.Host)
		}
		return sim.Node{Chain: everything}.RoundTrip(r)
	})), newTape(t, t.TempDir())
	o.Settings.Gateways = []string{"http://stalls/ipfs/", "http://a"}
	Must(record(t, background, o, tape))(t)
	sameBytes(t, "hedged", cleanRun(t, everything, n, nil, nil), o.FS)
	exact := replayRun(t, tape)
	Must(replay.Exact(background, exact))(t)
}

func TestExtendAddsEveryKindOfSource(t *testing.T) {
	t.Parallel()
	events := sim.New(sim.Config{Seed: everything.Seed, Workload: sim.Mixed})
	o, tape := liveRun(simNest(t, events, ""), sim.Node{Chain: everything}), newTape(t, t.TempDir())
	Must(record(t, background, o, tape))(t)
	o = liveRun(simNest(t, everything, ""), sim.Node{Chain: everything})
	o.Recorder = Must(tapes.Append(tape))(t)
	Must(live.Extend(background, o))(t)
	Check(t, o.Recorder.Close())
	pathsAgree(t, tape, cleanRun(t, everything, o.Nest, nil, nil))
}

func TestDocumentsGoOnWhileAGatewayHangsOnOne(t *testing.T) {
	t.Parallel()
	const hung = 30 // by then a window names several documents
	var asked atomic.Int64
	config := everything.Config
	config.Blocks, config.Events = 600, 600
	chain, release := sim.New(config), make(chan struct{})
	o := liveRun(simNest(t, chain, ""), Transport(func(r *http.Request) (*http.Response, error) {
		if r.Method != http.MethodGet {
			return sim.Node{Chain: chain}.RoundTrip(r)
		}
		if n := asked.Add(1); n == hung {
			select {
			case <-release:
			case <-r.Context().Done():
				t.Error("no other document was asked for meanwhile")
			}
		} else if n == hung+1 {
			close(release)
		}
		return sim.Node{Chain: chain}.RoundTrip(r)
	}))
	o.Settings.Concurrency, o.Settings.IPFSDeadline = 1, 20*time.Second
	if Must(live.Backfill(background, o))(t); asked.Load() <= hung {
		t.Errorf("only %d documents were asked for", asked.Load())
	}
}

func TestLargeCallResultsNarrowTheWindow(t *testing.T) {
	t.Parallel()
	chain := sim.New(sim.Config{Seed: 1, Workload: sim.ERC20, Blocks: 8, Events: 80})
	files := chain.Nest("")
	files["nest.toml"] += "[[calls]]\nname = \"c\"\non = \"token__transfer\"\ncontract = \"token\"\nsignature = \"uri()\"\n"
	result, largest := `"result":"0x`+strings.Repeat("ab", 1<<20)+`"`, uint64(0)
	o := liveRun(Must(nest.Load(files))(t), Transport(func(r *http.Request) (*http.Response, error) {
		asked := RequestBody(r)
		if !strings.Contains(asked, "eth_call") {
			return sim.Node{Chain: chain}.RoundTrip(r)
		}
		var answers []string
		for _, id := range idPattern.FindAllString(asked, -1) {
			answers = append(answers, "{"+id+","+result+"}")
		}
		if asked[0] == '[' {
			answers[0] = "[" + strings.Join(answers, ",") + "]"
		}
		return sim.Respond(r, http.StatusOK, []byte(answers[0])), nil
	}))
	var before indexer.FetchProgress
	o.Progress = func(p indexer.FetchProgress) { largest, before = max(largest, p.Rows-before.Rows), p }
	// A row of a transfer and one of its call are 2 MiB.
	if rows := Must(live.Backfill(background, o))(t).Tables["c"]; rows < 60 || largest<<20 > 2*source.WindowBudget {
		t.Error(rows, largest)
	}
}
