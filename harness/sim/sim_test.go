package sim_test

import (
	"math/big"
	"net/http/httptest"
	"strings"
	"testing"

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
	chain := sim.New(sim.Config{Seed: 1, Workload: sim.Mixed, Blocks: 30, Events: 200, Pairs: 10})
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
	chain := sim.New(sim.Config{Seed: 1, Workload: sim.ERC20, Blocks: 5, Events: 20})
	empty := rows.NewBatch(Must(nest.Load(chain.Nest("")))(t).Tables)
	empty.To = 5
	if err := chain.CheckBatch(empty); err == nil || !strings.Contains(err.Error(), "token__transfer lacks a row") {
		t.Error(err)
	}
}
