package rpc

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math/big"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/tapes/spare"
)

// members yields the keys of an object whose values are not null. The loop must read each value.
func (s *scanner) members(yield func(key []byte) bool) {
	for more := s.open('{', '}'); more; more = s.more('}') {
		key := s.key()
		if s.null() || s.err != nil {
			continue
		}

		if !yield(key) {
			return
		}
		if s.err != nil {
			s.blameField(string(key))
		}
	}
}

// noAddress passes over empty text, which some chains write for a contract creation's recipient.
func (s *scanner) noAddress() bool {
	s.peek()
	rest := s.data[s.pos:]
	if !bytes.HasPrefix(rest, []byte(`""`)) && !bytes.HasPrefix(rest, []byte(`"0x"`)) {
		return false
	}
	s.plain()
	return true
}

func (s *scanner) address() *evm.Address { return s.addressInto(new(evm.Address)) }

// addressInto returns dst, or nil if there is no address.
func (s *scanner) addressInto(dst *evm.Address) *evm.Address {
	if s.noAddress() {
		return nil
	}
	s.fixed(dst[:])
	return dst
}

func (s *scanner) quantityInto(dst *uint64) *uint64 {
	*dst = s.quantity()
	return dst
}

// word reads a number of up to 256 bits.
func (s *scanner) word() *evm.Word { return s.wordInto(new(evm.Word)) }

func (s *scanner) wordInto(word *evm.Word) *evm.Word {
	// Nearly every number fits in 64 bits.
	start := s.pos
	if small, ok := s.tryQuantity(); ok {
		*word = evm.Word{}
		binary.BigEndian.PutUint64(word[24:], small)
		return word
	}

	text := bytes.TrimSpace(s.data[start:s.pos])
	digits, base := text, 10
	if hex, ok := cutHexPrefix(bytes.Trim(text, `"`)); ok {
		digits = append([]byte("0"), hex...)
		base = 16
	}

	const mostDigits = 200
	n, ok := new(big.Int).SetString(string(digits[:min(len(digits), mostDigits)]), base)
	if !ok || len(digits) > mostDigits || n.Sign() < 0 || n.BitLen() > 256 {
		s.fail("expected a number of at most 256 bits")
		return word
	}
	n.FillBytes(word[:])
	return word
}

func (s *scanner) block() evm.Block {
	var b evm.Block
	start := s.pos
	hasNumber := false

	for key := range s.members {
		switch string(key) {
		case "number":
			b.Number = s.quantity()
			hasNumber = true
		case "timestamp":
			b.Time = s.quantity()
		case "hash":
			s.fixed(b.Hash[:])
		case "parentHash":
			s.fixed(b.Parent[:])
		case "miner":
			b.Miner = s.address()
		case "gasUsed":
			b.GasUsed = new(s.quantity())
		case "gasLimit":
			b.GasLimit = new(s.quantity())
		case "size":
			b.Size = new(s.quantity())
		case "baseFeePerGas":
			b.BaseFee = s.word()
		case "logsBloom":
			b.Bloom = s.bloom()
		case "transactions":
			s.transactions(&b)
		default:
			s.raw()
		}
	}

	if !hasNumber || b.Hash == (evm.Hash{}) || b.Time == 0 && b.Number > 0 {
		s.fail("a block lacks its number, hash or timestamp")
	}
	if s.err != nil {
		s.blameBlock(start)
	}
	return b
}

// bloom returns nil for a value that is no bloom, since no row needs one.
func (s *scanner) bloom() *evm.Bloom {
	bloom := new(evm.Bloom)
	digits, ok := cutHexPrefix(bytes.Trim(s.raw(), `"`))
	if !ok || len(digits) != 2*len(bloom) || !decodeHex(bloom[:], digits) {
		return nil
	}
	return bloom
}

var spareTransactions = make(spare.List[[]evm.Transaction], 4)

func (s *scanner) transactions(b *evm.Block) {
	b.Listed = true

	// The number of transactions is not known before they are read, so they are gathered in a spare list.
	read := spareTransactions.Get()
	for more := s.open('[', ']'); more; more = s.more(']') {
		if s.peek() == '{' && s.bodies {
			read = append(read, s.transaction(uint64(b.TransactionCount)))
		} else {
			s.raw()
		}
		b.TransactionCount++
	}
	b.Transactions = append(b.Transactions, read...)
	clear(read)
	spareTransactions.Put(read[:0])

	byIndex := func(x, y evm.Transaction) int { return cmp.Compare(x.Index, y.Index) }
	if !slices.IsSortedFunc(b.Transactions, byIndex) {
		slices.SortStableFunc(b.Transactions, byIndex)
	}
}

