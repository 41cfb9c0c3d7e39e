package proof

import (
	"bytes"
	"slices"

	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/ethereum/go-ethereum/rlp"
	"github.com/ethereum/go-ethereum/trie"

	"github.com/mynah-indexer/mynah/indexer/evm"
)

var withdrawal = []field{number("index"), number("validatorIndex"), address("address"), number("amount")}

// body is what a block's transactions are held against.
type body struct {
	root evm.Hash
	// transactions has their encodings. That of an opaque one is nil until it is supplied.
	transactions leaves
	// otherSize is the bytes that the rest of the block takes, or zero if that is not proven.
	otherSize uint64
}

// Body is Header for a block with its transactions. It recovers the senders of those that are wanted.
//
// The body is proven only once Lacks reports that nothing is lacking.
func Body(text []byte, read evm.Block, chainID uint64, wanted func(*evm.Transaction) bool) (*Block, error) {
	b := newBlock(read, chainID)
	o := parseObject(text, new(error))
	header, err := b.proveHeader(o)
	if err != nil {
		return nil, err
	}

	claims, err := b.claimsInOrder(o, wanted)
	if err != nil {
		return nil, err
	}

	b.unfinished = &body{root: o.hash("transactionsRoot"), otherSize: b.sizeWithoutTransactions(o, header)}
	for i, claim := range claims {
		tx := &b.Transactions[i]
		encoding, err := b.proveTransaction(claim, tx, wanted(tx))
		if err != nil {
			return nil, err
		}
		b.unfinished.transactions = append(b.unfinished.transactions, encoding)
	}

	if err := b.finish(); err != nil {
		return nil, err
	}
	return b, nil
}

// claimsInOrder returns the JSON of the transactions under the root. The indexer puts
// transactions in the order of their indexes, which some nodes do not.
func (b *Block) claimsInOrder(block object, wanted func(*evm.Transaction) bool) ([]object, error) {
	list := block.list("transactions")
	if len(list) != len(b.Transactions) {
		return nil, Wrong(b.Number, "its transactions can be read in two ways")
	}

	// Polygon's nodes may end the list with a transaction that they have made up.
	if last := len(list) - 1; last >= 0 && b.isStateSync(b.Transactions[last].Hash) {
		list = list[:last]
		b.record("blocks.transaction_count", "transactions.*", "receipts.*")
		if wanted(&b.Transactions[last]) {
			b.record(anyCall)
		}
	}

	claims := make([]object, len(list))
	for position, text := range list {
		claim := parseObject(text, block.err)
		index := uint64(position)
		if claim.has("transactionIndex") {
			index = claim.uint("transactionIndex")
		}
		if index < uint64(len(claims)) && claims[index].members == nil {
			claims[index] = claim
		}
	}

	for i, claim := range claims {
		if claim.members == nil || b.Transactions[i].Index != uint64(i) {
			return nil, b.mismatch("", "it has no transaction with index %d", i)
		}
	}
	return claims, nil
}

// Lacks returns a transaction whose encoding must be given to Supply, since the block's JSON does not hold it.
func (b *Block) Lacks() (tx evm.Hash, lacks bool) {
	if b.unfinished == nil {
		return evm.Hash{}, false
	}
	return b.proven[b.unfinished.firstLacking()].hash, true
}

func (body *body) firstLacking() int {
	return slices.IndexFunc(body.transactions, func(encoding []byte) bool { return encoding == nil })
}

// Supply takes the encoding of the transaction that Lacks names.
func (b *Block) Supply(encoding []byte) error {
	i := b.unfinished.firstLacking()
	tx := b.proven[i]
	if len(encoding) == 0 || uint64(encoding[0]) != tx.kind || crypto.Keccak256Hash(encoding) != tx.hash {
		return b.mismatch(b.untriedType(), "the encoding of transaction %s does not give that hash", tx.hash)
	}

	b.unfinished.transactions[i] = encoding
	err := b.finish()
	if err != nil {
		b.unfinished.transactions[i] = nil
	}
	return err
}

// finish holds the transactions against their root, unless one is still lacking.
func (b *Block) finish() error {
	body := b.unfinished
	if body.firstLacking() >= 0 {
		return nil
	}
	if body.transactions.root() != body.root {
		return b.mismatch(b.untriedType(), "its transactions do not give its transactionsRoot")
	}

	size := rlp.ListSize(body.otherSize + body.transactions.size())
	if body.otherSize == 0 || !same(b.Size, &size) {
		b.record("blocks.size")
	}
	b.unfinished = nil
	return nil
}

// sizeWithoutTransactions returns the length of the RLP of a block's header, uncles and
// withdrawals. It is zero if the evidence lacks a part of that, as it does any uncles.
func (b *Block) sizeWithoutTransactions(o object, header []byte) uint64 {
	if o.hash("sha3Uncles") != types.EmptyUncleHash {
		return 0
	}

	emptyList := leaves{}.size()
	size := uint64(len(header)) + emptyList
	if !b.hashed("withdrawalsRoot") {
		return size
	}
	if b.chain.noWithdrawals {
		return size + emptyList
	}

	// No row comes from a withdrawal, so one that cannot be read leaves only the size unproven.
	var unreadable error
	o.err = &unreadable

	var withdrawals leaves
	for _, text := range o.list("withdrawals") {
		withdrawals = append(withdrawals, parseObject(text, o.err).encoding(withdrawal))
	}
	if unreadable != nil || withdrawals.root() != o.hash("withdrawalsRoot") {
		return 0
	}
	return size + withdrawals.size()
}

// leaves is the encoded values under a root.
type leaves [][]byte

func (l leaves) Len() int                           { return len(l) }
func (l leaves) EncodeIndex(i int, w *bytes.Buffer) { w.Write(l[i]) }
func (l leaves) root() evm.Hash                     { return types.DeriveSha(l, trie.NewStackTrie(nil)) }

// size is that of the values as a list in a block's body, where a typed one is wrapped as a string.
func (l leaves) size() uint64 {
	var total uint64
	for _, leaf := range l {
		if isTyped := leaf[0] < 0x80; isTyped {
			total += rlp.BytesSize(leaf)
		} else {
			total += uint64(len(leaf))
		}
	}
	return rlp.ListSize(total)
}
