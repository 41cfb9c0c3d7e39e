package decode

import (
	"errors"

	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

var errSelector = errors.New("no function has this selector")

// Blocks decodes blocks, their transactions and the calls in those. It is safe for concurrent use.
type Blocks struct {
	nest      *nest.Nest
	functions map[[4]byte]*routes
	// catchAll holds the sources that want every call, whatever its selector.
	catchAll routes
}

// NewBlocks compiles the decoders of a nest's functions.
func NewBlocks(n *nest.Nest, family Family) *Blocks {
	b := &Blocks{nest: n, functions: map[[4]byte]*routes{}}
	for _, s := range n.Sources {
		for _, f := range s.Functions {
			selector := [4]byte(f.ID[:4])
			if b.functions[selector] == nil {
				b.functions[selector] = &routes{}
			}
			b.functions[selector].add(newRoute(n, family, s, f))
		}
		if s.AnySelector {
			b.catchAll.add(route{member: member{s, family[s]}})
		}
	}
	return b
}

func (b *Blocks) matching(block uint64, tx *evm.Transaction) (matches []*route, wanted bool) {
	if tx.To == nil {
		return nil, false
	}
	if len(tx.Input) >= 4 {
		matches = b.functions[[4]byte(tx.Input)].matching(nil, tx.To, block)
	}
	return matches, len(matches) > 0 || len(b.catchAll.matching(nil, tx.To, block)) > 0
}

// Wants reports whether a transaction gives a row of calldata.
func (b *Blocks) Wants(block uint64, tx *evm.Transaction) bool {
	_, wanted := b.matching(block, tx)
	return wanted
}

// Posting is a transaction that gives a row of calldata.
type Posting struct {
	Block *evm.Block
	Tx    *evm.Transaction
}

// Wanted returns the transactions whose receipts DecodeCalls needs.
func (b *Blocks) Wanted(blocks []evm.Block) (wanted []Posting) {
	for i := range blocks {
		for j := range blocks[i].Transactions {
			if b.Wants(blocks[i].Number, &blocks[i].Transactions[j]) {
				wanted = append(wanted, Posting{&blocks[i], &blocks[i].Transactions[j]})
			}
		}
	}
	return wanted
}

// DecodeCalls appends a row for each wanted transaction, given its receipt.
func (b *Blocks) DecodeCalls(wanted []Posting, receipts []evm.Receipt, batch *rows.Batch) (tally Tally) {
	for i, p := range wanted {
		// around fills the columns before and after the arguments, and returns those between.
		around := func(table *rows.Table, after int) []rows.Column {
			c := b.txPosition(table, p.Block, p.Tx)
			c[0].AddHex(p.Tx.To[:])
			addAddress(&c[len(c)-after-2], p.Tx.From)
			if success := &c[len(c)-after-1]; receipts[i].Success == nil {
				success.AddNull()
			} else {
				success.AddBool(*receipts[i].Success)
			}
			return c[1:]
		}
		matches, _ := b.matching(p.Block.Number, p.Tx)
		var outcome outcome
		if len(matches) == 0 {
			outcome.failure = errSelector
		}
		for _, r := range matches {
			if tally.overflows(batch, len(p.Tx.Input)) {
				return tally
			} else if outcome.try(r, batch.Tables[r.table], nil, p.Tx.Input[4:]) {
				around(batch.Tables[r.table], 0)
			}
		}
		if reason := outcome.finish(&tally); reason != nil {
			c := around(batch.Tables[b.nest.TableIndex(b.nest.CallsRaw)], 1)
			c[0].AddHex(p.Tx.Input)
			c[3].AddString(reason.Error())
		}
	}
	return tally
}

func (b *Blocks) txPosition(table *rows.Table, block *evm.Block, tx *evm.Transaction) []rows.Column {
	c := blockPosition(table, b.nest.Timestamps, block.Number, &block.Hash, block.Time)
	c[0].AddHex(tx.Hash[:])
	c[1].AddWord(tx.Index)
	return c[2:]
}

// Decode appends the rows of the blocks and transactions tables, if the nest has them.
func (b *Blocks) Decode(blocks []evm.Block, batch *rows.Batch) {
	for i := range blocks {
		block := &blocks[i]
		if b.nest.Blocks != nil {
			c := blockPosition(batch.Tables[b.nest.TableIndex(b.nest.Blocks)], true, block.Number, &block.Hash, block.Time)
			c[0].AddHex(block.Parent[:])
			addAddress(&c[1], block.Miner)
			addUint(&c[2], block.GasUsed)
			addUint(&c[3], block.GasLimit)
			addWide(&c[4], block.BaseFee)
			addUint(&c[5], block.Size)
			var count *uint64
			if block.Listed {
				count = new(uint64(block.TransactionCount))
			}
			addUint(&c[6], count)
		}
		for j := 0; b.nest.Transactions != nil && j < len(block.Transactions); j++ {
			tx := &block.Transactions[j]
			c := b.txPosition(batch.Tables[b.nest.TableIndex(b.nest.Transactions)], block, tx)
			addAddress(&c[0], tx.From)
			addAddress(&c[1], tx.To)
			addUint(&c[2], tx.Type)
			addWide(&c[3], tx.Nonce)
			addWide(&c[4], tx.Value)
			addUint(&c[5], tx.Gas)
			addWide(&c[6], tx.GasPrice)
			addWide(&c[7], tx.MaxFee)
			addWide(&c[8], tx.MaxPriority)
			addBytes(&c[9], tx.Input)
		}
	}
}

func addBytes(c *rows.Column, value []byte) {
	if value == nil {
		c.AddNull()
	} else {
		c.AddHex(value)
	}
}

func addAddress(c *rows.Column, value *evm.Address) {
	if value == nil {
		c.AddNull()
	} else {
		c.AddHex(value[:])
	}
}

func addUint(c *rows.Column, value *uint64) {
	if value == nil {
		c.AddNull()
	} else {
		c.AddWord(*value)
	}
}

func addWide(c *rows.Column, value *evm.Word) {
	if value == nil {
		c.AddNull()
		return
	}
	c.Bytes = appendNumber(c.Bytes, value[:], false, 0)
	c.End()
}