func (s *scanner) fullBlock() evm.Block {
	s.bodies = true
	b := s.block()
	if !b.Listed || len(b.Transactions) != b.TransactionCount {
		s.fail("block %d lacks its transactions", b.Number)
	}
	return b
}

func (s *scanner) transaction(position uint64) evm.Transaction {
	tx := evm.Transaction{Index: position}

	// The fields that a transaction may lack are pointers. Their values take one allocation together.
	values := new(struct {
		from, to                                    evm.Address
		kind, gas                                   uint64
		nonce, value, gasPrice, maxFee, maxPriority evm.Word
	})

	for key := range s.members {
		switch string(key) {
		case "hash":
			s.fixed(tx.Hash[:])
		case "transactionIndex":
			tx.Index = s.quantity()
		case "from":
			tx.From = s.addressInto(&values.from)
		case "to":
			tx.To = s.addressInto(&values.to)
		case "input":
			tx.Input = s.bytes()
		case "type":
			tx.Type = s.quantityInto(&values.kind)
		case "gas":
			tx.Gas = s.quantityInto(&values.gas)
		case "nonce":
			tx.Nonce = s.wordInto(&values.nonce)
		case "value":
			tx.Value = s.wordInto(&values.value)
		case "gasPrice":
			tx.GasPrice = s.wordInto(&values.gasPrice)
		case "maxFeePerGas":
			tx.MaxFee = s.wordInto(&values.maxFee)
		case "maxPriorityFeePerGas":
			tx.MaxPriority = s.wordInto(&values.maxPriority)
		default:
			s.skip()
		}
	}

	if tx.Hash == (evm.Hash{}) {
		s.fail("a transaction lacks its hash")
	}
	return tx
}

// receipt reads how a transaction ended and, if withFees is set, what it paid and created.
func (s *scanner) receipt(withFees bool) evm.Receipt {
	var r evm.Receipt
	if withFees {
		r.Fees = new(evm.Fees)
	}
	start := s.pos
	hasRoot := false

	for key := range s.members {
		switch string(key) {
		case "transactionHash":
			s.fixed(r.TxHash[:])
		case "blockHash":
			s.fixed(r.BlockHash[:])
		case "blockNumber":
			r.Block = s.quantity()
		case "status":
			r.Success = new(s.quantity() == 1)
		case "root":
			hasRoot = len(s.raw()) > len(`"0x"`)
		default:
			s.receiptDetail(&r, key)
		}
	}

	if r.Success == nil && !hasRoot {
		s.fail("a receipt has neither status nor root")
	}
	if withFees && r.Fees.GasUsed == nil {
		s.fail("a receipt lacks its gasUsed")
	}
	if s.err != nil {
		s.blameBlock(start)
	}
	return r
}

// receiptDetail reads a field that only the table receipts needs, and skips any other.
func (s *scanner) receiptDetail(r *evm.Receipt, key []byte) {
	if r.Fees == nil {
		s.skip()
		return
	}

	switch string(key) {
	case "contractAddress":
		r.Contract = s.address()
	case "gasUsed":
		r.Fees.GasUsed = new(s.quantity())
	case "effectiveGasPrice":
		r.Fees.GasPrice = s.word()
	case "blobGasUsed":
		r.Fees.BlobGasUsed = new(s.quantity())
	case "blobGasPrice":
		r.Fees.BlobGasPrice = s.word()
	case "l1Fee":
		r.Fees.L1Fee = s.word()
	case "l1GasUsed":
		r.Fees.L1GasUsed = s.word()
	case "l1GasPrice":
		r.Fees.L1GasPrice = s.word()
	case "gasUsedForL1":
		r.Fees.GasUsedForL1 = new(s.quantity())
	default:
		s.skip()
	}
}

func (s *scanner) receipts(withFees bool) []evm.Receipt {
	var receipts []evm.Receipt
	for more := s.open('[', ']'); more; more = s.more(']') {
		receipts = append(receipts, s.receipt(withFees))
	}
	return receipts
}

// blockLogs is the logs in a block's receipts.
type blockLogs struct {
	logs []evm.Log
	// count is the number of receipts.
	count int
}

// receiptLogs reads the logs out of an array of receipts.
func (s *scanner) receiptLogs() blockLogs {
	var all blockLogs
	for more := s.open('[', ']'); more; more = s.more(']') {
		all.count++
		for key := range s.members {
			if string(key) == "logs" {
				all.logs = s.logs(all.logs)
			} else {
				s.raw()
			}
		}
	}
	return all
}
