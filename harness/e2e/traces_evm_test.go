package e2e

import (
	"encoding/json"
	"fmt"
	"math/big"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/core/vm"
	"github.com/ethereum/go-ethereum/core/vm/program"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/ethereum/go-ethereum/eth"
	"github.com/ethereum/go-ethereum/eth/catalyst"
	"github.com/ethereum/go-ethereum/eth/ethconfig"
	"github.com/ethereum/go-ethereum/eth/filters"
	"github.com/ethereum/go-ethereum/eth/tracers"
	_ "github.com/ethereum/go-ethereum/eth/tracers/native" // It registers the callTracer.
	"github.com/ethereum/go-ethereum/ethclient"
	"github.com/ethereum/go-ethereum/node"
	"github.com/ethereum/go-ethereum/p2p"
	"github.com/ethereum/go-ethereum/params"
	gethrpc "github.com/ethereum/go-ethereum/rpc"
	"github.com/google/go-cmp/cmp"

	"github.com/mynah-indexer/mynah/harness/sim/faulty"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/segment"
)

// play is some contracts that make every kind of frame, on a node that really runs them.
type play struct {
	t      *testing.T
	client *ethclient.Client
	// mine makes a block of the transactions that wait, unless the node does so itself.
	mine func()

	nonce    uint64
	cast     map[string]common.Address
	receipts []*types.Receipt
}

var playOwner = crypto.PubkeyToAddress(gethKey.PublicKey)

func (p *play) send(to *common.Address, value int64, input []byte) {
	chainID := Must(p.client.ChainID(background))(p.t)
	tx := types.MustSignNewTx(gethKey, types.LatestSignerForChainID(chainID), &types.DynamicFeeTx{
		Nonce: p.nonce, To: to, Value: big.NewInt(value), Data: input, Gas: 5_000_000, GasFeeCap: big.NewInt(1e11), GasTipCap: big.NewInt(1e9),
	})
	p.nonce++
	Check(p.t, p.client.SendTransaction(background, tx))

	Eventually(p.t, "a receipt", func() bool {
		p.mine()
		receipt, err := p.client.TransactionReceipt(background, tx.Hash())
		if err == nil {
			p.receipts = append(p.receipts, receipt)
		}
		return err == nil
	})
}

func (p *play) deploy(name string, code *program.Program) common.Address {
	p.cast[name] = crypto.CreateAddress(playOwner, p.nonce)
	p.send(nil, 0, program.New().ReturnViaCodeCopy(code.Bytes()).Bytes())
	return p.cast[name]
}

func (p *play) run() {
	payee := common.HexToAddress("0xbeef00000000000000000000000000000000beef")
	p.cast = map[string]common.Address{"owner": playOwner, "payee": payee, "identity": common.BytesToAddress([]byte{4})}
	revert := func(code *program.Program) *program.Program { return code.Push(0).Push(0).Op(vm.REVERT) }

	token := p.deploy("token", program.New().Append(tokenCode()))
	idle := p.deploy("idle", program.New().Op(vm.STOP))
	// The token reverts on a transfer of nothing.
	middle := p.deploy("middle", revert(program.New().Call(nil, payee, 1, 0, 0, 0, 0).Call(nil, token, 0, 0, 0, 0, 0)))

	transfer := slices.Concat(topicOf("transfer(address,uint256)")[:4], common.LeftPadBytes(payee[:], 32), common.LeftPadBytes([]byte{7}, 32))
	mayfly := program.New().Selfdestruct(payee).Bytes()
	code := program.New().
		StaticCall(nil, 2, 0, 0, 0, 0).
		Call(nil, middle, 5, 0, 0, 0, 0).
		Call(nil, payee, 1_000_000, 0, 0, 0, 0).
		Mstore(transfer, 0).Call(nil, token, 0, 0, len(transfer), 0, 0).
		DelegateCall(nil, idle, 0, 0, 0, 0).
		CallCode(nil, idle, 2, 0, 0, 0, 0).
		StaticCall(nil, idle, 0, 0, 0, 0).
		Mstore(mayfly, 0).Push(len(mayfly)).Push(0).Push(3).Op(vm.CREATE).
		Create2(revert(program.New()).Bytes(), 1).
		Call(nil, 4, 1, 0, 0, 0, 0)
	outer := p.deploy("outer", code)
	p.cast["mayfly"] = crypto.CreateAddress(outer, 1)

	p.send(&outer, 100, nil)
	p.send(&middle, 9, nil)
	p.send(nil, 0, revert(program.New()).Bytes())
}

// playFrames is what the play does. Its call of a precompile without ether, and its
// payment beyond its means, give no row.
const playFrames = `[] create owner token 0 true
[] create owner idle 0 true
[] create owner middle 0 true
[] create owner outer 0 true
[] call owner outer 100 true
[0] call outer middle 5 false
[0,0] call middle payee 1 false
[0,1] call middle token 0 false
[1] call outer token 0 true
[2] delegatecall outer idle 0 true
[3] callcode outer outer 2 true
[4] staticcall outer idle 0 true
[5] create outer mayfly 3 true
[5,0] selfdestruct mayfly payee 3 true
[6] create outer NULL 0 false
[7] call outer identity 1 true
[] call owner middle 9 false
[0] call middle payee 1 false
[1] call middle token 0 false
[] create owner NULL 0 false
`

