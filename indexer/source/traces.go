package source

import (
	"context"

	"github.com/mynah-indexer/mynah/indexer/decode"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/rpc"
)

// traceSources makes the table traces and the tables of internal calls. They share the frames that are fetched.
func traceSources(n *nest.Nest, family decode.Family) []*Source {
	var tables []*rows.Schema
	if n.Traces != nil {
		tables = append(tables, n.Traces.Table)
	}

	var calls *decode.Blocks
	if n.InternalCalls {
		tables = append(tables, calldataTables(n)...)
		calls = decode.NewBlocks(n, family)
	}
	if len(tables) == 0 {
		return nil
	}

	return []*Source{{
		Tables:     tables,
		EveryBlock: Body,
		Fetch:      func(w *Window) error { return addFrames(w, calls) },
		Doubt: func(d *Doubts) {
			for _, table := range tables {
				d.Add(table, "no hash covers a node's traces")
			}
		},
	}}
}

// addFrames fetches a window's traces, and makes their rows. calls is nil if the nest has no internal calls.
func addFrames(w *Window, calls *decode.Blocks) error {
	fetched, err := w.Tracer.Traces(w.Blocks, w.Budget())
	if err != nil {
		return err
	}
	w.Fetched += fetched.Bytes

	w.Loop.Offload(func(context.Context) { decodeFrames(w, fetched.Values, calls) })
	if w.TooLarge {
		return rpc.ErrOverBudget
	}
	return nil
}

func decodeFrames(w *Window, byBlock [][]evm.Frame, calls *decode.Blocks) {
	var postings []decode.Posting
	for i, frames := range byBlock {
		if w.Nest.Traces != nil {
			decode.AddTraces(w.Nest, w.Table(w.Nest.Traces.Table), &w.Blocks[i], frames)
		}
		if calls != nil {
			postings = decode.FrameCalls(postings, &w.Blocks[i], frames)
		}
	}

	if calls != nil {
		w.tally(calls.DecodeCalls(postings, w.Batch))
	}
}
