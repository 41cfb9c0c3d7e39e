package rpc

import (
	"bytes"
	"cmp"
	"math/big"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/evm"
)

// members yields the keys of an object whose values are not null. The loop must read each value.
func (s *scanner) members(yield func(key []byte) bool) {
	for more := s.open('{', '}'); more; more = s.more('}') {
		if key := s.key(); !s.null() && !yield(key) {
			return
		}
	}
}

func (s *scanner) address() *evm.Address {
	// Some chains write a contract creation's recipient as empty text.
	if s.peek(); bytes.HasPrefix(s.data[s.pos:], []byte(`""`)) || bytes.HasPrefix(s.data[s.pos:], []byte(`"0x"`)) {
		s.plain()
		return nil
	}
	address := new(evm.Address)
	s.fixed(address[:])
	return address
}

// word reads a number of up to 256 bits.
func (s *scanner) word() *evm.Word {
	text := s.raw()
	digits, base := text, 10
	if hex, ok := cutHexPrefix(bytes.Trim(text, `"`)); ok {
		digits, base = append([]byte("0"), hex...), 16
	}
	n, ok := new(big.Int).SetString(string(digits[:min(len(digits), 200)]), base)
	if !ok || len(digits) > 200 || n.Sign() < 0 || n.BitLen() > 256 {
		s.fail("expected a number of at most 256 bits")
		return nil
	}
	return (*evm.Word)(n.FillBytes(make([]byte, 32)))
}

func (s *scanner) block() (b evm.Block) {
	hasNumber := false
	for key := range s.members {
		switch string(key) {
		case "number":
			b.Number, hasNumber = s.quantity(), true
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
		case "transactions":
			s.transactions(&b)
		default:
			s.raw()
		}
	}
	if !hasNumber || b.Hash == (evm.Hash{}) || b.Time == 0 && b.Number > 0 {
		s.fail("a block lacks its number, hash or timestamp")
	}
	return b
}

func (s *scanner) transactions(b *evm.Block) {
	b.Listed = true
	for more := s.open('[', ']'); more; more = s.more(']') {
		if s.peek() == '{' && s.bodies {
			b.Transactions = append(b.Transactions, s.transaction(uint64(b.TransactionCount)))
		} else {
			s.raw()
		}
		b.TransactionCount++
	}
	slices.SortStableFunc(b.Transactions, func(x, y evm.Transaction) int { return cmp.Compare(x.Index, y.Index) })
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
	for key := range s.members {
		switch string(key) {
		case "hash":
			s.fixed(tx.Hash[:])
		case "transactionIndex":
			tx.Index = s.quantity()
		case "from":
			tx.From = s.address()
		case "to":
			tx.To = s.address()
		case "input":
			tx.Input = s.bytes()
		case "type":
			tx.Type = new(s.quantity())
		case "gas":
			tx.Gas = new(s.quantity())
		case "nonce":
			tx.Nonce = s.word()
		case "value":
			tx.Value = s.word()
		case "gasPrice":
			tx.GasPrice = s.word()
		case "maxFeePerGas":
			tx.MaxFee = s.word()
		case "maxPriorityFeePerGas":
			tx.MaxPriority = s.word()
		default:
			s.raw()
		}
	}
	if tx.Hash == (evm.Hash{}) {
		s.fail("a transaction lacks its hash")
	}
	return tx
}

func (s *scanner) receipt() (r evm.Receipt) {
	hasRoot := false
	for key := range s.members {
		switch string(key) {
		case "transactionHash":
			s.fixed(r.TxHash[:])
		case "blockHash":
			s.fixed(r.BlockHash[:])
		case "status":
			r.Success = new(s.quantity() == 1)
		case "root":
			hasRoot = len(s.raw()) > len(`"0x"`)
		default:
			s.raw()
		}
	}
	if r.Success == nil && !hasRoot {
		s.fail("a receipt has neither status nor root")
	}
	return r
}

// receiptLogs reads the logs out of an array of receipts.
func (s *scanner) receiptLogs() (logs []evm.Log) {
	for more := s.open('[', ']'); more; more = s.more(']') {
		for more := s.open('{', '}'); more; more = s.more('}') {
			if string(s.key()) == "logs" {
				logs = s.logs(logs)
			} else {
				s.raw()
			}
		}
	}
	return logs
}
