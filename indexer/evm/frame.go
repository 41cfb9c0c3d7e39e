package evm

// FrameType is how a frame was entered. The names appear in tables.
type FrameType string

const (
	FrameCall         FrameType = "call"
	FrameDelegateCall FrameType = "delegatecall"
	FrameStaticCall   FrameType = "staticcall"
	FrameCallCode     FrameType = "callcode"
	FrameCreate       FrameType = "create"
	FrameSelfDestruct FrameType = "selfdestruct"
)

// Frame is one call, creation or self-destruction in a transaction. It holds only what
// every kind of node reports alike.
type Frame struct {
	Tx *Transaction
	// Path leads from the transaction's own frame down to this one: at each level, its place among its siblings.
	Path []uint32
	Type FrameType

	From Address
	// To is nil for a creation that failed.
	To    *Address
	Value Word
	Input []byte
	// Success says that neither the frame nor any above it failed, so that its effects stand.
	Success bool
}

// MovesEther reports whether the frame sends ether to another account, or would have if it had succeeded.
// The value of a callcode stays where it is.
func (f *Frame) MovesEther() bool {
	return f.Value != Word{} && f.Type != FrameCallCode
}
