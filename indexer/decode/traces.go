package decode

import (
	"strconv"

	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// AddTraces appends to the table traces the frames that the nest keeps. frames has a list for each block.
func AddTraces(n *nest.Nest, table *rows.Table, blocks []evm.Block, frames [][]evm.Frame) {
	// Append grows large slices in many small steps. The first eighth of the blocks shows what all will need.
	sample := (len(frames) + 7) / 8
	for i := range frames {
		if i == sample && table.Size(0, table.Len()) < MaxBatch/32 {
			table.Reserve(float64(len(frames)) / float64(sample))
		}
		addBlockTraces(n, table, &blocks[i], frames[i])
	}
}

func addBlockTraces(n *nest.Nest, table *rows.Table, block *evm.Block, frames []evm.Frame) {
	for i := range frames {
		frame := &frames[i]
		if !n.Traces.Keeps(frame) {
			continue
		}

		c := addFramePosition(table, n.Timestamps, block, frame)
		c[0].AddString(string(frame.Type))
		c[1].AddHex(frame.From[:])
		addAddress(&c[2], frame.To)
		addWide(&c[3], &frame.Value)
		c[4].AddHex(frame.Input)
		c[5].AddBool(frame.Success)
	}
}

// addFramePosition fills the columns that a table of frames starts with, and returns the rest.
func addFramePosition(table *rows.Table, timestamps bool, block *evm.Block, frame *evm.Frame) []rows.Column {
	c := addTxPosition(table, timestamps, block, frame.Tx)

	path := c[0].Bytes
	path = append(path, '[')
	for level, index := range frame.Path {
		if level > 0 {
			path = append(path, ',')
		}
		path = strconv.AppendUint(path, uint64(index), 10)
	}
	path = append(path, ']')

	c[0].Bytes = path
	c[0].End()
	return c[1:]
}

// FrameCalls appends those of a block's frames that run the code of the account that they are sent to.
func FrameCalls(calls []Posting, block *evm.Block, frames []evm.Frame) []Posting {
	for i := range frames {
		frame := &frames[i]
		if frame.Type == evm.FrameCall || frame.Type == evm.FrameStaticCall || frame.Type == evm.FrameDelegateCall {
			calls = append(calls, Posting{Block: block, Tx: frame.Tx, Frame: frame, Success: &frame.Success})
		}
	}
	return calls
}
