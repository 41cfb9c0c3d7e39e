// Package gate judges a build and a nest by a gates.toml: the rows, the limits
// and the speed that they must keep to.
//
// Each gate in the file names a tape, and is judged in this order:
//
//  1. All of the nest's SQL is compiled.
//  2. The tape is replayed. Every later step reads that one dataset.
//  3. The rows are held against the digest, against the baseline of each table,
//     view and entity, and against a base revision's nest if there is one.
//  4. Entities, parity and the nest's checks are verified.
//  5. Memory, requests, allocations and times are measured, unless the rows are
//     wrong. A Meter does that in processes of their own.
//
// The file's trials come after its gates. Each judges another program than mynah.
//
// A step that fails, or cannot finish, becomes a check in the report and stops no
// step that can do without it. Whatever is left out is named in the report's
// facts, so that a pass covers what it seems to cover. The file is changed only by
// an update, and then only its digests, baselines and counters are.
package gate
