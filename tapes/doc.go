// Package tapes records HTTP exchanges with Ethereum nodes and IPFS gateways,
// and replays them with no network. It depends on no other part of mynah.
//
// # Recording
//
// A tape is a file that is only ever appended to. It is a sequence of records,
// each with a head (a line of JSON, see [Record]) and perhaps a body. Every
// record carries a hash of the one before it, so the last one's hash stands for
// the whole tape. A [Recorder] wraps an http.RoundTripper and writes one record
// for each exchange. [Secrets] keeps credentials off the tape; nothing else in
// an exchange is altered. docs/tape-format.md specifies the bytes.
//
// # Replay by content
//
// [Tape.Replayer] answers any request that the recorded facts cover, whatever its
// ids, its batching or its range of blocks. A fact is a result, or a revert, in
// an exchange that the client did not reject. If two facts answer one question,
// the later is used. What no fact covers is a [Miss], never an empty answer.
//
// Opening a tape reads every head and builds a small index of which records
// touch which blocks. Bodies are read, checked against their hashes and cached
// only when an answer needs them. [OpenIndexed] saves the index of a long tape.
//
// # Exact replay
//
// [Session.Exact] repeats one recorded run: each request gets the very answer or
// failure that it got, and the client takes its inputs in the recorded order.
package tapes
