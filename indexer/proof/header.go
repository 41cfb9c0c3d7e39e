// Package proof checks what a node says of a block against the block's hash:
// the header by hashing it, and the transactions and receipts by their roots.
// It neither fetches nor stores. docs/auditing.md says what that proves.
package proof

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/ethereum/go-ethereum/rlp"
	"github.com/ethereum/go-ethereum/trie"

	"github.com/mynah-indexer/mynah/indexer/evm"
)

var (
	// ErrWrong means that evidence contradicts a hash or itself.
	ErrWrong = errors.New("the evidence is wrong")
	// ErrUnknownRules means that a block follows rules which this package lacks.
	ErrUnknownRules = errors.New("cannot be proven")
	// ErrHeader is the ErrWrong that a chain with headers of its own would give too.
	ErrHeader = fmt.Errorf("%w", ErrWrong)
)

// Wrong returns an ErrWrong about a block.
func Wrong(block uint64, format string, args ...any) error {
	return fmt.Errorf("%w at block %d: %s", ErrWrong, block, fmt.Sprintf(format, args...))
}

var (
	headerStart = []field{
		hash("parentHash"), hash("sha3Uncles"), address("miner"), hash("stateRoot"), hash("transactionsRoot"), hash("receiptsRoot"),
		sized("logsBloom", types.BloomByteLength), number("difficulty"), number("number"), number("gasLimit"), number("gasUsed"), number("timestamp"), data("extraData"),
	}
	// The first two seals are Gnosis's before its merge, as two kinds of node name it.
	seals = [][]field{{number("step"), data("signature")}, {number("auraStep"), data("auraSeal")}, {hash("mixHash"), sized("nonce", 8)}}
	// Each fork has added to the end, so a header has some first few of these.
	headerEnd = []field{
		number("baseFeePerGas"), hash("withdrawalsRoot"), number("blobGasUsed"), number("excessBlobGas"), hash("parentBeaconBlockRoot"),
		hash("requestsHash"), hash("blockAccessListHash"), number("slotNumber"),
	}
	withdrawal = []field{number("index"), number("validatorIndex"), address("address"), number("amount")}
)

// Block is a block as the indexer has read it, with what its hash proves.
type Block struct {
	evm.Block
	Bloom types.Bloom
	// Recorded lists the columns, as table.column, in which the block has a value that nothing proves.
	Recorded []string

	chainID      uint64
	receiptsRoot evm.Hash
	// proven describes the transactions under the root, once the body has been checked.
	proven []provenTx
}

// Header proves the header in a block's JSON, and that the indexer has read the same from it.
func Header(text []byte, read evm.Block, chainID uint64) (*Block, error) {
	b, _, _, err := header(text, read, chainID)
	return b, err
}

func header(text []byte, read evm.Block, chainID uint64) (b *Block, o object, encoding []byte, err error) {
	o = parseObject(text, new(error))
	seal, end := seals[len(seals)-1], 0
	if i := slices.IndexFunc(seals, func(s []field) bool { return len(o.raw(s[1].key)) > len(`"0x"`) }); i >= 0 {
		seal = seals[i]
	}
	for end < len(headerEnd) && o.has(headerEnd[end].key) {
		end++
	}
	encoding = encoded(0, func(w rlp.EncoderBuffer) { o.encodeList(w, slices.Concat(headerStart, seal, headerEnd[:end])) })
	if *o.err == nil && crypto.Keccak256Hash(encoding) != read.Hash {
		o.fail("its header does not hash to %s", read.Hash)
	}
	if *o.err != nil {
		return nil, o, nil, fmt.Errorf("%w at block %d: %w", ErrHeader, read.Number, *o.err)
	}
	var baseFee *evm.Word
	if end > 0 {
		baseFee = o.word("baseFeePerGas")
	}
	if read.Number != o.uint("number") || read.Time != o.uint("timestamp") || read.Parent != o.hash("parentHash") || !same(read.BaseFee, baseFee) ||
		!same(read.Miner, (*evm.Address)(o.bytes("miner", 20))) || !same(read.GasUsed, new(o.uint("gasUsed"))) || !same(read.GasLimit, new(o.uint("gasLimit"))) {
		return nil, o, nil, Wrong(read.Number, "its header can be read in two ways")
	}
	return &Block{Block: read, Bloom: types.Bloom(o.bytes("logsBloom", types.BloomByteLength)), chainID: chainID, receiptsRoot: o.hash("receiptsRoot")}, o, encoding, nil
}

