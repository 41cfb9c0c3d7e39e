package e2e

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math/big"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/core/vm"
	"github.com/ethereum/go-ethereum/core/vm/program"

	"github.com/mynah-indexer/mynah/harness/internal/bench"
	"github.com/mynah-indexer/mynah/harness/internal/cli"
	"github.com/mynah-indexer/mynah/harness/internal/live"
	"github.com/mynah-indexer/mynah/harness/sim/forge"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// The bank is a token behind a proxy. A holder's balance is in the slot that has the holder's number.
var (
	bankProxy = common.HexToAddress("0xba00000000000000000000000000000011111111")
	bankLogic = common.HexToAddress("0xba00000000000000000000000000000022222222")
	logicSlot = common.Hash{0xff}
)

const (
	// frozenHolder is the one for whom balanceOf reverts.
	frozenHolder = 3
	// bankBlocks is where go-ethereum's development chain first has a final block.
	bankBlocks = 32
)

// assemble builds a program twice, so that the second time it knows where its labels are.
func assemble(build func(p *program.Program, label func(string), at func(string) []byte)) []byte {
	labels := map[string]int{}
	var p *program.Program
	for range 2 {
		p = program.New()
		label := func(name string) {
			labels[name] = p.Size()
			p.Op(vm.JUMPDEST)
		}
		at := func(name string) []byte { return []byte{byte(vm.PUSH1), byte(labels[name])} }
		build(p, label, at)
	}
	return p.Bytes()
}

func bankProxyCode() []byte {
	return assemble(func(p *program.Program, label func(string), at func(string) []byte) {
		p.Op(vm.CALLDATASIZE).Push(0).Push(0).Op(vm.CALLDATACOPY)
		p.Push(0).Push(0).Op(vm.CALLDATASIZE).Push(0).Push(logicSlot).Op(vm.SLOAD, vm.GAS, vm.DELEGATECALL)
		p.Op(vm.RETURNDATASIZE).Push(0).Push(0).Op(vm.RETURNDATACOPY)
		p.Append(at("done")).Op(vm.JUMPI, vm.RETURNDATASIZE).Push(0).Op(vm.REVERT)
		label("done")
		p.Op(vm.RETURNDATASIZE).Push(0).Op(vm.RETURN)
	})
}

// bankLogicCode tells its functions apart by the size of the calldata. With no argument it returns
// holder 1's balance plus the time, with one it is balanceOf, and with two it pays the holders in that range.
func bankLogicCode() []byte {
	return assemble(func(p *program.Program, label func(string), at func(string) []byte) {
		p.Push(36).Op(vm.CALLDATASIZE, vm.EQ).Append(at("balance")).Op(vm.JUMPI)
		p.Push(4).Op(vm.CALLDATALOAD).Push(68).Op(vm.CALLDATASIZE, vm.EQ).Append(at("pay")).Op(vm.JUMPI)
		p.Push(1).Op(vm.SLOAD, vm.TIMESTAMP, vm.ADD).Push(0).Op(vm.MSTORE).Return(0, 32)

		label("balance")
		p.Push(4).Op(vm.CALLDATALOAD, vm.DUP1).Push(frozenHolder).Op(vm.EQ).Append(at("frozen")).Op(vm.JUMPI)
		p.Op(vm.SLOAD).Push(0).Op(vm.MSTORE).Return(0, 32)
		label("frozen")
		p.Push(0).Push(0).Op(vm.REVERT)

		label("pay")
		p.Op(vm.DUP1, vm.SLOAD, vm.NUMBER, vm.ADD, vm.DUP2, vm.SSTORE, vm.NUMBER).Push(0).Op(vm.MSTORE)
		p.Op(vm.DUP1, vm.CALLER).Push(topicOf("Transfer(address,address,uint256)")).Push(32).Push(0).Op(vm.LOG3)
		p.Push(1).Op(vm.ADD, vm.DUP1).Push(36).Op(vm.CALLDATALOAD, vm.GT).Append(at("pay")).Op(vm.JUMPI, vm.STOP)
	})
}

func word(n int) common.Hash { return common.BigToHash(big.NewInt(int64(n))) }

// payment is the calldata that pays count holders.
func payment(first, count int) []byte {
	return slices.Concat(make([]byte, 4), word(first).Bytes(), word(first+count).Bytes())
}

