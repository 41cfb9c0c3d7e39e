package sim_test

import (
	"encoding/json"
	"fmt"
	"math/big"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/ethclient"
	"github.com/ethereum/go-ethereum/rpc"
	"github.com/ethereum/go-ethereum/trie"

	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/tapes"
)

func TestGethFindsTheChainValid(t *testing.T) {
	t.Parallel()
	chain := sim.New(sim.Config{Seed: 1, Workload: sim.Mixed, Blocks: 30, Events: 200, Pairs: 10, Bystanders: true})
	server := httptest.NewServer(tapes.Handler(sim.Node{Chain: chain}))
	defer server.Close()
	client := Must(ethclient.Dial(server.URL))(t)
	defer client.Close()
	for number := range chain.Blocks {
		block := Must(client.BlockByNumber(t.Context(), new(big.Int).SetUint64(number+1)))(t)
		receipts := types.Receipts(Must(client.BlockReceipts(t.Context(), rpc.BlockNumberOrHashWithHash(block.Hash(), true)))(t))
		if block.ParentHash() != chain.Hash(number) || block.Hash() != chain.Hash(number+1) || block.Bloom() != types.MergeBloom(receipts) ||
			block.TxHash() != types.DeriveSha(block.Transactions(), trie.NewStackTrie(nil)) || block.ReceiptHash() != types.DeriveSha(receipts, trie.NewStackTrie(nil)) {
			t.Fatalf("block %d does not recompute", number+1)
		}
		for i, tx := range block.Transactions() {
			claimed := Must(client.TransactionSender(t.Context(), tx, block.Hash(), uint(i)))(t)
			if Must(types.Sender(types.LatestSignerForChainID(tx.ChainId()), tx))(t) != claimed {
				t.Fatalf("block %d: a signature is not its sender's", number+1)
			}
		}
	}
}

func TestTheTruthNoticesMissingRows(t *testing.T) {
	t.Parallel()
	chain := sim.New(sim.Config{Seed: 1, Workload: sim.ERC20, Blocks: 5, Events: 20})
	empty := rows.NewBatch(Must(nest.Load(chain.Nest("")))(t).Tables)
	empty.To = 5
	if err := chain.CheckBatch(empty); err == nil || !strings.Contains(err.Error(), "token__transfer lacks a row") {
		t.Error(err)
	}
}

func read[V any](t *testing.T, node sim.Node, method, params string, args ...any) (value V) {
	t.Helper()
	Check(t, json.Unmarshal(RPCResult(t, node, method, params, args...), &value))
	return value
}

type header struct {
	Hash, ParentHash common.Hash
	LogsBloom        types.Bloom
	Transactions     []common.Hash
}

func TestASparseChainAgreesWithItself(t *testing.T) {
	t.Parallel()
	config := sim.Config{Seed: 1, Workload: sim.ERC20, Blocks: 400_000_000, Quiet: 300_000_000, Events: 200, Sparse: true, Bystanders: true}
	Check(t, config.Check())
	node := sim.Node{Chain: sim.New(config)}

	const transfer = "0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef"
	logs := read[[]types.Log](t, node, "eth_getLogs", `[{"fromBlock":"0x0","toBlock":"finalized","address":%q,"topics":[%q]}]`, node.Token(), transfer)
	if len(logs) != 200 || logs[0].BlockNumber <= config.Quiet {
		t.Fatalf("%d logs", len(logs))
	}

	foundRare := 0
	for _, log := range logs[:20] {
		block := read[header](t, node, "eth_getBlockByHash", `[%q,false]`, log.BlockHash)
		parent := read[header](t, node, "eth_getBlockByNumber", `["%#x",false]`, log.BlockNumber-1)
		receipts := read[types.Receipts](t, node, "eth_getBlockReceipts", `["%#x"]`, log.BlockNumber)
		receipt := read[types.Receipt](t, node, "eth_getTransactionReceipt", `[%q]`, log.TxHash)
		if block.Hash != log.BlockHash || block.ParentHash != parent.Hash || block.Transactions[log.TxIndex] != log.TxHash {
			t.Errorf("block %d does not link", log.BlockNumber)
		}
		if block.LogsBloom != types.MergeBloom(receipts) || !block.LogsBloom.Test(log.Address[:]) || fmt.Sprint(*receipt.Logs[0]) != fmt.Sprint(log) {
			t.Errorf("block %d disagrees with its receipts", log.BlockNumber)
		}

		// A bystander that logs only once is found in the whole chain.
		if len(receipts) > 1 {
			rare := receipts[1].Logs[1].Address
			foundRare++
			if found := read[[]types.Log](t, node, "eth_getLogs", `[{"fromBlock":"0x0","address":%q}]`, rare); len(found) != 1 {
				t.Errorf("%d logs of %s", len(found), rare)
			}
		}
	}
	if foundRare == 0 {
		t.Error("no block had a bystander")
	}
}

func TestASparseChainSkipsNoLog(t *testing.T) {
	t.Parallel()
	config := sim.Config{Seed: 2, Workload: sim.Uniswap, Blocks: 600, Events: 70, Pairs: 9, Sparse: true, NullRounds: true}
	logs := read[[]types.Log](t, sim.Node{Chain: sim.New(config)}, "eth_getLogs", `[{"fromBlock":"0x0","toBlock":"finalized"}]`)
	if len(logs) != 2*70+2*9 {
		t.Errorf("%d logs", len(logs))
	}
}

func TestParentLinksPassOverNullRounds(t *testing.T) {
	t.Parallel()
	node := sim.Node{Chain: sim.New(sim.Config{Seed: 1, Workload: sim.ERC20, Blocks: 20, Events: 60, NullRounds: true})}
	var nullRounds []int
	var parent common.Hash
	for height := range 21 {
		if AskRPC(t, node, "eth_getBlockByNumber", `["%#x",false]`, height).Error != nil {
			nullRounds = append(nullRounds, height)
			continue
		}
		block := read[header](t, node, "eth_getBlockByNumber", `["%#x",false]`, height)
		if block.ParentHash != parent || read[header](t, node, "eth_getBlockByHash", `[%q,false]`, block.Hash).ParentHash != parent {
			t.Errorf("block %d does not link", height)
		}
		parent = block.Hash
	}
	if fmt.Sprint(nullRounds) != "[7 16 17]" {
		t.Error(nullRounds)
	}
}

func TestARepeatedTransactionHasOneReceipt(t *testing.T) {
	t.Parallel()
	node := sim.Node{Chain: sim.New(sim.Config{Seed: 1, Workload: sim.ERC20, Blocks: 10, Events: 100, RepeatedTransactions: true})}
	first := read[header](t, node, "eth_getBlockByNumber", `["0x5",false]`).Transactions[0]
	listed := read[header](t, node, "eth_getBlockByNumber", `["0x6",false]`).Transactions
	receipts := read[types.Receipts](t, node, "eth_getBlockReceipts", `["0x6"]`)
	receipt := read[types.Receipt](t, node, "eth_getTransactionReceipt", `[%q]`, first)
	if listed[len(listed)-1] != first || len(receipts) != len(listed)-1 || receipt.BlockNumber.Int64() != 5 {
		t.Error(first, listed, len(receipts), receipt.BlockNumber)
	}
}
