package query

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/mynah-indexer/mynah/indexer/hot"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

// copyBytes is the size from which rows get a file that later statements use again.
const copyBytes = 1 << 20

// hotCopy is one table's part of the hot store as Parquet files, which DuckDB can read.
type hotCopy struct {
	prefix string
	// The files hold the rows that key names, up to block next-1.
	key   string
	files []string
	next  uint64
}

func (s *session) copyOf(table string) *hotCopy {
	if s.copies[table] == nil {
		s.copies[table] = &hotCopy{prefix: filepath.Join(s.scratch, fmt.Sprint("hot-", len(s.copies)))}
	}
	return s.copies[table]
}

func (c *hotCopy) restart(key string, next uint64) {
	for _, file := range c.files {
		_ = os.Remove(file) // what is left goes with the engine's folder
	}
	c.key, c.files, c.next = key, nil, next
}

// write empties a table into the file after the kept ones, and returns them all.
func (c *hotCopy) write(table *rows.Table) ([]string, error) {
	if table.Len() == 0 {
		return c.files, nil
	}
	file, err := os.Create(fmt.Sprintf("%s-%d.parquet", c.prefix, len(c.files)))
	if err != nil {
		return nil, err
	}
	defer table.Truncate(0)
	return append(c.files[:len(c.files):len(c.files)], file.Name()), errors.Join(segment.Encode(file, table), file.Close())
}

// ofRows returns files with a table's unsealed rows. Final ones are copied only once.
func (c *hotCopy) ofRows(snap *snapshot.Snapshot, table int) ([]string, error) {
	if snap.Next <= snap.Unsealed {
		return nil, nil
	}
	if key := fmt.Sprint(snap.Unsealed, snap.Hot.FinalEpoch); key != c.key || c.next > snap.Next {
		c.restart(key, snap.Unsealed)
	}
	rest, final := rows.NewTable(snap.Schemas[table]), min(snap.Unfinal, snap.Next)
	take := func(batch *rows.Batch) error {
		rest.AddFrom(batch.Tables[table], 0, batch.Tables[table].Len())
		if batch.To >= final || rest.Len() > 0 && rest.Size(0, rest.Len()) < copyBytes {
			return nil
		}
		files, err := c.write(rest)
		if err == nil {
			c.files, c.next = files, batch.To+1
		}
		return err
	}
	unfinal := max(c.next, final)
	if c.next < final {
		if err := snap.Read(c.next, final-1, snapshot.AllTables, take); err != nil {
			return nil, err
		}
	}
	if err := snap.Read(unfinal, snap.Next-1, snapshot.AllTables, take); err != nil {
		return nil, err
	}
	return c.write(rest)
}

// ofEntity returns files with an entity's rows, as text.
func (c *hotCopy) ofEntity(snap *snapshot.Snapshot, e hot.Entity) (files []string, err error) {
	key := fmt.Sprint(e.Definition, e.Next, e.At.UnixNano())
	if key == c.key {
		return c.files, nil
	}
	c.restart("", 0)
	table := rows.NewTable(entitySchema(e))
	err = snap.Hot.EntityRows(e.Name, nil, func(_ []byte, cells [][]byte) (more bool, err error) {
		for i, cell := range cells {
			if cell == nil {
				table.Columns[i].AddNull()
			} else {
				table.Columns[i].AddText(cell)
			}
		}
		if table.Size(0, table.Len()) >= 8*copyBytes {
			c.files, err = c.write(table)
		}
		return true, err
	})
	if err == nil {
		c.files, err = c.write(table)
	}
	if err == nil {
		c.key = key
	}
	return c.files, err
}
