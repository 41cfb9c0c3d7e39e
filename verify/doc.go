// Package verify answers whether an output is right. Each function returns a report.
//
//   - Tape and Dataset check that stored bytes are intact.
//   - Paths replays a tape through the indexer's three paths, which must seal the same bytes.
//   - Entities, Parity and Checks hold a dataset against computations that do not share the indexer's code.
//   - Diff names the first row in which two datasets differ and, given evidence, which of them is right.
//
// A fault in what is being verified is a failed check in the report. An error means
// that the verification itself could not be done. A check that compared nothing is
// unclear, and never passes.
package verify
