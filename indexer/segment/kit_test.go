package segment

import (
	"fmt"
	"maps"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/disk"
	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

const dir = "/data"

// tokenNest has one event, and so one table that has rows in these tests.
func tokenNest(t Failer, settings string) *nest.Nest {
	return Must(nest.Load(nest.Bundle{
		"nest.toml": "[nest]\nname = 't'\nchain = 'mainnet'\nchain_id = 1\n" + settings + "\n[[contracts]]\nalias = 'token'\nabi = 'token.json'\n",
		"token.json": `[{"type": "event", "name": "Transfer", "inputs": [
			{"name": "from", "type": "address", "indexed": true},
			{"name": "to", "type": "address", "indexed": true},
			{"name": "value", "type": "uint256"}]}]`,
	}))(t)
}

// transfers returns synthetic rows, which follow from their block's number alone.
func transfers(n *nest.Nest, from, to uint64, perBlock int) *rows.Batch {
	batch := rows.NewBatch(n.Tables)
	batch.From, batch.To = from, to
	table := transfersIn(batch)

	for block := from; block <= to; block++ {
		random := rand.New(rand.NewPCG(block, 1))
		for row := range uint64(perBlock) {
			for i, f := range table.Fields {
				column := &table.Columns[i]
				switch f.Name {
				case "block_number", "block_timestamp":
					column.AddWord(block)
				case "tx_index", "log_index":
					column.AddWord(row)
				case "block_hash":
					column.AddHex(randomBytes(block, 32))
				case "tx_hash":
					column.AddHex(randomBytes(block<<20+row/2, 32))
				case "address":
					column.AddHex(randomBytes(0, 20))
				case "from", "to":
					column.AddHex(randomBytes(random.Uint64N(50_000), 20))
				default:
					column.AddString(new(big.Int).SetBytes(randomBytes(random.Uint64(), 1+random.IntN(12))).String())
				}
			}
		}
	}
	return batch
}

func randomBytes(seed uint64, size int) []byte {
	random := rand.NewPCG(seed, 2)
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(random.Uint64())
	}
	return data
}

// withStore opens a store that starts at block 0, and closes it after some work.
func withStore(files vfs.FS, n *nest.Nest, work func(*Store) error) error {
	store, err := OpenStore(files, dir, Spec{Nest: n, Origin: "live"})
	if err != nil {
		return err
	}
	err = work(store)
	if closeErr := store.Close(); err == nil {
		return closeErr
	}
	return err
}

// sealThrough continues the dataset up to a block, with two rows in each.
func sealThrough(files vfs.FS, n *nest.Nest, to uint64) error {
	return withStore(files, n, func(store *Store) error {
		if store.Next() > to {
			return nil
		}
		w, err := NewWriter(store, env.NoJournal{}, n, false)
		if err != nil {
			return err
		}
		if err := w.Append(transfers(n, w.Next(), to, 2)); err != nil {
			return err
		}
		return w.Finish(true)
	})
}

func reopen(files vfs.FS, n *nest.Nest) error {
	return withStore(files, n, func(*Store) error { return nil })
}

// tree returns the contents of every file below a folder, and marks its empty subfolders.
func tree(t Failer, files vfs.FS, folder string) map[string]string {
	found := map[string]string{}
	names, _ := files.List(folder)
	for _, name := range names {
		path := folder + "/" + name
		if !Must(files.Stat(path))(t).IsDir() {
			found[path] = string(Must(disk.ReadFile(files, path))(t))
			continue
		}
		inner := tree(t, files, path)
		if len(inner) == 0 && name != Folder {
			found[path] = "an empty folder"
		}
		maps.Copy(found, inner)
	}
	return found
}

func sameTree(t testing.TB, what string, got, want map[string]string) {
	t.Helper()
	if !maps.Equal(got, want) {
		t.Fatalf("%s: the files are\n%q\nand should be, or have the contents of,\n%q", what, slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
	}
}

func put(t Failer, files vfs.FS, path, contents string) {
	Check(t, disk.MakeDir(files, files.PathDir(path)))
	Check(t, disk.Replace(files, path, []byte(contents)))
}

// sameRows compares a table with rows lo to hi-1 of another.
func sameRows(got, want *rows.Table, lo, hi int) error {
	for i, f := range want.Fields {
		if got.Columns[i].Len() != hi-lo {
			return fmt.Errorf("%s has %d values, not %d", f.Name, got.Columns[i].Len(), hi-lo)
		}
		for row := range hi - lo {
			if !got.Columns[i].Equal(row, &want.Columns[i], lo+row) {
				return fmt.Errorf("row %d is %v, not %v", lo+row, got.Row(row), want.Row(lo+row))
			}
		}
	}
	return nil
}

func transfersIn(batch *rows.Batch) *rows.Table {
	return batch.Tables[slices.IndexFunc(batch.Tables, func(t *rows.Table) bool { return t.Name == "token__transfer" })]
}
