package rows_test

import (
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/mynah-indexer/mynah/indexer/rows"
)

var schemas = []*rows.Schema{
	rows.NewSchema("a", []rows.Field{{Name: "block_number", Type: rows.Uint}, {Name: "n", Type: rows.Int, Nullable: true}}),
	rows.NewSchema("b", []rows.Field{{Name: "block_number", Type: rows.Uint}, {Name: "s", Type: rows.String, Nullable: true}}),
}

func drawBatch(t *rapid.T) *rows.Batch {
	b := rows.NewBatch(schemas)
	b.From = rapid.Uint64Range(0, 1000).Draw(t, "from")
	b.To = b.From + rapid.Uint64Range(1, 100).Draw(t, "length")
	for i, table := range b.Tables {
		for _, block := range slices.Sorted(slices.Values(rapid.SliceOfN(rapid.Uint64Range(b.From, b.To), 1, 30).Draw(t, "blocks"))) {
			table.Columns[0].AddWord(block)
			switch {
			case rapid.IntRange(0, 3).Draw(t, "null") == 0:
				table.Columns[1].AddNull()
			case i == 0:
				table.Columns[1].AddWord(rapid.Uint64().Draw(t, "n"))
			default:
				table.Columns[1].AddString(rapid.StringMatching(`[ab]{0,2}`).Draw(t, "s"))
			}
		}
	}
	return b
}

func spell(b *rows.Batch) (all []map[string]string) {
	for _, table := range b.Tables {
		for row := range table.Len() {
			all = append(all, table.Row(row))
		}
	}
	return all
}

func TestEncodingKeepsEveryValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b, again := drawBatch(t), rows.NewBatch(schemas)
		for block := range b.Blocks() {
			encoded := block.Encode(nil)
			if err := again.AddEncoded(encoded); err != nil {
				t.Fatal(err)
			}
			if rows.NewBatch(schemas).AddEncoded(encoded[:len(encoded)-1]) == nil {
				t.Fatal("a short encoding was accepted")
			}
		}
		if !reflect.DeepEqual(spell(b), spell(again)) {
			t.Fatal("the rows changed")
		}
	})
}

func TestDigestIgnoresCutsButNoRow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := drawBatch(t)
		var joined rows.Tree
		for from := b.From; from <= b.To; {
			to := rapid.Uint64Range(from, b.To).Draw(t, "cut")
			joined, from = append(joined, b.Slice(from, to).Tree()...), to+1
		}
		digest := b.Tree().Digest(b.From, b.To)
		if joined.Digest(b.From, b.To) != digest {
			t.Fatal("the digest depends on the cuts")
		}
		changed := b.Slice(b.From, b.To)
		changed.Tables[0].Columns[1].Words[rapid.IntRange(0, b.Tables[0].Len()-1).Draw(t, "row")]++
		if changed.Tree().Digest(b.From, b.To) == digest {
			t.Fatal("the digest missed a changed value")
		}
	})
}
