package evm

// Block is a block. Transactions is empty unless bodies were asked for.
// A nil field is one that the chain does not have.
type Block struct {
	Number uint64
	Time   uint64
	Hash   Hash
	Parent Hash

	Miner                   *Address
	GasUsed, GasLimit, Size *uint64
	BaseFee                 *Word
	Bloom                   *Bloom

	// Listed says that the answer had a list of transactions, be it only their hashes.
	Listed           bool
	TransactionCount int
	Transactions     []Transaction
}

// Link is a block's place on a chain.
type Link struct {
	Number uint64 `json:"number"`
	Hash   Hash   `json:"hash"`
}

// Link returns the block's place.
func (b *Block) Link() Link { return Link{Number: b.Number, Hash: b.Hash} }

// IsChildOf reports whether the block names another as its parent. Some chains
// leave the parent's hash empty, which contradicts nothing.
func (b *Block) IsChildOf(parent Hash) bool {
	return b.Parent == parent || b.Parent == Hash{}
}

// Word is a number of up to 256 bits, big-endian.
type Word = [32]byte

// Transaction is a transaction of any type, by the fields that the types share.
type Transaction struct {
	Hash     Hash
	Index    uint64
	From, To *Address
	Input    []byte

	Type, Gas                                   *uint64
	Nonce, Value, GasPrice, MaxFee, MaxPriority *Word

	// HasEvent says that it logged one of the nest's events. It is set only for a nest that asks.
	HasEvent bool
}

// Receipt is how a transaction ended.
type Receipt struct {
	TxHash, BlockHash Hash
	Block             uint64
	// Success is nil where the receipt has a state root instead of a status, and
	// where the chain has no receipt for the transaction in this block.
	Success *bool

	// Contract and Fees are set only if they were asked for.
	Contract *Address
	Fees     *Fees
}

// Fees is what a transaction paid. A nil field is one that the receipt does not have.
type Fees struct {
	GasUsed  *uint64
	GasPrice *Word

	BlobGasUsed  *uint64
	BlobGasPrice *Word

	// OP chains charge a fee for their data on L1 on top of the gas. Arbitrum counts that in the gas.
	L1Fee, L1GasUsed, L1GasPrice *Word
	GasUsedForL1                 *uint64
}

// Call is an eth_call at the end of a block. It is comparable.
type Call struct {
	Block uint64
	To    Address
	Data  string
}

// CallResult is a call's answer. A revert has no data, since providers disagree on it.
type CallResult struct {
	Data     []byte
	Reverted bool
}
