package rows_test

import (
	"crypto/sha256"
	"encoding/hex"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/mynah-indexer/mynah/indexer/rows"
)

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return string(sum[:])
}

// The expected bytes are spelled out from docs/dataset-format.md.
func TestTheDigestIsAsSpecified(t *testing.T) {
	t.Parallel()
	batch := rows.NewBatch(schemas)
	batch.From, batch.To = 4, 7
	a, b := batch.Tables[0], batch.Tables[1]
	a.Columns[0].Words = []uint64{5, 5}
	a.Columns[1].AddNull()
	a.Columns[1].AddWord(1<<64 - 2)
	b.Columns[0].Words = []uint64{6, 6}
	b.Columns[1].AddString("hi")
	b.Columns[1].AddString("hi")

	// After the table's id come the number of rows, block_number, the NULLs and the values.
	block5 := hash("a\nblock_number uint64 false\nn int64 true\n")[:16] + "\x02" + "\x0a\x00" + "\x01\x00" + "\x00\x03"
	block6 := hash("b\nblock_number uint64 false\ns string true\n")[:16] + "\x02" + "\x0c\x00" + "\x00" + "\x03hi\x00"
	root := hash("\x01" + hash("\x00"+block5) + hash("\x00"+block6))
	want := hash("\x02" + "\x04\x00\x00\x00\x00\x00\x00\x00" + "\x07\x00\x00\x00\x00\x00\x00\x00" + root)

	if got := batch.Tree().Digest(4, 7); got != hex.EncodeToString([]byte(want)) {
		t.Errorf("the digest is %s, not %x", got, want)
	}
}

func TestADictionaryNumbersTextsInTheOrderTheyFirstCome(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))

	// The second dictionary grows into the memory of the first.
	for range 2 {
		column := rows.NewColumn(rows.String)
		for column.Len() < 30_000 {
			text := strconv.Itoa(random.IntN(20_000))[1:]
			for range 1 + random.IntN(2) {
				column.AddString(text)
			}
		}

		d := rows.NewDictionary()
		want := map[string]int32{}
		for row, number := range d.Index(nil, column.Bytes, column.AppendOffsets(nil)) {
			text := string(column.Text(row))
			if _, seen := want[text]; !seen {
				want[text] = int32(len(want))
			}
			if number != want[text] || string(d.Text(number)) != text {
				t.Fatalf("row %d, %q, has the number %d and not %d", row, text, number, want[text])
			}
		}
		d.Release()
	}
}
