// Package parity holds a dataset against references that share no decoding code with the indexer.
//
// There are three kinds. Builtin decodes the tape a second time, with package
// reference, and compares every row. A Runner compares a query's rows with a file,
// a command's output, a subgraph or a database. Checks compares a nest's own
// statements with the rows that they are expected to give.
//
// The dataset's side is called ours, and the reference's theirs. A row is a list
// of texts, each normalized to the one spelling of its value, so that no number
// passes through a float. Rows are paired by their key, and a comparison tallies
// how the pairs differ.
//
// Two rules hold throughout. A comparison of nothing does not pass. Input that
// could be read in two ways is refused, and never guessed at.
package parity