const (
	balanceCalls = `[[calls]]
name = "balances"
on = "bank__transfer"
contract = "bank"
signature = "balanceOf(address) returns (uint256 balance)"
args = ["{to}"]
`
	sampledCalls = `[[calls]]
name = "samples"
contract = "bank"
signature = "sample() returns (uint256)"
every = 2
start = 2
`
)

func bankNest(chainID int, calls string) nest.Bundle {
	return nest.Bundle{
		"token.json": new(gethNode).nest("")["token.json"],
		"nest.toml": fmt.Sprintf(`nest = {name = "bank", chain = "dev", chain_id = %d, seal_span = 10}
contracts = [{alias = "bank", address = %q, abi = "token.json", start_block = 2}]
%s`, chainID, bankProxy, calls),
	}
}

// startBank starts go-ethereum with the bank, which has so many holders from the start. As many other accounts fill the state.
func startBank(t testing.TB, holders int) *gethNode {
	storage := map[common.Hash]common.Hash{logicSlot: common.BytesToHash(bankLogic[:])}
	accounts := types.GenesisAlloc{
		bankProxy: {Code: bankProxyCode(), Storage: storage, Balance: new(big.Int)},
		bankLogic: {Code: bankLogicCode(), Balance: new(big.Int)},
	}
	for i := range holders {
		storage[word(1+i)] = word(1000 + i)
		accounts[common.BigToAddress(big.NewInt(int64(1<<40+i)))] = types.Account{Balance: big.NewInt(1)}
	}

	g := startGethWith(t, accounts)
	t.Cleanup(func() { Check(t, g.Close()) })
	return g
}

// bank is a real node on which the bank has paid five holders in each of a few blocks.
type bank struct {
	t     *testing.T
	url   string
	nest  *nest.Nest
	last  uint64
	trust common.Hash
}

func newBank(t *testing.T) *bank {
	g := startBank(t, 4)
	b := &bank{t: t, url: g.url, last: 7, nest: Must(nest.Load(bankNest(1337, balanceCalls+sampledCalls)))(t)}
	for number := uint64(2); number <= bankBlocks; number++ {
		if number <= b.last {
			g.send(&bankProxy, payment(1, 5))
		}
		if hash := g.Commit(); number == b.last {
			b.trust = hash
		}
	}
	return b
}

// record backfills with proofs, and returns the files, the tape and the log.
func (b *bank) record(transport http.RoundTripper, change func(*live.Options)) (files map[string]string, tape, log string) {
	var logged strings.Builder
	o, tape, err := proving(b.t, b.nest, transport, func(o *live.Options) {
		o.Settings.Endpoints = []string{b.url}
		o.Settings.To = &b.last
		o.Log = slog.New(slog.NewTextHandler(&logged, nil))
		if change != nil {
			change(o)
		}
	})
	Check(b.t, err)
	return hashes(b.t, o.FS, data), tape, logged.String()
}

func (b *bank) audit(tape string) *reports.Report {
	return auditOf(b.t, replayRun(b.t, tape).Tape, &b.trust, false)
}

// replacing changes the replies to one method. change is given each reply, with its id and its result or error.
func replacing(method string, change func(reply forge.Object)) Transport {
	return editing(http.DefaultTransport, func(o forge.Object) []forge.Object {
		if o["jsonrpc"] != nil {
			change(o)
		}
		return []forge.Object{o}
	}, method)
}

func refusal(code int, message string) func(forge.Object) {
	return func(reply forge.Object) {
		delete(reply, "result")
		reply["error"] = forge.Object{"code": code, "message": message}
	}
}

const allCallsProven = "33 results of calls follow from proven state"

