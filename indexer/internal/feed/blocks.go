package feed

import (
	"errors"
	"iter"

	"github.com/mynah-indexer/mynah/indexer/rows"
)

// stepBytes is the logical size of rows after which a step starts no further read.
const stepBytes = 1 << 20

var errEnough = errors.New("enough for one step")

func (s *stepper) wants(table *rows.Schema) bool { return s.tables[table] }

// addBlocks sends the next blocks that the consumer lacks.
func (s *stepper) addBlocks() error {
	at := &s.state.position
	s.advance(at.next)
	if at.next > s.snap.Next {
		s.step.Blocked = notHeld(at.next-1, s.snap)
		return nil
	}

	for at.next < s.snap.Next && s.size < stepBytes {
		err := s.snap.Read(at.next, s.endOfRead(), s.wants, s.addBatch)
		if err != nil && !errors.Is(err, errEnough) {
			return err
		}
	}
	s.step.More = at.next < s.snap.Next
	return nil
}

// endOfRead returns the last block of the next read. A sealed cut is read in
// parts if it has more rows than the feed may read ahead.
func (s *stepper) endOfRead() uint64 {
	next := s.state.position.next
	if next >= s.snap.Unsealed {
		return s.snap.Next - 1
	}

	cut := s.snap.CutAt(next)
	var count uint64
	for table := range s.tables {
		if file, ok := s.snap.Sealed.Segment(table.Name, cut); ok {
			count += file.Rows
		}
	}
	parts := 1 + count/s.readAhead
	return min(cut.To, next+(cut.To-cut.From)/parts)
}

func (s *stepper) addBatch(batch *rows.Batch) error {
	part := s.chosenPart(batch)
	if batch.From >= s.snap.Unsealed {
		// The hot store reuses its batch, and consumers may keep their rows.
		part = part.Slice(batch.From, batch.To)
	}

	at := &s.state.position
	for block, runs := range blocksOf(part) {
		// Final blocks are not hashed, which keeps a bulk load cheap.
		if block.Number < s.snap.Unfinal || block.Number < at.unfinal {
			s.advance(block.Number + 1)
			at.witness = witnessOf(runs[0])
		} else {
			m := s.markOf(block, runs)
			s.state.marks = append(s.state.marks, m)
			at.sum += m.rows
			s.advance(block.Number + 1)
		}
		s.emit(Event{Kind: Rows, Block: block.Number, Runs: runs})
	}
	s.advance(batch.To + 1)

	s.size += part.Size()
	if s.size >= stepBytes {
		return errEnough
	}
	return nil
}

// advance notes that the consumer has the blocks below next, and forgets the marks of those that are final.
func (s *stepper) advance(next uint64) {
	at := &s.state.position
	at.next = next
	at.unfinal = max(at.unfinal, min(next, s.snap.Unfinal))

	for len(s.state.marks) > 0 && s.state.marks[0].witness.block < at.unfinal {
		at.sum -= s.state.marks[0].rows
		at.witness = s.state.marks[0].witness
		s.state.marks = s.state.marks[1:]
	}
}

// chosenPart returns a view of a batch with only the chosen tables that have rows.
func (s *stepper) chosenPart(batch *rows.Batch) *rows.Batch {
	part := &rows.Batch{From: batch.From, To: batch.To}
	for _, table := range batch.Tables {
		if s.wants(table.Schema) && table.Len() > 0 {
			part.Tables = append(part.Tables, table)
		}
	}
	return part
}

// blocksOf yields each block that has rows, with those rows.
func blocksOf(batch *rows.Batch) iter.Seq2[*rows.Block, []Run] {
	return func(yield func(*rows.Block, []Run) bool) {
		starts := make([]int, len(batch.Tables))
		for block := range batch.Blocks() {
			var runs []Run
			for i, table := range batch.Tables {
				numbers := table.Blocks()
				end := starts[i]
				for end < len(numbers) && numbers[end] == block.Number {
					end++
				}
				if end > starts[i] {
					runs = append(runs, Run{Table: table, Lo: starts[i], Hi: end})
				}
				starts[i] = end
			}

			if !yield(block, runs) {
				return
			}
		}
	}
}
