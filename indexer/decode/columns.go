package decode

import (
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// Rows are filled by position, in the order in which package nest lays out their columns.

// addBlockPosition fills the columns that every table starts with, and returns the rest.
func addBlockPosition(table *rows.Table, timestamps bool, number uint64, hash *evm.Hash, time uint64) []rows.Column {
	c := table.Columns

	// Copying the hash from the row before is cheaper than spelling it again.
	last := table.Len() - 1
	if last >= 0 && c[0].Words[last] == number {
		c[1].AddText(c[1].Text(last))
	} else {
		c[1].AddHex(hash[:])
	}
	c[0].AddWord(number)

	if !timestamps {
		return c[2:]
	}
	c[2].AddWord(time)
	return c[3:]
}

// addTxPosition fills the columns that a table of transactions starts with, and returns the rest.
func addTxPosition(table *rows.Table, timestamps bool, block *evm.Block, tx *evm.Transaction) []rows.Column {
	c := addBlockPosition(table, timestamps, block.Number, &block.Hash, block.Time)
	c[0].AddHex(tx.Hash[:])
	c[1].AddWord(tx.Index)
	return c[2:]
}

// copyPosition starts a row with the position of the row that it comes from, and returns the other columns.
func copyPosition(table, source *rows.Table, row int) []rows.Column {
	count := len(nest.PositionFields(source.Schema))
	for i := range count {
		table.Columns[i].AddFrom(&source.Columns[i], row, row+1)
	}
	return table.Columns[count:]
}

// The functions below add NULL for nil.

func addBytes(c *rows.Column, value []byte) {
	if value == nil {
		c.AddNull()
		return
	}
	c.AddHex(value)
}

func addAddress(c *rows.Column, value *evm.Address) {
	if value == nil {
		c.AddNull()
		return
	}
	c.AddHex(value[:])
}

func addBool(c *rows.Column, value *bool) {
	if value == nil {
		c.AddNull()
		return
	}
	c.AddBool(*value)
}

func addUint(c *rows.Column, value *uint64) {
	if value == nil {
		c.AddNull()
		return
	}
	c.AddWord(*value)
}

func addWide(c *rows.Column, value *evm.Word) {
	if value == nil {
		c.AddNull()
		return
	}
	c.Bytes = appendNumber(c.Bytes, value[:], false, 0)
	c.End()
}
