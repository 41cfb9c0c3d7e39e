package stage

import (
	"cmp"
	"encoding/json"
	"maps"
	"math/big"
	"slices"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/ethereum/go-ethereum/trie"
)

const (
	madeUpGas      = 50_000
	madeUpGasLimit = 1 << 32
	madeUpBaseFee  = 1_000_000_000
	// widestGap is the most filler between two known indexes. Some chains number their system
	// logs near 2^32, and such a gap is left open.
	widestGap = 5000
)

var (
	// fillerLog stands for the logs of contracts that the source did not ask about.
	fillerLog = knownLog{
		Address: common.HexToAddress("0x00000000000000000000000000000000000f111e"),
		Topics:  []common.Hash{crypto.Keccak256Hash([]byte("Filler()"))},
	}
	madeUpSender = common.HexToAddress("0x000000000000000000000000000000000005e4de")
)

// block is a staged block. It keeps its header and its known logs; the rest is built when asked for.
type block struct {
	number uint64
	hash   common.Hash
	header *types.Header
	known  *knownBlock
	// realHeader says that the header is the source's, apart from its hashes.
	realHeader bool

	// logs leaves out the filler.
	logs       []*types.Log
	fillerLogs int
	// transactionHashes are those that the chain states. A client that hashes a made-up
	// transaction for itself arrives at the one in computedHashes.
	transactionHashes []common.Hash
	computedHashes    []common.Hash
	// origins lists the canonical blocks whose transactions an orphan holds.
	origins []uint64
}

// body is a block's transactions and receipts in full.
type body struct {
	known        []*transaction
	transactions types.Transactions
	receipts     types.Receipts
}

// newBlock builds a block on a parent. The mark tells apart forks that hold the same transactions.
func (c *Chain) newBlock(number uint64, parent common.Hash, known *knownBlock, mark string) *block {
	b := &block{number: number, known: known, header: new(types.Header)}
	b.realHeader = json.Unmarshal(known.header, b.header) == nil
	if !b.realHeader {
		b.header = &types.Header{
			Root:       types.EmptyRootHash,
			Difficulty: new(big.Int),
			Number:     new(big.Int).SetUint64(number),
			GasLimit:   madeUpGasLimit,
			Time:       c.timeOf(number),
			Extra:      []byte("mynah staged" + mark),
			BaseFee:    big.NewInt(madeUpBaseFee),
		}
	}

	body := c.body(b)
	for i, receipt := range body.receipts {
		b.transactionHashes = append(b.transactionHashes, receipt.TxHash)
		b.computedHashes = append(b.computedHashes, body.transactions[i].Hash())
		if !b.realHeader {
			b.header.GasUsed = receipt.CumulativeGasUsed
		}
		for _, log := range receipt.Logs {
			if log.Address == fillerLog.Address {
				b.fillerLogs++
			} else {
				b.logs = append(b.logs, log)
			}
		}
	}

	b.header.ParentHash = parent
	b.header.UncleHash = types.EmptyUncleHash
	b.header.Bloom = types.MergeBloom(body.receipts)
	b.header.TxHash = types.DeriveSha(body.transactions, trie.NewStackTrie(nil))
	b.header.ReceiptHash = types.DeriveSha(body.receipts, trie.NewStackTrie(nil))
	b.setHash(b.header.Hash())
	return b
}

func (b *block) setHash(hash common.Hash) {
	b.hash = hash
	for _, log := range b.logs {
		log.BlockHash = hash
	}
}

// inOrder returns the known transactions, with filler in the gaps between their indexes.
func (k *knownBlock) inOrder() []*transaction {
	var all []*transaction
	for _, index := range slices.Sorted(maps.Keys(k.transactions)) {
		for uint64(len(all)) < index && index-uint64(len(all)) <= widestGap {
			all = append(all, &transaction{})
		}
		all = append(all, k.transactions[index])
	}
	return all
}

func (c *Chain) body(b *block) body {
	built := body{known: b.known.inOrder()}
	var gas, nextLog uint64
	for index, known := range built.known {
		tx := c.transaction(known, b.number, index)
		receipt := newReceipt(known, tx)
		gas += receipt.GasUsed
		receipt.CumulativeGasUsed = gas

		add := func(log knownLog, logIndex uint64) {
			receipt.Logs = append(receipt.Logs, &types.Log{
				Address:        log.Address,
				Topics:         append([]common.Hash{}, log.Topics...),
				Data:           log.Data,
				BlockNumber:    b.number,
				BlockHash:      b.hash,
				BlockTimestamp: b.header.Time,
				TxHash:         receipt.TxHash,
				TxIndex:        uint(index),
				Index:          uint(logIndex),
			})
			nextLog = logIndex + 1
		}
		for _, log := range known.sortedLogs() {
			for nextLog < uint64(log.Index) && uint64(log.Index)-nextLog <= widestGap {
				add(fillerLog, nextLog)
			}
			add(log, uint64(log.Index))
		}

		receipt.Bloom = types.CreateBloom(receipt)
		built.transactions = append(built.transactions, tx)
		built.receipts = append(built.receipts, receipt)
	}
	return built
}

