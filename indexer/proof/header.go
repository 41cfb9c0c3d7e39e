package proof

import (
	"slices"

	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/crypto"

	"github.com/mynah-indexer/mynah/indexer/evm"
)

var (
	// headerStart is the fields before the seal, which all chains share.
	headerStart = []field{
		hash("parentHash"), hash("sha3Uncles"), address("miner"),
		hash("stateRoot"), hash("transactionsRoot"), hash("receiptsRoot"), sized("logsBloom", types.BloomByteLength),
		number("difficulty"), number("number"), number("gasLimit"), number("gasUsed"), number("timestamp"), data("extraData"),
	}
	baseFee = number("baseFeePerGas")

	// unhashedInBlock is the members that nodes put in a block's JSON besides the fields of its header.
	unhashedInBlock = []string{
		"hash", "size", "totalDifficulty", "transactions", "uncles", "withdrawals",
		"author", "sealFields", "mixHash", "nonce", // Gnosis
		"milliTimestamp",                         // BSC
		"l1BlockNumber", "sendCount", "sendRoot", // Arbitrum
		"blockExtraData", // Avalanche
	}
)

// Block is a block as the indexer has read it, with what its hash proves.
type Block struct {
	evm.Block
	Bloom types.Bloom
	// Recorded lists the columns, as table.column, in which the block has a value that nothing proves.
	Recorded []string

	chainID uint64
	chain   *chain
	// headerEnd is the fields that its header has after the seal.
	headerEnd []field

	stateRoot, receiptsRoot, mixHash evm.Hash
	excessBlobGas                    uint64

	// proven describes the transactions under the root, once the body has been checked.
	proven []provenTx
	// unfinished is set while the body waits for the encoding of a transaction.
	unfinished *body
}

// Header proves the header in a block's JSON, and that the indexer has read the same from it.
func Header(text []byte, read evm.Block, chainID uint64) (*Block, error) {
	b := newBlock(read, chainID)
	if _, err := b.proveHeader(parseObject(text, new(error))); err != nil {
		return nil, err
	}
	return b, nil
}

func newBlock(read evm.Block, chainID uint64) *Block {
	return &Block{Block: read, chainID: chainID, chain: chainAt(chainID, read.Number)}
}

// proveHeader checks the header, keeps what later proofs need of it, and returns its encoding.
func (b *Block) proveHeader(o object) ([]byte, error) {
	seal := b.chain.sealOf(o)
	b.headerEnd = b.chain.headerEnd
	if absent := slices.IndexFunc(b.headerEnd, func(f field) bool { return !o.has(f.key) }); absent >= 0 {
		b.headerEnd = b.headerEnd[:absent]
	}

	fields := slices.Concat(headerStart, seal, b.headerEnd)
	encoding := o.encoding(fields)
	if *o.err != nil {
		return nil, b.mismatch(o.novelty(fields, unhashedInBlock), "in its header, %v", *o.err)
	}
	if crypto.Keccak256Hash(encoding) != b.Hash {
		return nil, b.mismatch(o.novelty(fields, unhashedInBlock), "its header does not hash to %s", b.Hash)
	}
	if !b.wasReadFrom(o) {
		return nil, b.mismatch("", "its header can be read in two ways")
	}

	b.Bloom = types.Bloom(o.bytes("logsBloom", types.BloomByteLength))
	b.stateRoot = o.hash("stateRoot")
	b.receiptsRoot = o.hash("receiptsRoot")
	if hasField(seal, "mixHash") {
		b.mixHash = o.hash("mixHash")
	}
	if b.hashed("excessBlobGas") {
		b.excessBlobGas = o.uint("excessBlobGas")
	}
	return encoding, nil
}

// sealOf returns the seal whose last field a header has.
func (c *chain) sealOf(header object) []field {
	for _, seal := range c.seals {
		if header.hasBytes(seal[len(seal)-1].key) {
			return seal
		}
	}
	return c.seals[len(c.seals)-1]
}

// hashed reports whether a field that some fork has added is under the block's hash.
func (b *Block) hashed(key string) bool { return hasField(b.headerEnd, key) }

// wasReadFrom reports whether the indexer's values are those that were hashed. They could differ if a key is repeated.
func (b *Block) wasReadFrom(o object) bool {
	var fee *evm.Word
	if b.hashed(baseFee.key) {
		fee = o.word(baseFee.key)
	}

	return b.Number == o.uint("number") &&
		b.Time == o.uint("timestamp") &&
		b.Parent == o.hash("parentHash") &&
		same(b.Miner, o.address("miner")) &&
		same(b.GasUsed, new(o.uint("gasUsed"))) &&
		same(b.GasLimit, new(o.uint("gasLimit"))) &&
		same(b.BaseFee, fee)
}

// anyCall stands in Recorded for all the tables of top-level calls.
const anyCall = "calls.*"

func (b *Block) record(columns ...string) {
	for _, column := range columns {
		if !slices.Contains(b.Recorded, column) {
			b.Recorded = append(b.Recorded, column)
		}
	}
}
