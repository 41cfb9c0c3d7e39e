// Package indexer indexes an EVM chain into Parquet, and reads what it has indexed.
//
// A nest (package nest) says what to index. [Open] opens a [Dataset] for it in a folder.
// [Dataset.Backfill] adds a range of final blocks, and [Dataset.Follow] stays at the head of
// the chain, through reorgs. A [Reader] answers SQL with [Reader.Query], and passes on rows and
// reorgs from a cursor with [Reader.Changes]. It works beside a writer, also in another process.
//
// The indexer sees everything outside it through a [World]. Give that a tape's replayer as its
// transport, and the same code runs offline and gives the same bytes.
//
// The rest of this package is for programs that share one range among machines: see [Part].
package indexer
