package decode

import (
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// selector is the start of calldata, which names the function.
type selector [selectorSize]byte

const selectorSize = 4

// Posting is a transaction that gives a row of calldata.
type Posting struct {
	Block *evm.Block
	Tx    *evm.Transaction
}

// matching returns the routes of a transaction's function. A transaction may be wanted without any, for calls_raw.
func (b *Blocks) matching(block uint64, tx *evm.Transaction) (matches []*route, wanted bool) {
	if tx.To == nil {
		return nil, false
	}
	if len(tx.Input) >= selectorSize {
		matches = b.bySelector[selector(tx.Input)].matching(nil, tx.To, block)
	}
	return matches, len(matches) > 0 || len(b.anySelector.matching(nil, tx.To, block)) > 0
}

// Wants reports whether a transaction gives a row of calldata.
func (b *Blocks) Wants(block uint64, tx *evm.Transaction) bool {
	_, wanted := b.matching(block, tx)
	return wanted
}

// Wanted returns the transactions whose receipts DecodeCalls needs.
func (b *Blocks) Wanted(blocks []evm.Block) []Posting {
	var wanted []Posting
	for i := range blocks {
		block := &blocks[i]
		for j := range block.Transactions {
			tx := &block.Transactions[j]
			if b.Wants(block.Number, tx) {
				wanted = append(wanted, Posting{Block: block, Tx: tx})
			}
		}
	}
	return wanted
}

// DecodeCalls appends a row for each wanted transaction, given its receipt.
func (b *Blocks) DecodeCalls(wanted []Posting, receipts []evm.Receipt, batch *rows.Batch) Tally {
	var tally Tally
	for i, p := range wanted {
		var outcome outcome
		matches, _ := b.matching(p.Block.Number, p.Tx)
		if len(matches) == 0 {
			outcome.failure = errSelector
		}

		for _, r := range matches {
			if tally.overflows(batch, len(p.Tx.Input)) {
				return tally
			}

			table := batch.Tables[r.table]
			if outcome.try(r, table, nil, p.Tx.Input[selectorSize:]) {
				c := b.addCallPosition(table, p)
				addCallOutcome(c[len(r.params.params):], p, receipts[i])
			}
		}

		if reason := outcome.finish(&tally); reason != nil {
			c := b.addCallPosition(batch.Tables[b.nest.TableIndex(b.nest.CallsRaw)], p)
			c[0].AddHex(p.Tx.Input)
			addCallOutcome(c[1:], p, receipts[i])
			c[3].AddString(reason.Error())
		}
	}
	return tally
}

// addCallPosition fills the columns before the arguments, and returns the rest.
func (b *Blocks) addCallPosition(table *rows.Table, p Posting) []rows.Column {
	c := addTxPosition(table, b.nest.Timestamps, p.Block, p.Tx)
	c[0].AddHex(p.Tx.To[:])
	return c[1:]
}

// addCallOutcome fills the two columns after the arguments.
func addCallOutcome(c []rows.Column, p Posting, receipt evm.Receipt) {
	addAddress(&c[0], p.Tx.From)
	addBool(&c[1], receipt.Success)
}
