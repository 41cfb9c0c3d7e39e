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
	tables, b := map[string][]Row{}, c.body(number)
	add := func(table string, e event, log *types.Log) {
		row := Row{
			"block_number": strconv.FormatUint(number, 10), "block_hash": c.Hash(number).Hex(), "block_timestamp": strconv.FormatUint(Time(number), 10),
			"tx_hash": log.TxHash.Hex(), "tx_index": fmt.Sprint(log.TxIndex), "log_index": fmt.Sprint(log.Index), "address": hexutil.Encode(e.emitter[:]),
		}
		if log.TxHash == (common.Hash{}) {
			row["tx_hash"], row["tx_index"] = "NULL", "NULL"
		}
		if table == "logs_raw" {
			row["data"] = hexutil.Encode(log.Data)
		} else {
			e.values(row)
		}
		tables[table] = append(tables[table], row)
	}
	for i, a := range b.actions {
		for j, e := range a.events {
			if e.table != "" {
				add(e.table, e, b.receipts[i].Logs[j])
			}
			if strings.ContainsRune(e.text, utf8.RuneError) {
				add("logs_raw", e, b.receipts[i].Logs[j])
			}
		}
	}
	if e, log := c.stateSync(b); log != nil {
		add(e.table, e, log)
	}
	return tables
}

// CheckDataset returns the first way in which a dataset's rows are not the expected ones.
func (c *Chain) CheckDataset(d *segment.Dataset) error {
	for _, cut := range d.Cuts {
		batch, err := d.ReadCut(cut)
		if err == nil {
			err = c.CheckBatch(batch)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// CheckBatch is CheckDataset for one batch.
func (c *Chain) CheckBatch(batch *rows.Batch) error {
	next := make([]int, len(batch.Tables))
	for number := batch.From; number <= batch.To; number++ {
		expected := maps.Clone(remember(c, [1]uint64{number}, func() map[string][]Row { return c.Expected(number) }))
		for i, table := range batch.Tables {
			if table.Index("log_index") < 0 || table.Index("calldata") >= 0 {
				continue // only events are foretold; parity holds the other tables to account
			}
			for _, want := range expected[table.Name] {
				if next[i] == table.Len() {
					return fmt.Errorf("%s lacks a row of block %d: %v", table.Name, number, want)
				}
				got := table.Row(next[i])
				for _, column := range slices.Sorted(maps.Keys(want)) {
					if value, has := got[column]; value != want[column] && (has || column != "block_timestamp") {
						return fmt.Errorf("%s, block %d, column %s: got %s, expected %s", table.Name, number, column, value, want[column])
					}
				}
				next[i]++
			}
			if next[i] < table.Len() && table.Blocks()[next[i]] <= number {
				return fmt.Errorf("%s has a row too many in block %d: %v", table.Name, number, table.Row(next[i]))
			}
			delete(expected, table.Name)
		}
		for table := range expected {
			return fmt.Errorf("there is no table %s", table)
		}
	}
	return nil
}
