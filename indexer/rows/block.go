package rows

import (
	"iter"
	"math"
	"slices"
)

// Block is a view of one block's rows in a batch.
type Block struct {
	Number uint64
	runs   []run
}

// run is the rows lo to hi-1 of a table.
type run struct {
	table  *Table
	lo, hi int
}

// Blocks yields the blocks that have rows, in order. The view is reused between them.
func (b *Batch) Blocks() iter.Seq[*Block] {
	return func(yield func(*Block) bool) {
		var unread []run
		for _, t := range b.Tables {
			if t.Len() > 0 {
				unread = append(unread, run{table: t, hi: t.Len()})
			}
		}

		var block Block
		for len(unread) > 0 {
			block.takeFirst(unread)
			if !yield(&block) {
				return
			}
			unread = slices.DeleteFunc(unread, func(r run) bool { return r.lo == r.hi })
		}
	}
}

// takeFirst moves the rows of the lowest block from some runs, none of them empty, into b.
func (b *Block) takeFirst(unread []run) {
	number := uint64(math.MaxUint64)
	for _, r := range unread {
		number = min(number, r.table.Blocks()[r.lo])
	}

	b.Number = number
	b.runs = b.runs[:0]
	for i, r := range unread {
		numbers := r.table.Blocks()
		end := r.lo
		for end < r.hi && numbers[end] == number {
			end++
		}
		if end > r.lo {
			b.runs = append(b.runs, run{table: r.table, lo: r.lo, hi: end})
			unread[i].lo = end
		}
	}
}

// Len is the number of rows in the block.
func (b *Block) Len() int {
	n := 0
	for _, r := range b.runs {
		n += r.hi - r.lo
	}
	return n
}

// Size is the logical size of the block's rows.
func (b *Block) Size() int {
	n := 0
	for _, r := range b.runs {
		n += r.table.Size(r.lo, r.hi)
	}
	return n
}
