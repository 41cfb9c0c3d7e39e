package parity_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/parity"
	"github.com/mynah-indexer/mynah/tapes"
)

// resealed returns a sound dataset with another's rows, apart from those of one block, which edit supplies.
func resealed(t *testing.T, n *nest.Nest, d *segment.Dataset, block uint64, edit func(original, edited *rows.Table)) *segment.Dataset {
	all := rows.NewBatch(n.Tables)
	for _, cut := range d.Cuts {
		all.AddFrom(Must(d.ReadCut(cut))(t), cut.From, cut.To)
	}
	changed := all.Slice(d.FromBlock, block-1)
	i := slices.IndexFunc(n.Tables, func(s *rows.Schema) bool { return s.Name == "token__transfer" })
	edit(all.Slice(block, block).Tables[i], changed.Tables[i])
	changed.AddFrom(all, block+1, d.SealedThrough)
	changed.To = d.SealedThrough

	files := vfs.NewMem()
	store := Must(segment.OpenStore(files, "/", segment.Spec{Nest: n, From: &d.FromBlock}))(t)
	w := Must(segment.NewWriter(store, env.NoJournal{}, n, false))(t)
	Check(t, errors.Join(w.Append(changed), w.Finish(true), store.Close()))
	return Must(segment.Open(files, "/"))(t)
}

// The blocks are shared out between cores, so a fault is planted in each in turn.
func TestBuiltinFindsAFaultInAnyBlock(t *testing.T) {
	t.Parallel()
	n, data, path := index(t)
	d := Must(segment.Open(vfs.Default, data))(t)
	tape := Must(tapes.Open(path))(t)
	defer tape.Close()
	compare := func(d *segment.Dataset) string {
		return outcome(Must(parity.Builtin(t.Context(), tape, n, d))(t)[0], nil)
	}
	wantText(t, compare(d), "pass: 200 rows compared")

	faults := map[string]func(original, edited *rows.Table){
		"199 rows compared; 1 missing from the dataset": func(original, edited *rows.Table) {
			edited.AddFrom(original, 1, original.Len())
		},
		"200 rows compared; 1 duplicate keys in the dataset": func(original, edited *rows.Table) {
			edited.AddFrom(original, 0, 1)
			edited.AddFrom(original, 0, original.Len())
		},
		"200 rows compared; 1 differ in tx_hash": func(original, edited *rows.Table) {
			original.Columns[original.Index("tx_hash")].Text(0)[9] = 'z'
			edited.AddFrom(original, 0, original.Len())
		},
		"200 rows compared; 1 differ in block_timestamp": func(original, edited *rows.Table) {
			original.Columns[original.Index("block_timestamp")].Words[0]++
			edited.AddFrom(original, 0, original.Len())
		},
	}
	for block := d.FromBlock; block <= d.SealedThrough; block++ {
		if len(chain.Expected(block)["token__transfer"]) == 0 {
			continue
		}
		for want, fault := range faults {
			wantText(t, compare(resealed(t, n, d, block, fault)), fmt.Sprintf("fail: %s; the first is in block %d\n", want, block))
		}
	}

	d.Cuts = slices.Delete(d.Cuts, 1, 2)
	_, err := parity.Builtin(t.Context(), tape, n, d)
	WantError(t, err, "no cut holds block")
}
