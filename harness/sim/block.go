package sim

import (
	"encoding/binary"
	"math/big"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/ethereum/go-ethereum/trie"
	"github.com/holiman/uint256"
)

// body is a block before its place in the chain is known. Its lists are parallel.
type body struct {
	number   uint64
	actions  []action
	txs      types.Transactions
	receipts types.Receipts
}

// maxIndexedEvents is the size up to which a chain indexes every transaction by
// its hash. A larger one indexes only those of the blocks that it has served.
const maxIndexedEvents = 100_000

// body returns a block's transactions and receipts.
func (c *Chain) body(number uint64) *body {
	return remember(c, number, func() *body {
		b := &body{number: number, actions: c.actions(number)}
		for i, a := range b.actions {
			b.txs = append(b.txs, a.sign(number, c.salt(number), i))
		}

		c.addReceipts(b)
		for _, receipt := range b.receipts {
			receipt.Bloom = types.CreateBloom(receipt)
		}
		if c.Events <= maxIndexedEvents {
			c.indexTransactions(b)
		}
		return b
	})
}

// logsOnly returns a body of which only the actions and the receipts' logs may
// be read. That spares a sparse chain the signatures and blooms.
func (c *Chain) logsOnly(number uint64) *body {
	if !c.Sparse {
		return c.body(number)
	}

	b := &body{number: number, actions: c.actions(number)}
	c.addReceipts(b)
	return b
}

func (c *Chain) txHash(b *body, index int) common.Hash {
	if c.Sparse {
		return c.madeUpHash(place{block: b.number, index: uint32(index)})
	}
	return b.txs[index].Hash()
}

func (c *Chain) indexTransactions(b *body) {
	if c.Sparse {
		return
	}
	for i, tx := range b.txs {
		c.places.Store(tx.Hash(), place{block: b.number, index: uint32(i)})
	}
}

// findTransaction returns the body that has a transaction on this fork, and its index there.
func (c *Chain) findTransaction(hash common.Hash) (b *body, index int, found bool) {
	at := placeIn(hash)
	if known, ok := c.places.Load(hash); ok {
		at = known.(place)
	} else if !c.Sparse || c.madeUpHash(at) != hash {
		return nil, 0, false
	}

	b = c.body(at.block)
	index = int(at.index)
	return b, index, index < len(b.txs) && c.txHash(b, index) == hash
}

// addReceipts gives each action a receipt, without its bloom.
func (c *Chain) addReceipts(b *body) {
	hugeIndexes := c.Quirks && b.number%11 == 0
	indexesRestart := c.Quirks && b.number%7 == 0
	firstHasNoTransaction := c.Quirks && b.number%13 == 0

	var logIndex uint
	if hugeIndexes {
		logIndex = 0xfffffffc
	}

	var totalGas uint64
	for i, a := range b.actions {
		gas := 21_000 + 9_000*uint64(len(a.events))
		totalGas += gas
		receipt := &types.Receipt{
			Type:              types.DynamicFeeTxType,
			Status:            types.ReceiptStatusSuccessful,
			GasUsed:           gas,
			CumulativeGasUsed: totalGas,
			TxHash:            c.txHash(b, i),
			TransactionIndex:  uint(i),
			Logs:              []*types.Log{},
		}
		if a.reverted {
			receipt.Status = types.ReceiptStatusFailed
		}

		if indexesRestart {
			logIndex = 0
		}
		for _, e := range a.events {
			log := e.log(b.number)
			log.TxIndex = uint(i)
			log.Index = logIndex
			if i > 0 || !firstHasNoTransaction {
				log.TxHash = receipt.TxHash
			}
			receipt.Logs = append(receipt.Logs, log)
			logIndex++
		}
		b.receipts = append(b.receipts, receipt)
	}
}

// SystemLogIndex is the log index of every system log.
const SystemLogIndex = 1000

// systemLog returns the block's log that no receipt has. The log is nil if there is none.
func (c *Chain) systemLog(b *body) (event, *types.Log) {
	if !c.hasSystemLogs() || b.number%8 != 4 || c.IsNullRound(b.number) {
		return event{}, nil
	}

	receiver := word(c.address("holder", b.number))
	e := emit(transfer, c.Token(), "token__transfer", uint256.Int{}, receiver, *uint256.NewInt(b.number))
	log := e.log(b.number)
	log.TxIndex = uint(len(b.actions))
	log.Index = SystemLogIndex

	// This is how Polygon derives the hash of a state-sync transaction.
	prefix := binary.BigEndian.AppendUint64([]byte("matic-bor-receipt-"), b.number)
	log.TxHash = crypto.Keccak256Hash(prefix, c.Hash(b.number).Bytes())
	return e, log
}

// header fills in all but the parent's hash.
func (c *Chain) header(b *body) *types.Header {
	stateRoot := mix(c.Seed ^ b.number ^ c.salt(b.number))
	header := &types.Header{
		UncleHash:   types.EmptyUncleHash,
		Coinbase:    c.address("miner", b.number%5),
		Root:        common.BigToHash(new(big.Int).SetUint64(stateRoot)),
		TxHash:      types.DeriveSha(b.txs, trie.NewStackTrie(nil)),
		ReceiptHash: types.DeriveSha(b.receipts, trie.NewStackTrie(nil)),
		Difficulty:  new(big.Int),
		Number:      new(big.Int).SetUint64(b.number),
		GasLimit:    1 << 32,
		Time:        Time(b.number),
		Extra:       []byte("mynah synthetic"),
		BaseFee:     big.NewInt(baseFee),
	}
	if len(b.receipts) > 0 {
		header.GasUsed = b.receipts[len(b.receipts)-1].CumulativeGasUsed
	}

	zeroBloom := c.Quirks && b.number%5 == 0
	if !zeroBloom {
		header.Bloom = types.MergeBloom(b.receipts)
	}
	return header
}
