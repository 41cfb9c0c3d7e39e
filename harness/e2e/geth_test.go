package e2e

import (
	"encoding/json"
	"fmt"
	"math/big"
	"net"
	"runtime"
	"slices"
	"testing"

	"github.com/ethereum/go-ethereum"
	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/core/vm"
	"github.com/ethereum/go-ethereum/core/vm/program"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/ethereum/go-ethereum/eth/ethconfig"
	"github.com/ethereum/go-ethereum/ethclient/simulated"
	"github.com/ethereum/go-ethereum/node"

	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/nest"
)

func topicOf(signature string) []byte { return crypto.Keccak256([]byte(signature)) }

// tokenCode answers balanceOf(address), which has 36 bytes of calldata. Anything
// else is transfer(to, value): it credits the receiver, and reverts on a zero value.
func tokenCode() []byte {
	build := func(balanceOf, credit int) (code []byte, _, _ int) {
		p := program.New().Push(36).Op(vm.CALLDATASIZE, vm.EQ).Push(balanceOf).Op(vm.JUMPI)
		p.Push(36).Op(vm.CALLDATALOAD).Push(credit).Op(vm.JUMPI).Push(0).Push(0).Op(vm.REVERT)
		credit = p.Size()
		p.Op(vm.JUMPDEST).Push(36).Op(vm.CALLDATALOAD, vm.DUP1).Push(0).Op(vm.MSTORE)
		p.Push(4).Op(vm.CALLDATALOAD, vm.SLOAD, vm.ADD).Push(4).Op(vm.CALLDATALOAD, vm.SSTORE)
		p.Push(4).Op(vm.CALLDATALOAD, vm.CALLER).Push(topicOf("Transfer(address,address,uint256)")).Push(32).Push(0).Op(vm.LOG3, vm.STOP)
		balanceOf = p.Size()
		p.Op(vm.JUMPDEST).Push(4).Op(vm.CALLDATALOAD, vm.SLOAD).Push(0).Op(vm.MSTORE).Return(0, 32)
		return p.Bytes(), balanceOf, credit
	}
	_, balanceOf, credit := build(1, 1)
	code, _, _ := build(balanceOf, credit)
	return code
}

// factoryCode creates a child, which logs in its constructor and on every call, and then announces it.
func factoryCode() []byte {
	ping := func() *program.Program {
		return program.New().Op(vm.NUMBER).Push(0).Op(vm.MSTORE).Push(topicOf("Ping(uint64)")).Push(32).Push(0).Op(vm.LOG1)
	}
	constructor := ping().ReturnData(ping().Bytes()).Bytes()
	return program.New().Mstore(constructor, 0).Push(len(constructor)).Push(0).Push(0).Op(vm.CREATE).
		Push(topicOf("Made(address)")).Push(0).Push(0).Op(vm.LOG2).Bytes()
}

// gethNode is a real go-ethereum node on loopback, with a token and a factory deployed.
type gethNode struct {
	*simulated.Backend
	t              testing.TB
	url            string
	token, factory common.Address
	children       int
}

var gethKey = crypto.ToECDSAUnsafe(common.LeftPadBytes([]byte{1}, 32))

func startGeth(t *testing.T) *gethNode { return startGethWith(t, types.GenesisAlloc{}) }

// startGethWith starts a node that has some accounts from its genesis on.
func startGethWith(t testing.TB, accounts types.GenesisAlloc) *gethNode {
	listener := Must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))(t)
	port := listener.Addr().(*net.TCPAddr).Port
	Check(t, listener.Close())
	owner := crypto.PubkeyToAddress(gethKey.PublicKey)
	g := &gethNode{t: t, url: fmt.Sprint("http://127.0.0.1:", port), token: crypto.CreateAddress(owner, 0), factory: crypto.CreateAddress(owner, 1)}
	accounts[owner] = types.Account{Balance: new(big.Int).Lsh(big.NewInt(1), 100)}
	g.Backend = simulated.NewBackend(accounts, func(n *node.Config, e *ethconfig.Config) {
		n.HTTPHost, n.HTTPPort, n.HTTPModules, e.NoPruning = "127.0.0.1", port, []string{"eth"}, true
	})
	g.send(nil, program.New().ReturnViaCodeCopy(tokenCode()).Bytes())
	g.send(nil, program.New().ReturnViaCodeCopy(factoryCode()).Bytes())
	g.Commit()
	return g
}

