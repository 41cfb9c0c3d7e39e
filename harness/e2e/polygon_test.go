package e2e

import (
	"errors"
	"math/big"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/ethereum/go-ethereum/rlp"
	"github.com/ethereum/go-ethereum/trie"

	"github.com/mynah-indexer/mynah/harness/internal/live"
	"github.com/mynah-indexer/mynah/harness/sim/forge"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/proof"
)

// stateSyncBlock returns a synthetic block of Polygon since Madhugiri, whose one transaction is a state sync with one log.
func stateSyncBlock(t *testing.T) (b *Block, rawTx []byte) {
	typed := func(fields ...any) []byte { return append([]byte{0x7f}, Must(rlp.EncodeToBytes(fields))(t)...) }
	rootOf := func(leaf []byte) common.Hash {
		leaves := trie.NewStackTrie(nil)
		Check(t, leaves.Update(rlp.AppendUint64(nil, 0), leaf))
		return leaves.Hash()
	}

	transfer := common.Hash(topicOf("Transfer(address,address,uint256)"))
	log := &types.Log{Address: bankProxy, Topics: []common.Hash{transfer, word(0), word(1)}, Data: word(5).Bytes()}
	bloom := types.CreateBloom(&types.Receipt{Logs: []*types.Log{log}})
	rawTx = typed([]any{uint64(1), bankProxy, []byte{1}, common.Hash{2}})

	header := &types.Header{
		ParentHash:  common.Hash{1},
		UncleHash:   types.EmptyUncleHash,
		TxHash:      rootOf(rawTx),
		ReceiptHash: rootOf(typed(uint64(1), uint64(0), bloom, []*types.Log{log})),
		Bloom:       bloom,
		Difficulty:  big.NewInt(1),
		Number:      big.NewInt(90_000_000),
		Time:        1_780_000_000,
		BaseFee:     big.NewInt(7),
	}
	log.BlockNumber = header.Number.Uint64()
	log.BlockHash = header.Hash()
	log.TxHash = crypto.Keccak256Hash(rawTx)

	block := asObject(t, header)
	block["transactions"] = []any{object{
		"type": "0x7f", "hash": log.TxHash, "transactionIndex": "0x0", "from": common.Address{}, "to": common.Address{},
		"input": "0x", "nonce": "0x0", "value": "0x0", "gas": "0x0", "gasPrice": "0x0",
	}}
	receipt := object{"transactionHash": log.TxHash, "blockHash": log.BlockHash, "status": "0x1", "cumulativeGasUsed": "0x0", "logs": []any{log}}
	return blockOf(t, block, []any{receipt}), rawTx
}

func TestAStateSyncLogIsProvenSinceMadhugiri(t *testing.T) {
	t.Parallel()
	b, rawTx := stateSyncBlock(t)
	server := httptest.NewServer(&Node{ChainID: 137, Blocks: []*Block{b}})
	defer server.Close()

	n := Must(nest.Load(bankNest(137, "")))(t)
	fromServer := func(o *live.Options) {
		o.From = &b.Number
		o.Settings.Endpoints = []string{server.URL}
	}
	serving := func(encoding []byte) http.RoundTripper {
		return replacing("eth_getRawTransactionByHash", func(reply forge.Object) {
			delete(reply, "error")
			reply["result"] = hexutil.Bytes(encoding)
		})
	}

	_, tape, err := proving(t, n, serving(rawTx), fromServer)
	Check(t, err)
	r := auditOf(t, replayRun(t, tape).Tape, new(common.HexToHash(b.Hash)), false)
	passes(t, r)
	expect(t, text(t, r), "parity of bank__transfer: 1 row")
	if strings.Contains(text(t, r), "state-sync") {
		t.Error(text(t, r))
	}

	for name, transport := range map[string]http.RoundTripper{"no encoding": http.DefaultTransport, "another encoding": serving(rawTx[:9])} {
		if _, _, err := proving(t, n, transport, fromServer); !errors.Is(err, proof.ErrUnknownRules) || errors.Is(err, proof.ErrWrong) {
			t.Errorf("with %s: %v", name, err)
		}
	}
}
