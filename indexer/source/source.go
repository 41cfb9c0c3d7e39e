// Package source gives each kind of rows one home: events, calldata, blocks,
// receipts, traces, contract calls and documents.
//
// A kind turns its part of a nest into Sources. A Source says what must be
// fetched for it, how its rows are made from that, and how far they can be
// proven. The fetcher, the follower, the memory plan and the audit ask a Set of
// sources. None of them knows which kinds there are.
package source

import (
	"slices"

	"github.com/mynah-indexer/mynah/indexer/decode"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// kinds lists every kind of rows. Each returns the sources that a nest has of it.
var kinds = []func(*nest.Nest, decode.Family) []*Source{
	eventSources,
	calldataSources,
	blockSources,
	receiptSources,
	traceSources,
	callSources,
	documentSources,
}

// Source is some tables whose rows are made in one way. Only Tables is required.
type Source struct {
	Tables []*rows.Schema
	// Input is the table whose rows it reads. The source of that table runs first.
	Input *rows.Schema

	// Logs is the logs that it needs. KeepLogs drops, in place, those that the filters let through but that give no row.
	Logs     []Interest
	KeepLogs func([]evm.Log) []evm.Log
	// EveryBlock is what it needs of every block in the range.
	EveryBlock Detail
	// EventBodies says that it needs the transactions of the blocks that have logs, with HasEvent set.
	EventBodies bool
	// Headers lists the other blocks of a range whose headers it needs.
	Headers func(from, to uint64) []uint64
	// HasRow reports whether a transaction gives it a row, and NeedsReceipt whether that takes its receipt.
	HasRow, NeedsReceipt func(block uint64, tx *evm.Transaction) bool
	// ReadsFees says that it needs the receipts with their fees, and ReadsTraces that it needs the frames of every block.
	ReadsFees, ReadsTraces bool
	// ReadsState says that Fetch makes contract calls, and ReadsDocuments that it asks gateways.
	ReadsState, ReadsDocuments bool

	// Decode adds its rows to a window from what has been fetched for it. It runs off the loop.
	Decode func(*Window)
	// Fetch adds the rows that take requests of their own. It runs on the loop, after every Decode.
	Fetch func(*Window) error
	// Recycle takes back memory from a batch that has been stored.
	Recycle func(*rows.Batch)

	// Doubt marks the columns that evidence does not prove.
	Doubt func(*Doubts)
}

// Detail is how much of a block is needed.
type Detail int

const (
	Nothing Detail = iota
	Header
	// Body is the header and the transactions.
	Body
)

// Set is the sources of a nest, each after the one whose table it reads.
type Set []*Source

// Of returns the sources of a nest. They see the children in family as those change.
func Of(n *nest.Nest, family decode.Family) Set {
	var waiting []*Source
	for _, kind := range kinds {
		waiting = append(waiting, kind(n, family)...)
	}

	// A nest has no cycle, so some source is always ready.
	var set Set
	for len(waiting) > 0 {
		ready := slices.IndexFunc(waiting, func(s *Source) bool {
			return !slices.ContainsFunc(waiting, func(other *Source) bool { return slices.Contains(other.Tables, s.Input) })
		})
		set = append(set, waiting[ready])
		waiting = slices.Delete(waiting, ready, ready+1)
	}
	return set
}

// Logs returns the logs that the sources need, each once.
func (set Set) Logs() []Interest {
	var interests []Interest
	for _, s := range set {
		earlier := interests
		for _, interest := range s.Logs {
			if !slices.ContainsFunc(earlier, interest.equals) {
				interests = append(interests, interest)
			}
		}
	}
	return interests
}

// KeepLogs drops, in place, the logs that give no row.
func (set Set) KeepLogs(logs []evm.Log) []evm.Log {
	for _, s := range set {
		if s.KeepLogs != nil {
			logs = s.KeepLogs(logs)
		}
	}
	return logs
}

// EveryBlock returns the most that any source needs of every block.
func (set Set) EveryBlock() Detail {
	most := Nothing
	for _, s := range set {
		most = max(most, s.EveryBlock)
	}
	return most
}

// Headers lists the blocks of a range whose headers the sources ask for one by one.
func (set Set) Headers(from, to uint64) []uint64 {
	var numbers []uint64
	for _, s := range set {
		if s.Headers != nil {
			numbers = append(numbers, s.Headers(from, to)...)
		}
	}
	return numbers
}

// HasRow reports whether a transaction gives any row.
func (set Set) HasRow(block uint64, tx *evm.Transaction) bool {
	return slices.ContainsFunc(set, func(s *Source) bool { return s.HasRow != nil && s.HasRow(block, tx) })
}

// NeedsReceipt reports whether any source needs a transaction's receipt.
func (set Set) NeedsReceipt(block uint64, tx *evm.Transaction) bool {
	return slices.ContainsFunc(set, func(s *Source) bool { return s.NeedsReceipt != nil && s.NeedsReceipt(block, tx) })
}

// EventBodies reports whether any source needs the transactions of the blocks that have logs.
func (set Set) EventBodies() bool {
	return slices.ContainsFunc(set, func(s *Source) bool { return s.EventBodies })
}

// ReadsFees reports whether any source needs what transactions paid.
func (set Set) ReadsFees() bool {
	return slices.ContainsFunc(set, func(s *Source) bool { return s.ReadsFees })
}

// ReadsTraces reports whether any source needs the frames of every block.
func (set Set) ReadsTraces() bool {
	return slices.ContainsFunc(set, func(s *Source) bool { return s.ReadsTraces })
}

// ReadsState reports whether any source makes contract calls.
func (set Set) ReadsState() bool {
	return slices.ContainsFunc(set, func(s *Source) bool { return s.ReadsState })
}

// ReadsDocuments reports whether any source needs a gateway.
func (set Set) ReadsDocuments() bool {
	return slices.ContainsFunc(set, func(s *Source) bool { return s.ReadsDocuments })
}

// OnlyLogs reports whether the work for a range follows from its logs alone, and not from its width.
func (set Set) OnlyLogs() bool {
	return !slices.ContainsFunc(set, func(s *Source) bool { return s.EveryBlock != Nothing || s.EventBodies || s.Fetch != nil })
}

// WindowMemory is the memory that one window may take besides its answers of logs.
func (set Set) WindowMemory() uint64 {
	if set.EveryBlock() != Nothing || set.EventBodies() || set.ReadsDocuments() {
		return WindowBudget
	}
	return 0
}
