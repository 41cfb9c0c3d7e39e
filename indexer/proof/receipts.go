package proof

import (
	"encoding/binary"
	"slices"

	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/ethereum/go-ethereum/rlp"

	"github.com/mynah-indexer/mynah/indexer/evm"
)

// Outcome is what a block's receipts prove.
type Outcome struct {
	// Logs is the wanted ones, in order. Their indexes and hashes are derived from the evidence.
	Logs []evm.Log
	// StateSync is the wanted logs that lie outside the root.
	StateSync []evm.Log
	// Success is by transaction, and nil where the receipts have state roots instead.
	Success []*bool
}

// HasStateSync reports whether a chain has logs outside its receipts roots: Polygon PoS and its test networks.
func HasStateSync(chainID uint64) bool { return chainID == 137 || chainID == 80001 || chainID == 80002 }

// isStateSync reports whether a hash is that of the transaction which Polygon's nodes make up for such logs.
func (b *Block) isStateSync(tx evm.Hash) bool {
	return HasStateSync(b.chainID) && tx == crypto.Keccak256Hash(binary.BigEndian.AppendUint64([]byte("matic-bor-receipt-"), b.Number), b.Hash[:])
}

// IsStateSync reports whether a log of the block claims to lie outside its receipts root.
func (b *Block) IsStateSync(log *evm.Log) bool {
	return log.BlockHash == b.Hash && b.isStateSync(log.TxHash)
}

// TxHashes lists the transactions that have receipts, once the body is proven.
func (b *Block) TxHashes() (hashes []evm.Hash) {
	for _, tx := range b.proven {
		hashes = append(hashes, tx.hash)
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
	out, err := b.receipts(receipts, wanted, true)
	// Some nodes give a status and a root alike, and only one of them is in the trie.
	if err != nil && slices.Contains(out.Success, nil) {
		if again, failed := b.receipts(receipts, wanted, false); failed == nil {
			return again, nil
		}
	}
	return out, err
}

func (b *Block) receipts(receipts [][]byte, wanted func(*evm.Log) bool, byRoot bool) (out Outcome, err error) {
	var encodings leaves
	index := uint64(0)
	for i, text := range receipts {
		o := parseObject(text, &err)
		tx := o.hash("transactionHash")
		stateSync := i == len(b.proven) && b.isStateSync(tx)
		if !stateSync && (i >= len(b.proven) || tx != b.proven[i].hash) || o.has("blockHash") && o.hash("blockHash") != b.Hash {
			return out, Wrong(b.Number, "receipt %d is not that of its transaction %[1]d", i)
		}
		logs := b.logs(o, evm.Log{Block: b.Number, BlockHash: b.Hash, Time: b.Time, TxHash: tx, TxIndex: uint64(i), Index: index}, stateSync)
		if index += uint64(len(logs)); stateSync {
			out.StateSync = evm.KeepLogs(logs, wanted)
			continue
		}
		encoding, success := encodeReceipt(o, b.proven[i].kind, logs, byRoot)
		encodings, out.Success, out.Logs = append(encodings, encoding), append(out.Success, success), append(out.Logs, evm.KeepLogs(logs, wanted)...)
	}
	if err != nil {
		return out, Wrong(b.Number, "in a receipt, %v", err)
	} else if encodings.root() != b.receiptsRoot {
		return out, Wrong(b.Number, "its receipts do not give its receiptsRoot")
	}
	return out, nil
}

// logs reads a receipt's logs, which must say of their places what follows from their order.
func (b *Block) logs(receipt object, place evm.Log, stateSync bool) (logs []evm.Log) {
	for _, text := range receipt.list("logs") {
		o, log := parseObject(text, receipt.err), place
		log.Address, log.Data = evm.Address(o.bytes("address", 20)), o.bytes("data", anySize)
		for _, topic := range o.list("topics") {
			if int(log.NumTopics) == len(log.Topics) {
				o.fail("a log has more than four topics")
				break
			}
			log.Topics[log.NumTopics] = evm.Hash(o.decodeHex("a topic", topic, 32, false))
			log.NumTopics++
		}
		if stateSync { // nodes number these in different ways
			log.Index, log.TxIndex = o.uint("logIndex"), o.uint("transactionIndex")
		}
		if o.uint("logIndex") != log.Index || o.uint("transactionIndex") != log.TxIndex || o.uint("blockNumber") != log.Block ||
			o.hash("transactionHash") != log.TxHash || o.hash("blockHash") != log.BlockHash {
			o.fail("log %d says that it is somewhere else", log.Index)
		}
		logs, place.Index = append(logs, log), place.Index+1
	}
	return logs
}

func encodeReceipt(o object, kind uint64, logs []evm.Log, byRoot bool) (encoding []byte, success *bool) {
	encoding = encoded(kind, func(w rlp.EncoderBuffer) {
		receipt := w.List()
		if byRoot && len(o.raw("root")) > len(`"0x"`) {
			w.WriteBytes(o.bytes("root", 32))
		} else {
			w.WriteUint64(o.uint("status"))
			success = new(o.uint("status") == 1)
		}
		w.WriteBytes(o.number("cumulativeGasUsed"))
		w.WriteBytes(bloomOf(o, logs))
		all := w.List()
		for i := range logs {
			log := w.List()
			w.WriteBytes(logs[i].Address[:])
			topics := w.List()
			for n := range logs[i].NumTopics {
				w.WriteBytes(logs[i].Topics[n][:])
			}
			w.ListEnd(topics)
			w.WriteBytes(logs[i].Data)
			w.ListEnd(log)
		}
		if w.ListEnd(all); kind == opDeposit && o.has("depositReceiptVersion") {
			o.encode(w, []field{number("depositNonce"), number("depositReceiptVersion")})
		}
		w.ListEnd(receipt)
	})
	return encoding, success
}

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
