package query

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/hot"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

const (
	// keptBytes is the size from which final rows get a file that later statements use again.
	keptBytes = 1 << 20
	// textFileBytes is the size at which the copy of an entity or a CSV file goes on in another file.
	textFileBytes = 8 << 20
)

// parquetCopy holds rows that are not in segments as Parquet files, which DuckDB can read.
type parquetCopy struct {
	// prefix starts the files' paths.
	prefix string
	// The files hold the rows that key names. For a chain table, they are those below the block next.
	key   string
	files []string
	next  uint64
}

func (c *parquetCopy) restart(key string, next uint64) {
	for _, file := range c.files {
		_ = os.Remove(file) // what is left goes with the engine's folder
	}
	c.key = key
	c.files = nil
	c.next = next
}

// write empties a table into the file after the kept ones, and returns them all. It does not keep the new one.
func (c *parquetCopy) write(table *rows.Table) ([]string, error) {
	if table.Len() == 0 {
		return c.files, nil
	}
	file, err := os.Create(fmt.Sprintf("%s-%d.parquet", c.prefix, len(c.files)))
	if err != nil {
		return nil, err
	}

	err = segment.Encode(file, table)
	table.Truncate(0)
	return append(slices.Clone(c.files), file.Name()), errors.Join(err, file.Close())
}

// keep is write for rows that later statements will use again.
func (c *parquetCopy) keep(table *rows.Table) error {
	files, err := c.write(table)
	if err == nil {
		c.files = files
	}
	return err
}

// ofUnsealedRows returns files with a table's rows in the hot store. Final ones are copied only once.
func (c *parquetCopy) ofUnsealedRows(snap *snapshot.Snapshot, table int) ([]string, error) {
	if snap.Next <= snap.Unsealed {
		return nil, nil
	}
	key := fmt.Sprint(snap.Unsealed, snap.Hot.FinalEpoch)
	if key != c.key || c.next > snap.Next {
		c.restart(key, snap.Unsealed)
	}

	pending := rows.NewTable(snap.Schemas[table])
	unfinal := min(snap.Unfinal, snap.Next)
	take := func(batch *rows.Batch) error {
		pending.AddFrom(batch.Tables[table], 0, batch.Tables[table].Len())

		isTooSmall := pending.Len() > 0 && pending.Size(0, pending.Len()) < keptBytes
		if batch.To >= unfinal || isTooSmall {
			return nil
		}
		if err := c.keep(pending); err != nil {
			return err
		}
		c.next = batch.To + 1
		return nil
	}

	// The final blocks are read apart from the others, so that no batch has both.
	rest := max(c.next, unfinal)
	if c.next < unfinal {
		if err := snap.Read(c.next, unfinal-1, snapshot.AllTables, take); err != nil {
			return nil, err
		}
	}
	if err := snap.Read(rest, snap.Next-1, snapshot.AllTables, take); err != nil {
		return nil, err
	}
	return c.write(pending)
}

// ofEntity returns files with an entity's rows.
func (c *parquetCopy) ofEntity(snap *snapshot.Snapshot, e hot.Entity) ([]string, error) {
	key := fmt.Sprint(e.Definition, e.Next, e.At.UnixNano())
	if key == c.key {
		return c.files, nil
	}
	c.restart("", 0)

	table := newTextTable(len(e.Columns))
	err := snap.Hot.EntityRows(e.Name, nil, func(_ []byte, cells [][]byte) (bool, error) {
		return true, c.addText(table, cells)
	})
	if err != nil {
		return nil, err
	}
	if err := c.keep(table); err != nil {
		return nil, err
	}

	c.key = key
	return c.files, nil
}

// textColumnName names a column of a copy that holds every value as text.
func textColumnName(i int) string { return fmt.Sprint("c", i) }

func newTextTable(width int) *rows.Table {
	schema := &rows.Schema{}
	for i := range width {
		// JSON is the type of text that the encoder assumes least about.
		schema.Fields = append(schema.Fields, rows.Field{Name: textColumnName(i), Type: rows.JSON, Nullable: true})
	}
	return rows.NewTable(schema)
}

// addText adds a row, in which nil is NULL, and writes the table out when it has grown large.
func (c *parquetCopy) addText(table *rows.Table, cells [][]byte) error {
	for i, cell := range cells {
		if cell == nil {
			table.Columns[i].AddNull()
		} else {
			table.Columns[i].AddText(cell)
		}
	}

	if table.Size(0, table.Len()) < textFileBytes {
		return nil
	}
	return c.keep(table)
}
