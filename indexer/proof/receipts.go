package proof

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/ethereum/go-ethereum/consensus/misc/eip4844"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/ethereum/go-ethereum/params"
	"github.com/ethereum/go-ethereum/rlp"
	"github.com/holiman/uint256"

	"github.com/mynah-indexer/mynah/indexer/evm"
)

// knownInReceipt is the members that receipts of any type are known to have.
var knownInReceipt = []string{
	"root", "status", "cumulativeGasUsed", "logsBloom", "logs",
	"transactionHash", "transactionIndex", "blockHash", "blockNumber", "blockTimestamp", "type", "from", "to",
	"gasUsed", "effectiveGasPrice", "contractAddress", "blobGasUsed", "blobGasPrice",
	// OP Stack
	"l1Fee", "l1GasUsed", "l1GasPrice", "l1FeeScalar", "l1BaseFeeScalar", "l1BlobBaseFee", "l1BlobBaseFeeScalar",
	"operatorFeeScalar", "operatorFeeConstant", "daFootprintGasScalar",
	// Arbitrum
	"gasUsedForL1", "l1BlockNumber", "timeboosted",
}

// Outcome is what a block's receipts prove.
type Outcome struct {
	// Logs is the wanted ones, in order. Their indexes and hashes are derived from the evidence.
	Logs []evm.Log
	// StateSync is the wanted logs that lie outside the root.
	StateSync []evm.Log
	// Receipts is by transaction.
	Receipts []Receipt
	// Read is the same receipts as the indexer reads them, if its rows need their fees. This package leaves it empty.
	Read []evm.Receipt
	// Rollup says which fees the receipts may have that no hash covers.
	Rollup Rollup
}

// Receipt is what the evidence fixes of how a transaction ended. A nil value is one that it does not fix.
type Receipt struct {
	// Success is nil where the receipt has a state root instead.
	Success *bool
	GasUsed uint64
	// Price is what was paid for a unit of gas.
	Price *evm.Word
	// Created is the address of the contract that the transaction creates, if it succeeds.
	Created *evm.Address
	// BlobGas is zero for a transaction without blobs.
	BlobGas   uint64
	BlobPrice *evm.Word
}

// isStateSync reports whether a hash is that of the transaction which Polygon's nodes make up for logs outside the root.
func (b *Block) isStateSync(tx evm.Hash) bool {
	if b.Number >= b.chain.stateSyncEnd {
		return false
	}

	prefix := binary.BigEndian.AppendUint64([]byte("matic-bor-receipt-"), b.Number)
	return tx == crypto.Keccak256Hash(prefix, b.Hash[:])
}

// IsStateSync reports whether a log of the block claims to lie outside its receipts root.
func (b *Block) IsStateSync(log *evm.Log) bool {
	return log.BlockHash == b.Hash && b.isStateSync(log.TxHash)
}

// TxHashes lists the transactions that have receipts, once the body is proven.
func (b *Block) TxHashes() []evm.Hash {
	hashes := make([]evm.Hash, len(b.proven))
	for i, tx := range b.proven {
		hashes[i] = tx.hash
	}
	return hashes
}

// ReceiptList is Receipts for a JSON array of them.
func (b *Block) ReceiptList(text []byte, wanted func(*evm.Log) bool) (Outcome, error) {
	receipts, err := splitArray(text)
	if err != nil {
		return Outcome{}, Wrong(b.Number, "its receipts are not a list")
	}
	return b.Receipts(receipts, wanted)
}

// Receipts proves all the receipts of a block whose body is proven.
func (b *Block) Receipts(receipts [][]byte, wanted func(*evm.Log) bool) (Outcome, error) {
	first := receiptReader{block: b, wanted: wanted, prefersRoot: true}
	err := first.prove(receipts)
	if err == nil {
		return first.outcome, nil
	}

	// Some nodes give a status and a root alike, and only one of them is in the trie.
	if slices.ContainsFunc(first.outcome.Receipts, func(r Receipt) bool { return r.Success == nil }) {
		second := receiptReader{block: b, wanted: wanted}
		if second.prove(receipts) == nil {
			return second.outcome, nil
		}
	}
	return Outcome{}, err
}

// receiptReader goes once through a block's receipts.
type receiptReader struct {
	block  *Block
	wanted func(*evm.Log) bool
	// prefersRoot says that a receipt's state root is what was hashed, if it has one.
	prefersRoot bool

	outcome   Outcome
	encodings leaves
	// logCount and gasUsed are the sums over the receipts so far.
	logCount, gasUsed uint64
	// err is the first thing that could not be read.
	err error
}

func (r *receiptReader) prove(receipts [][]byte) error {
	b := r.block
	r.outcome.Rollup = b.rollup()

	for i, text := range receipts {
		o := parseObject(text, &r.err)
		tx := o.hash("transactionHash")
		isOfBlock := !o.has("blockHash") || o.hash("blockHash") == b.Hash

		switch {
		case isOfBlock && i < len(b.proven) && tx == b.proven[i].hash:
			r.add(o, b.proven[i])
		case isOfBlock && i == len(b.proven) && b.isStateSync(tx):
			r.outcome.StateSync = evm.KeepLogs(r.readLogs(o, tx, true), r.wanted)
		default:
			return b.mismatch("", "receipt %d is not that of its transaction %[1]d", i)
		}
	}

	if r.err != nil {
		return b.mismatch(b.unknownPartOf(receipts), "in a receipt, %v", r.err)
	}
	if r.encodings.root() != b.receiptsRoot {
		return b.mismatch(b.unknownPartOf(receipts), "its receipts do not give its receiptsRoot")
	}
	return nil
}

