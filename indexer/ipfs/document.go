package ipfs

import "github.com/mynah-indexer/mynah/tapes/spare"

// Status is what is known of a document. All but Unresolved are final, and the
// same whichever gateway was asked.
type Status string

const (
	Stored     Status = "stored"
	Empty      Status = "empty"
	Malformed  Status = "malformed"
	TooLarge   Status = "too_large"
	Unresolved Status = "unresolved"
)

// Document is the outcome of asking for a name.
type Document struct {
	Status  Status
	Content []byte
	// Reason says why it is not stored or empty. It becomes part of a row.
	Reason string
}

var spareBodies = make(spare.List[[]byte], 8)

// Release gives up a document's memory for reuse.
func (d Document) Release() {
	if cap(d.Content) >= 64<<10 && cap(d.Content) <= 4<<20 {
		spareBodies.Put(d.Content[:0])
	}
}

// Limits on the shape of a document, beside its size.
const (
	maxBlocks = 4096
	maxDepth  = 32
)

func proven(content []byte) Document {
	if len(content) == 0 {
		return Document{Status: Empty}
	}
	return Document{Status: Stored, Content: content}
}

func malformed(reason string) Document { return Document{Status: Malformed, Reason: reason} }

var tooLarge = Document{Status: TooLarge, Reason: "over max_bytes, 4096 blocks or 32 levels"}