func TestCallsAgainstARealNode(t *testing.T) {
	t.Parallel()
	b := newBank(t)
	want, _, _ := b.record(http.DefaultTransport, func(o *live.Options) { o.Settings.Prove = false })

	// records checks that a recording gives the true rows, live and in every replay, and returns its audit and its log.
	records := func(t *testing.T, transport http.RoundTripper, change func(*live.Options)) (report *reports.Report, tape, log string) {
		b := *b
		b.t = t
		files, tape, log := b.record(transport, change)
		if fmt.Sprint(files) != fmt.Sprint(want) {
			t.Error("the rows are not those of an honest node")
		}
		return b.audit(tape), tape, log
	}

	t.Run("sampled, per-row and reverted calls are proven", func(t *testing.T) {
		r, tape, _ := records(t, http.DefaultTransport, func(o *live.Options) { o.Settings.Window = 2 })
		passes(t, r)
		expect(t, text(t, r), allCallsProven)
		pathsAgree(t, tape, want)

		dir := t.TempDir()
		mynah(t, 0, "tape", "unpack", tape, dir)
		mynah(t, 0, "backfill", "--dir", dir, "--replay", tape, "--exact")
		expect(t, mynah(t, 0, "sql", "--dir", dir, "--format", "csv", "SELECT count(*) FILTER (reverted), max(balance) FROM balances"), `\n6,1030\n`)

		// Each contract's code is on the tape once, and each block's calls share three proofs.
		calls := Must(replayRun(t, tape).Tape.Info())(t).Calls
		if calls["eth_getCode"] != 2 || calls["eth_getProof"] != 6*3 || calls["eth_createAccessList"] != 6 {
			t.Error(calls)
		}
	})

	t.Run("a slice is proven by itself", func(t *testing.T) {
		_, tape, _ := records(t, http.DefaultTransport, nil)
		slice := filepath.Join(t.TempDir(), "slice.tape")
		mynah(t, 0, "tape", "slice", tape, slice, "--from", "5", "--to", "7")
		mynah(t, 0, "audit", slice, "--trust", b.trust.Hex())
	})

	t.Run("access lists are not needed", func(t *testing.T) {
		r, _, _ := records(t, replacing("eth_createAccessList", refusal(-32601, "the method does not exist")), nil)
		passes(t, r)
	})

	t.Run("code that has changed since is asked for at its block", func(t *testing.T) {
		r, _, _ := records(t, EditAnswers(http.DefaultTransport, func(request, answer string) string {
			if strings.Contains(request, "eth_getCode") && strings.Contains(request, "latest") {
				return strings.Replace(answer, `"0x`, `"0xfe`, 1)
			}
			return answer
		}), nil)
		passes(t, r)
	})

	t.Run("a wrong answer is overruled", func(t *testing.T) {
		lies := map[string]func(forge.Object){
			"value":  func(reply forge.Object) { delete(reply, "error"); reply["result"] = word(666) },
			"revert": refusal(3, "execution reverted"),
		}
		for name, lie := range lies {
			r, tape, log := records(t, replacing("eth_call", lie), nil)
			passes(t, r)
			expect(t, text(t, r), allCallsProven)
			expect(t, log, `proven state, which wins" endpoint=`+b.url)

			replayed := replayRun(t, tape)
			Must(replay.Backfill(background, replayed))(t)
			sameBytes(t, "the replay of a false "+name, want, replayed.FS)
		}
	})

	doubts := map[string]struct {
		transport http.RoundTripper
		reason    string
	}{
		"no such method": {
			transport: replacing("eth_getProof", refusal(-32601, "the method does not exist")),
			// After the first refusal, which may be for any block, the method is not asked for again.
			reason: `(eth_getProof failed \(unsupported_method\)|the tape has no answer to eth_getProof)`,
		},
		"no history": {transport: replacing("eth_getProof", refusal(-32000, "missing trie node")), reason: `eth_getProof failed \(no_history\)`},
		"another block's proofs": {
			transport: replacing("eth_getProof", func(reply forge.Object) { reply["result"].(forge.Object)["accountProof"] = []any{"0xc0"} }),
			reason:    "the tape has no answer to eth_getProof",
		},
	}
	for name, c := range doubts {
		t.Run("with "+name+" the results stay recorded", func(t *testing.T) {
			r, _, log := records(t, c.transport, nil)
			expect(t, log, "calls that have no proofs are only recorded")
			expect(t, text(t, r), `balances +recorded: the result of an eth_call in 30 of 30 rows; in block 2, `+c.reason+`.* result, reverted, balance`)
			if r.Status != reports.Unclear {
				t.Error(text(t, r))
			}
		})
	}

	t.Run("a bad proof is asked for elsewhere", func(t *testing.T) {
		var spoilt atomic.Int64
		liar := replacing("eth_getProof", func(reply forge.Object) {
			spoilt.Add(1)
			reply["result"].(forge.Object)["storageProof"] = []any{}
		})
		both := Transport(func(r *http.Request) (*http.Response, error) {
			if r.URL.RawQuery == "liar" {
				return liar.RoundTrip(r)
			}
			return http.DefaultTransport.RoundTrip(r)
		})

		r, _, _ := records(t, both, func(o *live.Options) { o.Settings.Endpoints = []string{b.url + "?liar", b.url} })
		passes(t, r)
		if spoilt.Load() == 0 {
			t.Error("no proof was spoilt")
		}
	})

	t.Run("no forgery passes", func(t *testing.T) {
		_, tape, _ := records(t, http.DefaultTransport, nil)
		forgeCalls(t, replayRun(t, tape).Tape, b.trust)
	})
}