// unknownPartOf describes what may keep honest receipts from giving their root, if anything may.
func (b *Block) unknownPartOf(receipts [][]byte) string {
	unknown := b.untriedType()
	for i, text := range receipts[:min(len(receipts), len(b.proven))] {
		o := parseObject(text, new(error))
		unknown = cmp.Or(unknown, o.novelty(b.proven[i].rules.receiptEnd, knownInReceipt))
	}
	return unknown
}

// add takes the receipt of the next transaction under the root.
func (r *receiptReader) add(o object, tx provenTx) {
	logs := r.readLogs(o, tx.hash, false)
	gasUsed := o.uint("cumulativeGasUsed")
	receipt := Receipt{GasUsed: gasUsed - r.gasUsed, Price: tx.price, Created: tx.created}
	r.gasUsed = gasUsed

	if tx.blobs > 0 {
		receipt.BlobGas = uint64(tx.blobs) * params.BlobTxBlobGasPerBlob
		receipt.BlobPrice = r.block.blobPrice()
	}

	encoding := encodeList(tx.kind, func(w rlp.EncoderBuffer) {
		if r.prefersRoot && o.hasBytes("root") {
			w.WriteBytes(o.bytes("root", len(evm.Hash{})))
		} else {
			status := o.uint("status")
			w.WriteUint64(status)
			receipt.Success = new(status == 1)
		}

		w.WriteUint64(gasUsed)
		w.WriteBytes(bloomOf(o, logs))
		encodeLogs(w, logs)
		if end := tx.rules.receiptEnd; len(end) > 0 && o.has(end[len(end)-1].key) {
			o.encode(w, end)
		}
	})

	r.encodings = append(r.encodings, encoding)
	r.outcome.Receipts = append(r.outcome.Receipts, receipt)
	r.outcome.Logs = append(r.outcome.Logs, evm.KeepLogs(logs, r.wanted)...)
}

// blobPrice is the block's price of blob gas, or nil if the chain's schedule of that is not known.
func (b *Block) blobPrice() *evm.Word {
	// The formula takes time in proportion to the excess, which on a real chain stays far below this.
	const mostExcess = 1 << 31

	schedule := b.chain.schedule
	if schedule == nil || eip4844.MaxBlobsPerBlock(schedule, b.Time) == 0 || b.excessBlobGas > mostExcess {
		return nil
	}

	price, overflows := uint256.FromBig(eip4844.CalcBlobFee(schedule, &types.Header{Time: b.Time, ExcessBlobGas: &b.excessBlobGas}))
	if overflows {
		return nil
	}
	return new(price.Bytes32())
}

// readLogs reads a receipt's logs, which must say of their places what follows from their order.
func (r *receiptReader) readLogs(receipt object, tx evm.Hash, isStateSync bool) []evm.Log {
	b := r.block

	var logs []evm.Log
	for _, text := range receipt.list("logs") {
		o := parseObject(text, receipt.err)
		log := evm.Log{
			Block:     b.Number,
			BlockHash: b.Hash,
			Time:      b.Time,
			TxHash:    tx,
			TxIndex:   uint64(len(r.encodings)),
			Index:     r.logCount,
			Address:   *o.address("address"),
			Data:      o.bytes("data", anySize),
		}
		r.logCount++

		topics := o.list("topics")
		if len(topics) > len(log.Topics) {
			o.fail("a log has more than four topics")
			break
		}
		for _, topic := range topics {
			log.Topics[log.NumTopics] = evm.Hash(o.decodeHex("a topic", topic, len(evm.Hash{})))
			log.NumTopics++
		}

		// Nodes number the logs outside the root in different ways.
		if isStateSync {
			log.Index = o.uint("logIndex")
			log.TxIndex = o.uint("transactionIndex")
		}
		if !isPlacedAt(o, &log) {
			o.fail("log %d says that it is somewhere else", log.Index)
		}
		logs = append(logs, log)
	}
	return logs
}

func isPlacedAt(o object, log *evm.Log) bool {
	return o.uint("logIndex") == log.Index &&
		o.uint("transactionIndex") == log.TxIndex &&
		o.uint("blockNumber") == log.Block &&
		o.hash("transactionHash") == log.TxHash &&
		o.hash("blockHash") == log.BlockHash
}

func encodeLogs(w rlp.EncoderBuffer, logs []evm.Log) {
	all := w.List()
	for i := range logs {
		log := &logs[i]
		fields := w.List()
		w.WriteBytes(log.Address[:])

		topics := w.List()
		for n := range log.NumTopics {
			w.WriteBytes(log.Topics[n][:])
		}
		w.ListEnd(topics)

		w.WriteBytes(log.Data)
		w.ListEnd(fields)
	}
	w.ListEnd(all)
}

// bloomOf returns a receipt's bloom, which some nodes leave out.
func bloomOf(receipt object, logs []evm.Log) []byte {
	if receipt.has("logsBloom") {
		return receipt.bytes("logsBloom", types.BloomByteLength)
	}

	var bloom types.Bloom
	for i := range logs {
		bloom.Add(logs[i].Address[:])
		for n := range logs[i].NumTopics {
			bloom.Add(logs[i].Topics[n][:])
		}
	}
	return bloom[:]
}
