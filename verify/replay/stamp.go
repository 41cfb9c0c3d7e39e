package replay

import (
	"cmp"

	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/tapes"
)

// Stamp returns what a tape remembers of the nest that it was recorded with, for nest.LoadFor.
func Stamp(tape *tapes.Tape) nest.Stamp {
	sessions := tape.Sessions()
	if len(sessions) == 0 {
		return nest.Stamp{}
	}

	session := cmp.Or(tape.Latest(), sessions[len(sessions)-1])
	return nest.Stamp{Identity: session.Nest, Decoding: session.Decoding}
}