func TestFilteredEventsAndReceiptsAreProvenAsFarAsTheyAreFixed(t *testing.T) {
	t.Parallel()
	b := newBank(t)
	filter := fmt.Sprintf(`start_block = 1, filters = [{event = "Transfer", args = {to = %q}}]`, common.Address{19: 2})
	files := bankNest(1337, "[extract]\nreceipts = true\n")
	files["nest.toml"] = strings.Replace(files["nest.toml"], "start_block = 2", filter, 1)
	b.nest = Must(nest.Load(files))(t)

	// Block 1 has the creations of two contracts.
	want, tape, _ := b.record(http.DefaultTransport, func(o *live.Options) { o.From = new(uint64(1)) })
	pathsAgree(t, tape, want)
	if calls := Must(replayRun(t, tape).Tape.Info())(t).Calls; calls["eth_getBlockReceipts"] != 7 || calls["eth_getTransactionReceipt"] != 0 {
		t.Errorf("receipts were asked for twice: %v", calls)
	}

	r := b.audit(tape)
	passes(t, r)
	expect(t, text(t, r), `parity of bank__transfer: 6 rows.*parity of receipts: 8 rows`)

	forgeries := map[string]struct{ key, value, want string }{
		"gas":       {key: "gasUsed", value: "0x1", want: `receipts +recorded: no hash covers.* gas_used\n`},
		"price":     {key: "effectiveGasPrice", value: "0x1", want: `receipts +recorded: no hash covers.* effective_gas_price\n`},
		"address":   {key: "contractAddress", value: bankLogic.Hex(), want: `receipts +recorded: no hash covers.* contract_address\n`},
		"an L1 fee": {key: "l1Fee", value: "0x1", want: `receipts +recorded: no hash covers.* l1_fee\n`},
		"status":    {key: "status", value: "0x0", want: `FAIL .*at block \d`},
		"no logs":   {key: "logs", want: `FAIL .*at block \d`},
	}
	for name, forgery := range forgeries {
		edit := forge.Objects(func(o forge.Object) []forge.Object {
			if o["cumulativeGasUsed"] != nil {
				o[forgery.key] = forgery.value
				if forgery.value == "" {
					o[forgery.key] = []any{}
				}
			}
			return []forge.Object{o}
		})

		_, r := auditForgery(t, replayRun(t, tape).Tape, edit, b.trust)
		expect(t, text(t, r), forgery.want)
		if r.Status == reports.Pass {
			t.Errorf("a forged %s passes", name)
		}
	}
}

// auditForgery audits a tape after an edit. It also reports whether the edit changed a row.
func auditForgery(t *testing.T, honest *tapes.Tape, edit forge.Edit, trust common.Hash) (bool, *reports.Report) {
	file := Must(os.Create(filepath.Join(t.TempDir(), "forged")))(t)
	defer file.Close()

	recorder := Must(tapes.AppendTo("forged", unsynced{file}, 0))(t)
	changed := Must(forge.Tape(background, honest, recorder, edit))(t)
	return changed, auditOf(t, recorder.Tape(), &trust, false)
}

