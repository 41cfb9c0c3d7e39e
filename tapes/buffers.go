package tapes

import (
	"slices"

	"github.com/mynah-indexer/mynah/tapes/spare"
)

var (
	// spareBodies is for a tape that is read, and spareFrames for compressed bodies.
	spareBodies = spare.NewSlices[byte](16 << 20)
	spareFrames = spare.NewSlices[byte](4 << 20)
	// spareCaptures is for answers that are being recorded.
	spareCaptures = spare.NewSlices[byte](32 << 20)
)

// largeBody is the size from which a body's memory is worth freeing early.
const largeBody = 64 << 10

// A capture that outgrows shortCapture moves at once to a buffer of longCapture, which
// few answers pass. Doubling would copy every long answer several times.
// The indexer gives up on an answer just past 8 MiB, and what it has read by then must fit too.
const (
	shortCapture = 1 << 20
	longCapture  = 8<<20 + largeBody
)

// growCapture returns a capture's text in a buffer that has room for more bytes.
func growCapture(text []byte, more int) []byte {
	switch needed := len(text) + more; {
	case needed <= cap(text) || needed > longCapture:
		return slices.Grow(text, more)
	case needed <= shortCapture:
		return spareCaptures.Move(text, 2*needed)
	default:
		return spareCaptures.Move(text, longCapture)
	}
}