func same[T comparable](a, b *T) bool { return a == b || a != nil && b != nil && *a == *b }

// Body is Header for a block with its transactions. It recovers the senders of those that are wanted.
func Body(text []byte, read evm.Block, chainID uint64, wanted func(*evm.Transaction) bool) (*Block, error) {
	b, o, encoding, err := header(text, read, chainID)
	if err != nil {
		return nil, err
	}
	list := o.list("transactions")
	if len(list) != len(read.Transactions) {
		return nil, Wrong(b.Number, "its transactions can be read in two ways")
	}
	// The indexer puts transactions in the order of their indexes, which some nodes do not.
	claims := make([]object, len(list))
	for position, text := range list {
		claim, index := parseObject(text, o.err), uint64(position)
		if claim.has("transactionIndex") {
			index = claim.uint("transactionIndex")
		}
		if b.isStateSync(claim.hash("hash")) && position == len(list)-1 && read.Transactions[position].Hash == claim.hash("hash") {
			claims = claims[:position]
			b.record("blocks.transaction_count", "transactions.*")
			if wanted(&read.Transactions[position]) {
				b.record(anyCall)
			}
		} else if index < uint64(len(claims)) && claims[index].err == nil {
			claims[index] = claim
		}
	}
	var encodings leaves
	for i, claim := range claims {
		if claim.err == nil || read.Transactions[i].Index != uint64(i) {
			return nil, Wrong(b.Number, "it has no transaction with index %d", i)
		}
		encoding, err := b.transaction(claim, &read.Transactions[i], wanted(&read.Transactions[i]))
		if err != nil {
			return nil, err
		}
		encodings = append(encodings, encoding)
	}
	if encodings.root() != o.hash("transactionsRoot") {
		return nil, Wrong(b.Number, "its transactions do not give its transactionsRoot")
	}
	if size, known := size(o, encoding, encodings); !known || !same(read.Size, &size) {
		b.record("blocks.size")
	}
	return b, nil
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

// size returns the length of a block's RLP, unless the evidence lacks a part of that, as it does uncles.
func size(o object, header []byte, transactions leaves) (size uint64, known bool) {
	var failed error
	o.err = &failed
	var withdrawals leaves
	for _, text := range o.list("withdrawals") {
		withdrawals = append(withdrawals, encoded(0, func(w rlp.EncoderBuffer) { parseObject(text, o.err).encodeList(w, withdrawal) }))
	}
	total := uint64(len(header)) + transactions.size() + leaves(nil).size()
	if o.has("withdrawalsRoot") {
		total += withdrawals.size()
	}
	known = o.hash("sha3Uncles") == types.EmptyUncleHash && (!o.has("withdrawalsRoot") || withdrawals.root() == o.hash("withdrawalsRoot"))
	return rlp.ListSize(total), known && failed == nil
}

// leaves is the encoded values under a root.
type leaves [][]byte

func (l leaves) Len() int                           { return len(l) }
func (l leaves) EncodeIndex(i int, w *bytes.Buffer) { w.Write(l[i]) }
func (l leaves) root() evm.Hash                     { return types.DeriveSha(l, trie.NewStackTrie(nil)) }

// size is that of the values as a list in a block's body, where a typed one is wrapped as a string.
func (l leaves) size() (total uint64) {
	for _, leaf := range l {
		if leaf[0] < 0x80 {
			total += rlp.BytesSize(leaf)
		} else {
			total += uint64(len(leaf))
		}
	}
	return rlp.ListSize(total)
}