// callForgeries are lies about calls and their state.
func callForgeries(f forgery) map[string]func(method string, reply forge.Object) {
	proofs := func(change func(result forge.Object, slots []any)) func(string, forge.Object) {
		return func(method string, reply forge.Object) {
			if result, ok := reply["result"].(forge.Object); ok && method == "eth_getProof" {
				change(result, result["storageProof"].([]any))
			}
		}
	}
	flipOne := func(nodes any) {
		if list := nodes.([]any); len(list) > 0 {
			i := f.IntN(len(list))
			list[i] = f.flip(list[i])
		}
	}

	return map[string]func(string, forge.Object){
		"nothing but the result": func(string, forge.Object) {},
		"storage value": proofs(func(_ forge.Object, slots []any) {
			for _, slot := range slots {
				slot.(forge.Object)["value"] = "0x29a"
			}
		}),
		"storage leaf": proofs(func(_ forge.Object, slots []any) {
			for _, slot := range slots {
				nodes := slot.(forge.Object)["proof"].([]any)
				flipOne(nodes[max(len(nodes)-1, 0):])
			}
		}),
		"account node":        proofs(func(result forge.Object, _ []any) { flipOne(result["accountProof"]) }),
		"shortened proof":     proofs(func(result forge.Object, _ []any) { result["accountProof"] = result["accountProof"].([]any)[:1] }),
		"dropped slots":       proofs(func(result forge.Object, _ []any) { result["storageProof"] = []any{} }),
		"emptied storage":     proofs(func(result forge.Object, _ []any) { result["storageHash"] = types.EmptyRootHash }),
		"dropped proof":       func(method string, reply forge.Object) { dropIf(method == "eth_getProof", reply) },
		"dropped code":        func(method string, reply forge.Object) { dropIf(method == "eth_getCode", reply) },
		"dropped access list": func(method string, reply forge.Object) { dropIf(method == "eth_createAccessList", reply) },
		"code": func(method string, reply forge.Object) {
			if method == "eth_getCode" {
				reply["result"] = hexutil.Bytes(program.New().ReturnData(word(666).Bytes()).Bytes())
			}
		},
	}
}

func dropIf(drop bool, reply forge.Object) {
	if drop {
		reply["id"] = "of no call"
	}
}

// forgeCalls tells each lie about the state, with and without a false result to go with it.
func forgeCalls(t *testing.T, honest *tapes.Tape, trust common.Hash) {
	falseResults := []func(forge.Object){
		nil,
		func(reply forge.Object) { delete(reply, "error"); reply["result"] = word(666) },
		refusal(3, "execution reverted"),
	}

	f := forgery{Rand: rand.New(rand.NewPCG(1, 2))}
	lies := callForgeries(f)
	outcomes := map[reports.Status]int{}
	for _, name := range slices.Sorted(maps.Keys(lies)) {
		for round := range QuickOrFull(1, 8) * len(falseResults) {
			falseResult := falseResults[round%len(falseResults)]
			share := []float64{1, 0.3}[round/len(falseResults)%2]

			edit := func(e *tapes.Entry, body []byte) []byte {
				method := e.Calls()[0].Method
				return forge.Objects(func(reply forge.Object) []forge.Object {
					if reply["jsonrpc"] != nil && f.Float64() < share {
						lies[name](method, reply)
						if falseResult != nil && method == "eth_call" {
							falseResult(reply)
						}
					}
					return []forge.Object{reply}
				})(e, body)
			}

			changed, r := auditForgery(t, honest, edit, trust)
			if changed && r.Status == reports.Pass || changed != (falseResult != nil) {
				t.Fatalf("%s, round %d, changed a row: %t\n%s", name, round, changed, text(t, r))
			}
			if changed && name == "nothing but the result" {
				expect(t, text(t, r), `FAIL .*at block \d: the answer to the call of 0x`)
			}
			if changed {
				outcomes[r.Status]++
			}
		}
	}
	t.Log("forgeries that changed a row:", outcomes)
}

func startAnvilBank(t *testing.T) *anvil {
	node := startAnvil(t)
	Check(t, node.client.Call(nil, "anvil_setCode", bankProxy, hexutil.Bytes(bankProxyCode())))
	Check(t, node.client.Call(nil, "anvil_setCode", bankLogic, hexutil.Bytes(bankLogicCode())))
	Check(t, node.client.Call(nil, "anvil_setStorageAt", bankProxy, logicSlot, common.BytesToHash(bankLogic[:])))
	return node
}

func TestCallsAgainstAnvilAreProven(t *testing.T) {
	t.Parallel()
	node := startAnvilBank(t)
	for range 6 {
		node.send(&bankProxy, payment(1, 5))
	}

	dir := t.TempDir()
	tape := filepath.Join(t.TempDir(), "run.tape")
	Check(t, bankNest(31337, balanceCalls+sampledCalls).WriteTo(dir))
	trust := node.headHash()
	Check(t, node.client.Call(nil, "anvil_mine", 64))

	out := mynah(t, 0, "backfill", "--dir", dir, "--rpc", "http://"+node.host, "--to", "7", "--prove", "--record", tape)
	if strings.Contains(out, "disagrees") {
		t.Error(out)
	}
	expect(t, mynah(t, 0, "audit", tape, "--trust", trust), allCallsProven)
}

