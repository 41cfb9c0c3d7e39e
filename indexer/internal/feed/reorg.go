package feed

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/rows"
)

// mark identifies the rows that were sent for a block that could still change.
type mark struct {
	witness witness
	// rows is a hash of the rows themselves, which a late document changes though the block's hash stays.
	rows uint64
}

func (s *stepper) markOf(block *rows.Block, runs []Run) mark {
	s.scratch = block.Encode(s.scratch[:0])
	hash := sha256.Sum256(s.scratch)
	return mark{witness: witnessOf(runs[0]), rows: binary.BigEndian.Uint64(hash[:])}
}

// witnessOf reads the first two columns, which in every table are the block's number and its hash as hex.
func witnessOf(run Run) witness {
	w := witness{block: run.Table.Blocks()[run.Lo]}
	for _, digit := range run.Table.Columns[1].Text(run.Lo) {
		w.hash = w.hash*31 + uint64(digit)
	}
	return w
}

func sumOf(marks []mark) uint64 {
	var sum uint64
	for _, m := range marks {
		sum += m.rows
	}
	return sum
}

// takeBack tells the consumer to drop its rows from a block on.
func (s *stepper) takeBack(from uint64) {
	at := &s.state.position
	if from >= at.next {
		return
	}

	// Without the single marks, the sum of those that would stay cannot be told.
	if !s.state.marksKnown {
		from = min(from, at.unfinal)
	}

	s.state.marks = slices.DeleteFunc(s.state.marks, func(m mark) bool { return m.witness.block >= from })
	at.sum = sumOf(s.state.marks)
	at.next = from
	at.unfinal = min(at.unfinal, from)
	if at.witness.block >= from {
		at.witness = witness{}
	}
	s.emit(Event{Kind: Reorg, Block: from})
}

// checkNest takes back all rows once the dataset has been brought to a changed
// nest. Any block may then have more rows or other ones, and there may be earlier blocks.
func (s *stepper) checkNest() {
	at := &s.state.position
	previous := at.nest
	at.nest = uint64(crc32.ChecksumIEEE([]byte(s.snap.NestIdentity())))

	if previous != 0 && previous != at.nest {
		s.takeBack(max(at.first, s.snap.From))
	}
}

// applyRevisions takes back the final rows that have changed since the consumer got them.
func (s *stepper) applyRevisions(revisions []uint64) {
	at := &s.state.position
	if at.revisions >= uint64(len(revisions)) {
		return
	}

	from := slices.Min(revisions[at.revisions:])
	at.revisions = uint64(len(revisions))
	s.takeBack(max(from, s.snap.From, at.first))
}

// checkWitness refuses a cursor whose final rows came from another chain, as
// happens when a development chain and its dataset are started afresh.
func (s *stepper) checkWitness() error {
	want := s.state.position.witness
	if s.state.witnessed || want.hash == 0 {
		s.state.witnessed = true
		return nil
	}

	// A dataset that is being built again may yet reach the block.
	if want.block >= s.snap.Next {
		return nil
	}

	marks, err := s.readMarks(max(want.block, s.snap.From), want.block)
	if err != nil {
		return err
	}
	if len(marks) == 0 || marks[0].witness != want {
		return fmt.Errorf("%w: it was made from other rows of block %d", ErrCursor, want.block)
	}
	s.state.witnessed = true
	return nil
}

// checkUnfinal takes back the blocks that a reorg has replaced since the consumer got them.
func (s *stepper) checkUnfinal() error {
	at := &s.state.position
	var epoch uint64
	if s.snap.Hot != nil {
		epoch = s.snap.Hot.Epoch
	}
	if s.state.marksKnown && s.state.epoch == epoch && at.next <= s.snap.Next {
		return nil
	}

	// The blocks from end on are those that the dataset no longer has.
	end := max(at.unfinal, min(at.next, s.snap.Next))
	var current []mark
	if at.unfinal < end {
		var err error
		current, err = s.readMarks(at.unfinal, end-1)
		if err != nil {
			return err
		}
	}

	if !s.state.marksKnown && sumOf(current) == at.sum {
		s.state.marks = current
		s.state.marksKnown = true
	}
	if s.state.marksKnown {
		s.takeBack(firstDifference(s.state.marks, current, end))
	} else {
		s.takeBack(at.unfinal)
	}

	s.state.marksKnown = true
	s.state.epoch = epoch
	return nil
}

// firstDifference returns the first block in which two lists of marks differ, or end if there is none.
func firstDifference(a, b []mark, end uint64) uint64 {
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}

	if same < len(a) {
		end = min(end, a[same].witness.block)
	}
	if same < len(b) {
		end = min(end, b[same].witness.block)
	}
	return end
}

// readMarks returns the marks that the blocks from to to have in the snapshot.
func (s *stepper) readMarks(from, to uint64) ([]mark, error) {
	var marks []mark
	err := s.snap.Read(from, to, s.wants, func(batch *rows.Batch) error {
		for block, runs := range blocksOf(s.chosenPart(batch)) {
			marks = append(marks, s.markOf(block, runs))
		}
		return nil
	})
	return marks, err
}
