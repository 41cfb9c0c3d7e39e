package segment

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// everyType returns a table with a column of each type, with and without NULLs,
// that is long enough for several pages in each and for a full dictionary.
func everyType(rowCount int) *rows.Table {
	fields := []rows.Field{{Name: "block_number", Type: rows.Uint}, {Name: "tx_hash", Type: rows.Hex}}
	for _, t := range []rows.Type{rows.Uint, rows.Int, rows.Bool, rows.Address, rows.Wide, rows.String, rows.JSON} {
		fields = append(fields, rows.Field{Name: string(t), Type: t}, rows.Field{Name: "nullable " + string(t), Type: t, Nullable: true})
	}
	table := rows.NewTable(rows.NewSchema("all", fields))

	random := rand.New(rand.NewPCG(3, 4))
	for row := range rowCount {
		table.Columns[0].AddWord(uint64(row / 7))
		for i := 1; i < len(fields); i++ {
			column := &table.Columns[i]
			switch f := fields[i]; {
			case f.Nullable && row < rowCount/2 && random.IntN(4) == 0:
				column.AddNull()
			case f.Type == rows.Bool:
				column.AddBool(random.IntN(2) == 0)
			case f.Type == rows.String:
				column.AddString(fmt.Sprintf("%040d", random.Uint64()))
			case f.Type.IsText():
				column.AddString("0x1234567890"[:random.IntN(12)])
			default:
				column.AddWord(random.Uint64())
			}
		}
	}
	return table
}

func encoded(t testing.TB, table *rows.Table) (*bytes.Reader, Segment) {
	var file bytes.Buffer
	Check(t, Encode(&file, table))
	blocks := Range{To: table.Blocks()[table.Len()-1], Rows: uint64(table.Len())}
	return bytes.NewReader(file.Bytes()), Segment{Range: blocks, Bytes: int64(file.Len())}
}

func TestAnyRangeOfBlocksReadsBackInAnyOrder(t *testing.T) {
	t.Parallel()
	table := everyType(40_000)
	file, s := encoded(t, table)
	cache := decoderCache{limit: 1 << 30}

	random := rand.New(rand.NewPCG(5, 6))
	from, to := uint64(0), s.To
	for range 60 {
		got := rows.NewTable(table.Schema)
		Check(t, cache.read(file, s, got, from, to))
		lo, hi := table.Between(from, to)
		if err := sameRows(got, table, lo, hi); err != nil {
			t.Fatalf("blocks %d to %d: %v", from, to, err)
		}

		// The next read continues this one, repeats it, or is anywhere.
		from = []uint64{to + 1, from, random.Uint64N(s.To)}[random.IntN(3)]
		to = from + []uint64{0, 3, 600}[random.IntN(3)]
	}
	if len(cache.idle) != 1 {
		t.Errorf("one file took %d decoders", len(cache.idle))
	}
}

func TestTheCacheKeepsTheLatestDecodersThatFit(t *testing.T) {
	t.Parallel()
	table := everyType(10)
	file, s := encoded(t, table)
	one := Must(newDecoder(file, s, table.Schema))(t).size

	cache := decoderCache{limit: 2 * one}
	for _, hash := range []string{"a", "b", "a", "c"} {
		s.Hash = hash
		Check(t, cache.read(file, s, rows.NewTable(table.Schema), 0, 0))
	}
	if len(cache.idle) != 2 || cache.idle[0].segment.Hash != "a" || cache.idle[1].segment.Hash != "c" || cache.size != 2*one {
		t.Errorf("the cache has %d bytes in %v", cache.size, cache.idle)
	}
}

func TestAFileThatIsNotWhatTheManifestSaysIsRefused(t *testing.T) {
	t.Parallel()
	table := everyType(20)
	file, s := encoded(t, table)
	for want, change := range map[string]func(*Segment){
		"does not hold the rows": func(s *Segment) { s.Rows++ },
		"that the manifest list": func(s *Segment) { s.To-- },
		"cannot be read":         func(s *Segment) { s.Bytes-- },
	} {
		changed := s
		change(&changed)
		_, err := newDecoder(file, changed, table.Schema)
		WantError(t, err, want)
	}

	_, err := newDecoder(file, s, rows.NewSchema("fewer", table.Fields[:3]))
	WantError(t, err, "with the columns of fewer")
}
