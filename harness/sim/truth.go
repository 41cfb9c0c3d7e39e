package sim

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/core/types"

	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/segment"
)

// Row is a row's values by column, spelled as rows.Column.Format spells them.
type Row = map[string]string

// Expected returns the rows that the chain's nest should give for a block, by
// table. They come from what the workload meant, not from decoding its logs.
func (c *Chain) Expected(number uint64) map[string][]Row {
	tables := map[string][]Row{}
	add := func(table string, e event, log *types.Log) {
		if table != "" {
			tables[table] = append(tables[table], c.expectedRow(table, e, log))
		}
	}

	b := c.logsOnly(number)
	for i, a := range b.actions {
		for j, e := range a.events {
			log := b.receipts[i].Logs[j]
			add(c.tableOf(e, log), e, log)
			// Text that had to be repaired is also kept as it came.
			if strings.ContainsRune(e.text, utf8.RuneError) {
				add("logs_raw", e, log)
			}
		}
	}

	if e, log := c.systemLog(b); log != nil {
		add(c.tableOf(e, log), e, log)
	}
	if c.foretellsTraces() && !c.IsNullRound(number) {
		tables["traces"] = c.expectedTraces(number)
	}
	return tables
}

// foretellsTraces leaves out a sparse chain, whose checks skip the blocks that have no event.
func (c *Chain) foretellsTraces() bool { return c.Traced && !c.Sparse }

func (c *Chain) expectedRow(table string, e event, log *types.Log) Row {
	row := Row{
		"block_number":    strconv.FormatUint(log.BlockNumber, 10),
		"block_hash":      c.Hash(log.BlockNumber).Hex(),
		"block_timestamp": strconv.FormatUint(log.BlockTimestamp, 10),
		"tx_hash":         log.TxHash.Hex(),
		"tx_index":        fmt.Sprint(log.TxIndex),
		"log_index":       fmt.Sprint(log.Index),
		"address":         hexutil.Encode(e.emitter[:]),
	}
	if log.TxHash == (common.Hash{}) {
		row["tx_hash"] = "NULL"
		row["tx_index"] = "NULL"
	}

	if table == "logs_raw" {
		row["data"] = hexutil.Encode(log.Data)
	} else {
		e.addValues(row)
	}
	return row
}

// CheckDataset returns the first way in which a dataset's rows are not the expected ones.
func (c *Chain) CheckDataset(d *segment.Dataset) error {
	for _, cut := range d.Cuts {
		batch, err := d.ReadCut(cut)
		if err != nil {
			return err
		}
		if err := c.CheckBatch(batch); err != nil {
			return err
		}
	}
	return nil
}

// expectedKey is the key under which a block's expected rows are remembered.
type expectedKey uint64

// CheckBatch is CheckDataset for one batch. It checks only the events and traces,
// since only those are foretold. Parity holds the other tables to account.
func (c *Chain) CheckBatch(batch *rows.Batch) error {
	cursors := map[string]*cursor{}
	for _, table := range batch.Tables {
		if table.Index("log_index") >= 0 && table.Index("calldata") < 0 || table.Name == "traces" && c.foretellsTraces() {
			cursors[table.Name] = &cursor{table: table}
		}
	}
	names := slices.Sorted(maps.Keys(cursors))

	for number := c.nextActive(batch.From, batch.To); number <= batch.To; number = c.nextActive(number+1, batch.To) {
		expected := remember(c, expectedKey(number), func() map[string][]Row { return c.Expected(number) })
		for name := range expected {
			if cursors[name] == nil {
				return fmt.Errorf("there is no table %s", name)
			}
		}
		for _, name := range names {
			if err := cursors[name].expect(number, expected[name]); err != nil {
				return err
			}
		}
	}

	// A sparse chain's last blocks may have been skipped.
	for _, name := range names {
		if err := cursors[name].expect(batch.To, nil); err != nil {
			return err
		}
	}
	return nil
}

// cursor walks through a table's rows.
type cursor struct {
	table *rows.Table
	next  int
}

// expect checks that the next rows are the wanted ones, and the last up to their block.
func (c *cursor) expect(block uint64, wanted []Row) error {
	for _, want := range wanted {
		if c.next == c.table.Len() {
			return fmt.Errorf("%s lacks a row of block %d: %v", c.table.Name, block, want)
		}

		got := c.table.Row(c.next)
		for _, column := range slices.Sorted(maps.Keys(want)) {
			value, has := got[column]
			if !has && column == "block_timestamp" {
				continue // A nest may leave timestamps out.
			}
			if value != want[column] {
				return fmt.Errorf("%s, block %d, column %s: got %s, expected %s", c.table.Name, block, column, value, want[column])
			}
		}
		c.next++
	}

	if c.next < c.table.Len() && c.table.Blocks()[c.next] <= block {
		return fmt.Errorf("%s has a row too many in block %d: %v", c.table.Name, c.table.Blocks()[c.next], c.table.Row(c.next))
	}
	return nil
}
