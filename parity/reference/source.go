// Package reference works out a nest's rows from raw chain data, with
// go-ethereum's abi package and encoding/json.
//
// It follows docs/nests.md and shares no code with the indexer, so that the two
// are unlikely to be wrong in the same way. It is plain rather than fast: it takes
// one block at a time, and every value is text. It does not check a nest, but it
// must give the indexer's rows for every nest that the indexer loads.
//
// Rows is the way in. A plan (plan.go) is the nest made ready, and fills the
// blockRows of each block in turn (block.go).
package reference

import (
	"encoding/json"
	"errors"
)

// Source is raw chain data, as providers gave it.
type Source interface {
	// Logs passes on every known log of the blocks from to to, a block at a time and
	// in the order of blocks. A block's logs may be unwanted, unsorted, repeated or removed.
	Logs(from, to uint64, take func(block uint64, logs []json.RawMessage) error) error
	// Call makes a JSON-RPC call. It returns ErrReverted for a contract's revert, and ErrNullRound for a height without a block.
	Call(method string, params ...any) (json.RawMessage, error)
	// Document returns the file that a CID with an optional path names. It returns
	// ErrNotAFile, ErrTooLarge or ErrUnresolved where there is none to give.
	Document(name string, maxBytes uint64) ([]byte, error)
}

// These errors of a Source are facts about the data, and become part of rows.
var (
	ErrReverted   = errors.New("reverted")
	ErrNullRound  = errors.New("the chain has no block at this height")
	ErrNotAFile   = errors.New("not a file")
	ErrTooLarge   = errors.New("too large")
	ErrUnresolved = errors.New("unresolved")
)

// Row is a row's values by column: text as stored, integers in decimal, bools as
// "true" or "false", and nil for NULL. It has every column but reason, whose
// wording no specification fixes.
type Row map[string]*string
