package source

import (
	"github.com/mynah-indexer/mynah/indexer/decode"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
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
		Tables:      tables,
		EveryBlock:  Body,
		ReadsTraces: true,
		Decode:      func(w *Window) { addFrames(w, calls) },
		Doubt: func(d *Doubts) {
			for _, table := range tables {
				d.Add(table, "no hash covers a node's traces")
			}
		},
	}}
}

// addFrames makes the rows of a window's frames. calls is nil if the nest has no internal calls.
func addFrames(w *Window, calls *decode.Blocks) {
	if w.Nest.Traces != nil {
		decode.AddTraces(w.Nest, w.Table(w.Nest.Traces.Table), w.Blocks, w.Frames)
	}
	if calls == nil {
		return
	}

	var postings []decode.Posting
	for i, frames := range w.Frames {
		postings = decode.FrameCalls(postings, &w.Blocks[i], frames)
	}
	w.tally(calls.DecodeCalls(postings, w.Batch))
}