// spell writes some columns of a table, a line for each row, with names for addresses.
func (p *play) spell(d *segment.Dataset, table string, columns string) string {
	var text string
	for _, row := range storedRows(p.t, d, table) {
		var values []string
		for column := range strings.FieldsSeq(columns) {
			values = append(values, row[column])
		}
		text += strings.Join(values, " ") + "\n"
	}

	for name, address := range p.cast {
		text = strings.ReplaceAll(text, strings.ToLower(address.Hex()), name)
	}
	return text
}

// check indexes the play in each dialect, and holds the rows against what it did.
func (p *play) check(url string, node http.RoundTripper) {
	t := p.t
	n := Must(nest.Load(nest.Bundle{
		"token.json": new(gethNode).nest("")["token.json"],
		"nest.toml": fmt.Sprintf(`nest = {name = "play", chain = "dev", chain_id = %d, finality = 0}
contracts = [{alias = "token", address = %q, abi = "token.json", start_block = %d}]
extract = {traces = true, receipts = true, internal_calls = true}`, Must(p.client.ChainID(background))(t), p.cast["token"], p.receipts[0].BlockNumber),
	}))(t)

	var receipts string
	for _, r := range p.receipts {
		created := "NULL"
		if r.Status == types.ReceiptStatusSuccessful && r.ContractAddress != (common.Address{}) {
			created = []string{"token", "idle", "middle", "outer"}[strings.Count(receipts, "\n")]
		}
		receipts += fmt.Sprintln(r.Status == types.ReceiptStatusSuccessful, r.GasUsed, r.EffectiveGasPrice, created, "NULL")
	}

	var first map[string]string
	for _, limits := range []faulty.Limits{onlyNested, onlyFlat} {
		o := liveRun(n, limited(node, limits))
		o.Settings.Endpoints = []string{url}
		o.Clock = nil
		tape := newTape(t, t.TempDir())
		Must(record(t, background, o, tape))(t)
		d := Must(segment.Open(o.FS, data))(t)

		for _, c := range []struct{ table, columns, want string }{
			{"traces", "trace_address type from to value success", playFrames},
			{"token__call_transfer", "trace_address call_from tx_from to value success", "[1] outer owner payee 7 true\n"},
			{"calls_raw", "trace_address call_from input success", "[0,1] middle 0x false\n[1] middle 0x false\n"},
			{"receipts", "success gas_used effective_gas_price contract_address blob_gas_price", receipts},
		} {
			if diff := cmp.Diff(c.want, p.spell(d, c.table, c.columns)); diff != "" {
				t.Errorf("%s, with NoDebug %t:\n%s", c.table, limits.NoDebug, diff)
			}
		}

		if first == nil {
			first = hashes(t, o.FS, data)
		}
		pathsAgree(t, tape, first)
	}
}

func TestTracesAndReceiptsOfAnvil(t *testing.T) {
	t.Parallel()
	node := startAnvil(t)
	Check(t, node.client.Call(nil, "anvil_setBalance", playOwner, "0xffffffffffffffffffff"))

	p := &play{t: t, client: ethclient.NewClient(node.client), mine: func() {}}
	p.run()
	p.check("http://"+node.host, http.DefaultTransport)
}

// flatAPI serves trace_block from go-ethereum's own flat tracer, which go-ethereum has under another method.
type flatAPI struct{ client *ethclient.Client }

func (f flatAPI) Block(number string) ([]json.RawMessage, error) {
	var transactions []struct{ Result []json.RawMessage }
	options := map[string]any{"tracer": "flatCallTracer", "tracerConfig": map[string]bool{"includePrecompiles": true, "convertParityErrors": true}}
	err := f.client.Client().Call(&transactions, "debug_traceBlockByNumber", number, options)

	var frames []json.RawMessage
	for _, tx := range transactions {
		frames = append(frames, tx.Result...)
	}
	return frames, err
}

func TestTracesAndReceiptsOfGoEthereum(t *testing.T) {
	t.Parallel()
	stack := Must(node.New(&node.Config{P2P: p2p.Config{NoDiscovery: true}}))(t)
	defer stack.Close()

	accounts := core.SystemContractAllocs()
	accounts[playOwner] = types.Account{Balance: new(big.Int).Lsh(big.NewInt(1), 100)}
	config := ethconfig.Defaults
	config.Genesis = &core.Genesis{Config: params.AllDevChainProtocolChanges, GasLimit: 30_000_000, Alloc: accounts}
	config.SyncMode = ethconfig.FullSync
	config.NoPruning = true
	config.LogNoHistory = true

	backend := Must(eth.New(stack, &config))(t)
	logs := filters.NewFilterAPI(filters.NewFilterSystem(backend.APIBackend, filters.Config{}))
	stack.RegisterAPIs(append(tracers.APIs(backend.APIBackend), gethrpc.API{Namespace: "eth", Service: logs}))
	Check(t, stack.Start())
	beacon := Must(catalyst.NewSimulatedBeacon(0, common.Address{}, backend))(t)

	p := &play{t: t, client: ethclient.NewClient(stack.Attach()), mine: func() { beacon.Commit() }}
	p.run()

	handler := Must(stack.RPCHandler())(t)
	Check(t, handler.RegisterName("trace", flatAPI{client: p.client}))
	server := httptest.NewServer(handler)
	defer server.Close()
	p.check(server.URL, http.DefaultTransport)
}
