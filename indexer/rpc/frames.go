package rpc

// This file turns the frames that a node reported into those that every node would agree on,
// and holds them against the block's transactions. docs/nests.md lists the rules.

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/tapes/spare"
)

var spareFrames = make(spare.List[[]reportedFrame], 8)

func releaseFrames(frames []reportedFrame) {
	const largest = 4 << 10
	if cap(frames) <= largest {
		clear(frames)
		spareFrames.Put(frames[:0])
	}
}

// errIncomplete marks a frame that lacks what a row needs. Any other error of framesOf may be due to a fork.
var errIncomplete = errors.New("is incomplete")

// framesOf returns a block's frames in the order in which they were entered.
func framesOf(block *evm.Block, reported []reportedFrame) ([]evm.Frame, error) {
	list := frameList{frames: make([]evm.Frame, 0, len(reported)), receivers: make([]evm.Address, 0, len(reported))}

	for i := range block.Transactions {
		tx := &block.Transactions[i]
		own := firstTree(reported)
		isOwn := len(own) > 0 && (own[0].txHash == tx.Hash || own[0].txHash == evm.Hash{})

		if isStateSync(tx) {
			if isOwn && own[0].from == (evm.Address{}) {
				reported = reported[len(own):]
			}
			continue
		}
		if !isOwn {
			return nil, fmt.Errorf("transaction %s has no trace in its place", tx.Hash)
		}
		if err := checkOutermost(block, tx, &own[0]); err != nil {
			return nil, err
		}

		if err := list.addTransaction(tx, own); err != nil {
			return nil, err
		}
		reported = reported[len(own):]
	}

	if len(reported) > 0 {
		return nil, errors.New("there are more traces than transactions")
	}
	return list.frames, nil
}

// firstTree returns the frames of the first transaction.
func firstTree(frames []reportedFrame) []reportedFrame {
	for i := 1; i < len(frames); i++ {
		if frames[i].depth == 0 {
			return frames[:i]
		}
	}
	return frames
}

// isStateSync recognizes the transaction that Polygon adds to a block for its bridge. Only some nodes trace it.
func isStateSync(tx *evm.Transaction) bool {
	var zero evm.Address
	return tx.From != nil && *tx.From == zero && tx.To != nil && *tx.To == zero
}

// checkOutermost fails unless a transaction's own frame says what the transaction does.
func checkOutermost(block *evm.Block, tx *evm.Transaction, f *reportedFrame) error {
	if f.blockHash != block.Hash && f.blockHash != (evm.Hash{}) {
		return fmt.Errorf("they are of block %s, not of %s", f.blockHash, block.Hash)
	}

	// A deposit on an OP chain can fail before it has a frame, and is then given an empty one.
	if f.kind == "" && f.failed {
		f.describe(tx)
	}

	var differs string
	switch {
	case tx.From != nil && f.from != *tx.From:
		differs = "sender"
	case tx.To != nil && f.to != *tx.To:
		differs = "receiver"
	case tx.Value != nil && f.value != *tx.Value:
		differs = "value"
	case tx.Input != nil && !bytes.Equal(f.input, tx.Input):
		differs = "input"
	default:
		return nil
	}
	return fmt.Errorf("the trace of transaction %s has another %s than the transaction", tx.Hash, differs)
}

// describe makes a frame say what a transaction set out to do.
func (f *reportedFrame) describe(tx *evm.Transaction) {
	f.kind = evm.FrameCreate
	f.input = tx.Input
	if tx.From != nil {
		f.from = *tx.From
		f.hasFrom = true
	}
	if tx.To != nil {
		f.kind = evm.FrameCall
		f.to = *tx.To
		f.hasTo = true
	}
	if tx.Value != nil {
		f.value = *tx.Value
	}
}

// frameList collects a block's frames. Their receivers and paths lie in shared arrays, to spare allocations.
type frameList struct {
	frames    []evm.Frame
	receivers []evm.Address
	paths     []uint32
	// above has the frames that the next one may be inside, outermost first.
	above []parentFrame
}

type parentFrame struct {
	path     []uint32
	children uint32
	success  bool
}

func (l *frameList) addTransaction(tx *evm.Transaction, reported []reportedFrame) error {
	for i := range reported {
		r := &reported[i]
		if r.kind == evm.FrameDelegateCall || r.kind == evm.FrameStaticCall {
			r.value = evm.Word{}
		}

		isLeaf := i+1 == len(reported) || reported[i+1].depth <= r.depth
		if r.depth > 0 && isLeaf && r.isLeftOutBySome() {
			continue
		}
		if lacking := r.lacking(); lacking != "" {
			return fmt.Errorf("the trace of transaction %s %w: a frame lacks %s", tx.Hash, errIncomplete, lacking)
		}
		l.add(tx, r)
	}
	return nil
}

// lastPrecompile is the highest address that is taken for a precompile's. Which ones exist
// depends on the chain and the block, so the bound is generous.
const lastPrecompile = 0x1ff

// isLeftOutBySome reports whether some nodes do not report an inner frame such as this one.
func (f *reportedFrame) isLeftOutBySome() bool {
	if f.neverEntered {
		return true
	}
	if f.kind == evm.FrameCreate || f.kind == evm.FrameSelfDestruct || f.value != (evm.Word{}) {
		return false
	}

	const high = addressLength - 2
	low := binary.BigEndian.Uint16(f.to[high:])
	return [high]byte(f.to[:high]) == [high]byte{} && 1 <= low && low <= lastPrecompile
}

// lacking names what a row would need and the frame does not have, if anything.
func (f *reportedFrame) lacking() string {
	switch {
	case f.kind == "":
		return "a known type"
	case f.kind == evm.FrameSelfDestruct && (!f.hasTo || !f.hasValue):
		return "the heir or the balance of a selfdestruct"
	case !f.hasFrom:
		return "its sender"
	case !f.hasTo && (f.kind != evm.FrameCreate || !f.failed):
		return "its receiver"
	}
	return ""
}

func (l *frameList) add(tx *evm.Transaction, r *reportedFrame) {
	frame := evm.Frame{Tx: tx, Type: r.kind, From: r.from, Value: r.value, Input: r.input, Success: !r.failed}

	l.above = l.above[:r.depth]
	if r.depth > 0 {
		parent := &l.above[r.depth-1]
		start := len(l.paths)
		l.paths = append(l.paths, parent.path...)
		l.paths = append(l.paths, parent.children)
		parent.children++

		frame.Path = l.paths[start:]
		frame.Success = frame.Success && parent.success
	}
	l.above = append(l.above, parentFrame{path: frame.Path, success: frame.Success})

	// A callcode runs other code in the caller's own account. Only some nodes say whose code.
	if r.kind == evm.FrameCallCode {
		r.to = r.from
	}
	if r.kind != evm.FrameCreate || !r.failed {
		l.receivers = append(l.receivers, r.to)
		frame.To = &l.receivers[len(l.receivers)-1]
	}
	l.frames = append(l.frames, frame)
}