func TestCallsMadeAtTheHeadAreProven(t *testing.T) {
	t.Parallel()
	node := startAnvilBank(t)
	dir := t.TempDir()
	folder := filepath.Join(t.TempDir(), "tapes")
	Check(t, bankNest(31337, balanceCalls).WriteTo(dir))

	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		mustRun(ctx, Background(t), "run", "--dir", dir, "--rpc", "http://"+node.host, "--prove", "--record", folder, "--listen", "127.0.0.1:0", "--poll", "50ms")
	}()

	for paid := 1; paid <= 3; paid++ {
		node.send(&bankProxy, payment(1, 5))
		Eventually(t, "the new rows", func() bool {
			var out strings.Builder
			cli.Run(t.Context(), []string{"sql", "--dir", dir, "--format", "csv", "SELECT count(*) AS n FROM balances"}, &out, &out)
			return strings.Contains(out.String(), fmt.Sprintf("n\n%d\n", 5*paid))
		})
	}

	// The tape's range ends with the last block that has become final.
	Eventually(t, "the rows to be final", func() bool {
		Check(t, node.client.Call(nil, "anvil_mine", 8))
		var out strings.Builder
		cli.Run(t.Context(), []string{"audit", folder}, &out, &out)
		return strings.Contains(out.String(), "15 results of calls") && strings.Contains(out.String(), "columns: every one is proven")
	})
	stop()
	<-ended
}

// BenchmarkProvenCalls records 10,000 calls of balanceOf through a proxy, 100 in each block, from
// go-ethereum with 100,000 accounts and as many holders. It then audits the tape in a process of its own.
func BenchmarkProvenCalls(b *testing.B) {
	const blocks, perBlock, holders = 100, 100, 100_000
	g := startBank(b, holders)
	var trust common.Hash
	for i := range 4*bankBlocks - 1 {
		if i < blocks {
			g.send(&bankProxy, payment(10+i*perBlock, perBlock))
		}
		if hash := g.Commit(); i == blocks-1 {
			trust = hash
		}
	}

	tapeOf := func(proveCalls bool) (string, tapes.Info) {
		o := liveRun(Must(nest.Load(bankNest(1337, balanceCalls)))(b), http.DefaultTransport)
		o.Settings.Endpoints = []string{g.url}
		o.Settings.To = new(uint64(blocks + 1))
		o.Settings.Prove = true
		o.Settings.ProveCalls = proveCalls

		path := newTape(b, b.TempDir())
		Must(record(b, background, o, path))(b)
		return path, Must(replayRun(b, path).Tape.Info())(b)
	}
	_, without := tapeOf(false)
	tape, with := tapeOf(true)

	var peak, cpu float64
	for b.Loop() {
		stats := filepath.Join(b.TempDir(), "stats.json")
		cmd := exec.CommandContext(b.Context(), "mynah", "audit", tape, "--trust", trust.Hex(), "--stats", stats)
		if out, err := cmd.CombinedOutput(); err != nil || !bytes.Contains(out, []byte("10000 results of calls")) {
			b.Fatalf("%v\n%s", err, out)
		}
		peak = max(peak, float64(ReadJSON[bench.Stats](b, stats).PeakRSS)/1e6)
		cpu = (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
	}

	b.ReportMetric(peak, "audit-peak-MB")
	b.ReportMetric(cpu, "audit-CPU-s")
	b.ReportMetric(float64(without.Bytes)/1e6, "tape-without-state-MB")
	b.ReportMetric(float64(with.Bytes)/1e6, "tape-MB")
	b.ReportMetric(float64(without.WireBytes)/1e6, "wire-without-state-MB")
	b.ReportMetric(float64(with.WireBytes)/1e6, "wire-MB")
	for _, method := range []string{"eth_call", "eth_createAccessList", "eth_getProof", "eth_getCode"} {
		b.ReportMetric(float64(with.Calls[method]), method)
	}
	if peak > 256 {
		b.Errorf("the audit took %.0f MB", peak)
	}
}