func (g *gethNode) send(to *common.Address, input []byte) {
	nonce := Must(g.Client().PendingNonceAt(background, crypto.PubkeyToAddress(gethKey.PublicKey)))(g.t)
	Check(g.t, g.Client().SendTransaction(background, types.MustSignNewTx(gethKey, types.LatestSignerForChainID(big.NewInt(1337)), &types.DynamicFeeTx{
		Nonce: nonce, To: to, Data: input, Gas: 3_000_000, GasFeeCap: big.NewInt(1e11), GasTipCap: big.NewInt(1e9),
	})))
	// The pool takes transactions in on its own time.
	for Must(g.Client().PendingNonceAt(background, crypto.PubkeyToAddress(gethKey.PublicKey)))(g.t) == nonce {
		runtime.Gosched()
	}
}

// grow adds blocks with transfers, one in five of them reverting, and with new and busy children.
func (g *gethNode) grow(blocks int) {
	for i := range blocks {
		value := new(big.Int).Lsh(big.NewInt(int64(i%5)), uint(3*i%200))
		g.send(&g.token, slices.Concat(topicOf("transfer(address,uint256)")[:4], common.LeftPadBytes([]byte{byte(1 + i%3)}, 32), common.BigToHash(value).Bytes()))
		if i%4 == 0 {
			g.send(&g.factory, nil)
			g.children++
		}
		g.send(new(crypto.CreateAddress(g.factory, uint64(1+i%g.children))), nil)
		g.Commit()
	}
}

func (g *gethNode) nest(more string) nest.Bundle {
	return nest.Bundle{
		"token.json": `[{"type":"event","name":"Transfer","inputs":[{"name":"from","type":"address","indexed":true},{"name":"to","type":"address","indexed":true},{"name":"value","type":"uint256"}]},
			{"type":"function","name":"transfer","inputs":[{"name":"to","type":"address"},{"name":"value","type":"uint256"}]}]`,
		"factory.json": `[{"type":"event","name":"Made","inputs":[{"name":"child","type":"address","indexed":true}]}]`,
		"kid.json":     `[{"type":"event","name":"Ping","inputs":[{"name":"at","type":"uint64"}]}]`,
		"nest.toml": fmt.Sprintf(`nest = {name = "geth", chain = "dev", chain_id = 1337, seal_span = 10}
contracts = [{alias = "token", address = %q, abi = "token.json"}, {alias = "factory", address = %q, abi = "factory.json"}]
templates = [{name = "kid", abi = "kid.json"}]
factories = [{watch = "factory", event = "Made", child_param = "child", template = "kid"}]
%s`, g.token, g.factory, more),
	}
}

// blocks returns the canonical logs up to a block, as the node's own client reads them.
func (g *gethNode) blocks(through uint64) (blocks []*Block) {
	for _, log := range Must(g.Client().FilterLogs(background, ethereum.FilterQuery{FromBlock: big.NewInt(0), ToBlock: new(big.Int).SetUint64(through)}))(g.t) {
		blocks = append(blocks, &Block{Number: log.BlockNumber, Hash: log.BlockHash.Hex(), Time: log.BlockTimestamp, Logs: []json.RawMessage{Must(json.Marshal(log))(g.t)}})
	}
	return blocks
}

func TestRoundTripAgainstARealNode(t *testing.T) {
	t.Parallel()
	g := startGeth(t)
	g.grow(40)
	blocks := g.blocks(32)
	d := roundTrip(t, Must(nest.Load(g.nest("")))(t), g.url, 0, func() { Check(t, g.Close()) })
	if compared := equalsGeth(t, g.nest(""), d, blocks); d.SealedThrough != 32 || compared != len(blocks) || d.Summary().Tables["kid__ping"] != 31+8 {
		t.Errorf("%d of %d logs compared: %+v", compared, len(blocks), d.Summary())
	}
}
