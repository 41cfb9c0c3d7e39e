package evm

// Header is a block without its transactions.
type Header struct {
	Number uint64
	Time   uint64
	Hash   Hash
	Parent Hash
}
