// Package proof checks what a node says of a block against the block's hash. It neither
// fetches nor stores. docs/auditing.md says what that proves.
//
// Everything hangs from the header, which is encoded again from its JSON and hashed (header.go).
// The header holds three roots:
//
//   - The transactions root proves the transactions (body.go, transaction.go).
//   - The receipts root proves the receipts, and so the logs (receipts.go).
//   - The state root proves accounts and storage (state.go). With those, a contract call is
//     proven by running it (call.go).
//
// Chains encode these things in different ways, and chains.go has each chain's rules. A hash
// that matches is proof on any chain. A hash that does not match is ErrWrong only where the
// rules are known to be the chain's, and the evidence has nothing in it that they do not
// mention. Otherwise it is ErrUnknownRules, since an honest block would look the same.
package proof

import (
	"errors"
	"fmt"
)

var (
	// ErrWrong means that evidence contradicts a hash or itself.
	ErrWrong = errors.New("the evidence is wrong")
	// ErrUnknownRules means that a block may follow rules which this package lacks.
	ErrUnknownRules = errors.New("cannot be proven")
)

// Wrong returns an ErrWrong about a block.
func Wrong(block uint64, format string, args ...any) error {
	return fmt.Errorf("%w at block %d: %s", ErrWrong, block, fmt.Sprintf(format, args...))
}

// Unprovable returns an ErrUnknownRules about a block.
func Unprovable(block uint64, format string, args ...any) error {
	return fmt.Errorf("block %d %w: %s", block, ErrUnknownRules, fmt.Sprintf(format, args...))
}

// mismatch returns the error for evidence that does not fit the block's rules. novelty names
// something in the evidence that those rules do not account for, if there is such a thing.
func (b *Block) mismatch(novelty, format string, args ...any) error {
	problem := fmt.Sprintf(format, args...)

	switch {
	case b.chain == unlisted:
		return Unprovable(b.Number, "%s by the usual rules, and mynah does not know those of chain %d at that height", problem, b.chainID)
	case novelty != "":
		return Unprovable(b.Number, "%s, but it has %s, whose rules mynah lacks", problem, novelty)
	default:
		return Wrong(b.Number, "%s", problem)
	}
}

func same[T comparable](a, b *T) bool {
	if a == nil || b == nil {
		return a == b
	}
	return *a == *b
}
