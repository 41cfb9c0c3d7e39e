package decode

import (
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// selector is the start of calldata, which names the function.
type selector [selectorSize]byte

const selectorSize = 4

// Posting is a call that may give a row of calldata.
type Posting struct {
	Block *evm.Block
	Tx    *evm.Transaction
	// Frame is the call, in a nest of internal calls. Otherwise it is nil, and Tx is the call.
	Frame   *evm.Frame
	Success *bool
}

func (p *Posting) message() (to *evm.Address, input []byte) {
	if p.Frame != nil {
		return p.Frame.To, p.Frame.Input
	}
	return p.Tx.To, p.Tx.Input
}

// matching returns the routes of a call's function. A call may be wanted without any, for calls_raw.
func (b *Blocks) matching(block uint64, to *evm.Address, input []byte) (matches []*route, wanted bool) {
	if to == nil {
		return nil, false
	}
	if len(input) >= selectorSize {
		matches = b.bySelector[selector(input)].matching(nil, to, block)
	}
	return matches, len(matches) > 0 || len(b.anySelector.matching(nil, to, block)) > 0
}

// Wants reports whether a transaction gives a row of calldata.
func (b *Blocks) Wants(block uint64, tx *evm.Transaction) bool {
	_, wanted := b.matching(block, tx.To, tx.Input)
	return wanted
}

// Wanted returns the transactions that give rows of calldata. The caller fills in their success.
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

// DecodeCalls appends a row for each call that the nest wants.
func (b *Blocks) DecodeCalls(calls []Posting, batch *rows.Batch) Tally {
	var tally Tally
	for _, p := range calls {
		to, input := p.message()
		matches, wanted := b.matching(p.Block.Number, to, input)
		if !wanted {
			continue
		}

		var outcome outcome
		if len(matches) == 0 {
			outcome.failure = errSelector
		}
		for _, r := range matches {
			if tally.overflows(batch, len(input)) {
				return tally
			}

			table := batch.Tables[r.table]
			if outcome.try(r, table, nil, input[selectorSize:]) {
				c := b.addCallPosition(table, p)
				addCallOutcome(c[len(r.params.params):], p)
			}
		}

		if reason := outcome.finish(&tally); reason != nil {
			c := b.addCallPosition(batch.Tables[b.nest.TableIndex(b.nest.CallsRaw)], p)
			c[0].AddHex(input)
			addCallOutcome(c[1:], p)
			c[len(c)-1].AddString(reason.Error())
		}
	}
	return tally
}

// addCallPosition fills the columns before the arguments, and returns the rest.
func (b *Blocks) addCallPosition(table *rows.Table, p Posting) []rows.Column {
	var c []rows.Column
	if p.Frame != nil {
		c = addFramePosition(table, b.nest.Timestamps, p.Block, p.Frame)
	} else {
		c = addTxPosition(table, b.nest.Timestamps, p.Block, p.Tx)
	}

	to, _ := p.message()
	c[0].AddHex(to[:])
	return c[1:]
}

// addCallOutcome fills the columns after the arguments.
func addCallOutcome(c []rows.Column, p Posting) {
	addAddress(&c[0], p.Tx.From)
	addBool(&c[1], p.Success)

	if p.Frame != nil {
		c[2].AddString(string(p.Frame.Type))
		c[3].AddHex(p.Frame.From[:])
		addWide(&c[4], &p.Frame.Value)
	}
}