func (t *transaction) sortedLogs() []knownLog {
	return slices.SortedStableFunc(slices.Values(t.logs), func(a, b knownLog) int { return cmp.Compare(a.Index, b.Index) })
}

// transaction returns the source's transaction, or makes one up if the source has none that
// go-ethereum can encode.
func (c *Chain) transaction(known *transaction, number uint64, index int) *types.Transaction {
	real := new(types.Transaction)
	if known.body != nil && real.UnmarshalJSON(known.body) == nil {
		return real
	}

	to := fillerLog.Address
	if len(known.logs) > 0 {
		to = known.logs[0].Address
	}
	// Signing would take most of the time of staging. This signature is well formed, but is nobody's.
	return types.NewTx(&types.DynamicFeeTx{
		ChainID:   new(big.Int).SetUint64(c.ID),
		Nonce:     number<<16 + uint64(index),
		GasTipCap: new(big.Int),
		GasFeeCap: big.NewInt(madeUpBaseFee),
		Gas:       madeUpGas,
		To:        &to,
		V:         new(big.Int),
		R:         big.NewInt(1),
		S:         big.NewInt(1),
	})
}

func newReceipt(known *transaction, tx *types.Transaction) *types.Receipt {
	outcome := struct{ Status, GasUsed quantity }{Status: quantity(types.ReceiptStatusSuccessful), GasUsed: madeUpGas}
	_ = json.Unmarshal(known.receipt, &outcome) // Without a receipt, the made-up outcome stands.

	return &types.Receipt{
		Type:    tx.Type(),
		Status:  uint64(outcome.Status),
		GasUsed: uint64(outcome.GasUsed),
		TxHash:  cmp.Or(known.hash, tx.Hash()),
		Logs:    []*types.Log{},
	}
}

// rendering is one of the forms in which a node gives a block.
type rendering int

const (
	withHashes rendering = iota
	withTransactions
	asReceipts
)

type renderKey struct {
	hash common.Hash
	form rendering
}

// render returns a block as JSON.
func (c *Chain) render(b *block, form rendering) json.RawMessage {
	key := renderKey{hash: b.hash, form: form}
	if text, cached := c.rendered.Get(key); cached {
		return text
	}

	body := c.body(b)
	items := []any{}
	for index := range body.transactions {
		switch form {
		case withHashes:
			items = append(items, b.transactionHashes[index])
		case withTransactions:
			items = append(items, b.transactionJSON(body, index))
		case asReceipts:
			items = append(items, b.receiptJSON(body, index))
		}
	}

	var text json.RawMessage
	if form == asReceipts {
		text = encode(items)
	} else {
		text = encode(b.blockJSON(body, items))
	}
	c.rendered.Add(key, text)
	return text
}

func (b *block) blockJSON(body body, transactions []any) object {
	o := object{}
	if b.realHeader {
		o = members(b.known.header)
	}
	maps.Copy(o, membersOf(b.header))

	size := types.NewBlockWithHeader(b.header).WithBody(types.Body{Transactions: body.transactions}).Size()
	o.setDefault("size", hexutil.Uint64(size))
	o.setDefault("totalDifficulty", hexutil.Uint64(0))
	o.set("hash", b.hash)
	o.set("uncles", []any{})
	o.set("transactions", transactions)
	return o
}

// locate sets the members by which a transaction or a receipt names its place.
func (b *block) locate(o object, index int) {
	o.set("blockHash", b.hash)
	o.set("blockNumber", hexutil.Uint64(b.number))
	o.set("transactionIndex", hexutil.Uint(index))
	if o["blockTimestamp"] != nil {
		o.set("blockTimestamp", hexutil.Uint64(b.header.Time))
	}
}

func (b *block) transactionJSON(body body, index int) object {
	known := body.known[index]
	o := members(known.body)
	if known.body == nil {
		o = membersOf(body.transactions[index])
		o.set("from", madeUpSender)
		o.set("gasPrice", hexutil.Uint64(madeUpBaseFee))

		// A receipt tells who sent the transaction, and to whom.
		receipt := members(known.receipt)
		for _, name := range []string{"from", "to"} {
			if receipt[name] != nil {
				o[name] = receipt[name]
			}
		}
	}

	o.set("hash", b.transactionHashes[index])
	b.locate(o, index)
	return o
}

func (b *block) receiptJSON(body body, index int) object {
	receipt := body.receipts[index]
	tx := b.transactionJSON(body, index)

	o := members(body.known[index].receipt)
	o.setDefault("from", tx["from"])
	o.setDefault("to", tx["to"])
	o.setDefault("contractAddress", nil)
	o.setDefault("effectiveGasPrice", hexutil.Uint64(madeUpBaseFee))
	o.setDefault("status", hexutil.Uint64(receipt.Status))
	o.setDefault("gasUsed", hexutil.Uint64(receipt.GasUsed))

	o["type"] = tx["type"]
	o.set("transactionHash", receipt.TxHash)
	o.set("cumulativeGasUsed", hexutil.Uint64(receipt.CumulativeGasUsed))
	o.set("logs", receipt.Logs)
	o.set("logsBloom", receipt.Bloom)
	b.locate(o, index)
	return o
}
