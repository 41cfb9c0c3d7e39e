package proof

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/ethereum/go-ethereum/crypto"
	"github.com/ethereum/go-ethereum/rlp"
	"github.com/holiman/uint256"

	"github.com/mynah-indexer/mynah/indexer/evm"
)

// unhashedInTransaction is the members that nodes put in the JSON of transactions of any type.
var unhashedInTransaction = []string{
	"hash", "type", "blockHash", "blockNumber", "blockTimestamp", "transactionIndex",
	"chainId", "nonce", "from", "to", "value", "input", "data", "accessList",
	"gas", "gasPrice", "maxFeePerGas", "maxPriorityFeePerGas",
	"v", "r", "s", "yParity",
	"depositReceiptVersion", // OP Stack
}

// provenTx is what the proof of a receipt needs of its transaction.
type provenTx struct {
	hash  evm.Hash
	kind  uint64
	rules *txType
	// price, created and blobs are as in Receipt.
	price   *evm.Word
	created *evm.Address
	blobs   int
}

// claim is a transaction's JSON, with the rules of the type that it claims.
type claim struct {
	object
	kind  uint64
	rules *txType
}

// proveTransaction returns a transaction's encoding, after checking what the indexer has read against it.
// The encoding of an opaque transaction is nil.
func (b *Block) proveTransaction(o object, read *evm.Transaction, wanted bool) ([]byte, error) {
	c := claim{object: o}
	if o.has("type") {
		c.kind = o.uint("type")
	}
	c.rules = b.chain.types[c.kind]
	if c.rules == nil {
		return nil, Unprovable(b.Number, "transaction %s has type %#x, whose rules mynah lacks", read.Hash, c.kind)
	}

	var encoding []byte
	if !c.rules.opaque {
		encoding = c.signedEncoding()
		if crypto.Keccak256Hash(encoding) != read.Hash {
			c.fail("it does not give that hash")
		}
	}
	if *c.err != nil {
		return nil, b.mismatch(c.unknownPart(), "transaction %s: %v", read.Hash, *c.err)
	}

	b.compareCall(c, read, wanted)
	if wanted {
		b.compareSender(c, read)
		b.compareNumbers(c, read)
	}
	proven := b.describe(c, read)
	if *c.err != nil {
		return nil, b.mismatch("", "transaction %s: %v", read.Hash, *c.err)
	}

	b.proven = append(b.proven, proven)
	return encoding, nil
}

func (c claim) signedEncoding() []byte {
	return encodeList(c.kind, func(w rlp.EncoderBuffer) {
		c.encode(w, c.rules.fields)
		switch {
		case c.kind == legacyType:
			c.encode(w, legacySignature)
		case c.rules.signed:
			c.encode(w, typedSignature)
		}
	})
}

// unknownPart describes what may keep an honest transaction from giving its hash, if anything may.
func (c claim) unknownPart() string {
	if c.rules.untried {
		return fmt.Sprintf("type %#x", c.kind)
	}
	return c.novelty(c.rules.fields, unhashedInTransaction)
}

// untriedType describes a transaction in the block whose rules have met no real block, if there is one.
func (b *Block) untriedType() string {
	for _, tx := range b.proven {
		if tx.rules.untried {
			return fmt.Sprintf("a transaction of type %#x", tx.kind)
		}
	}
	return ""
}

// compareCall checks the recipient and the input. They decide whether a transaction
// gives a row at all, so they are checked whether or not it is wanted.
func (b *Block) compareCall(c claim, read *evm.Transaction, wanted bool) {
	doubt := func(column string) {
		b.record(column)
		if wanted {
			b.record(anyCall)
		}
	}

	recipient := c.rules.to
	if c.rules.covers(to) {
		recipient = c.optionalAddress(to.key)
	}
	switch {
	case same(read.To, recipient):
	case c.rules.opaque:
		doubt("transactions.to")
	default:
		c.fail("its recipient is not the one that was signed")
	}

	switch {
	case c.rules.covers(input):
		if read.Input == nil || !bytes.Equal(read.Input, c.bytes(input.key, anySize)) {
			c.fail("its input is not what was signed")
		}
	case c.rules.noInput && len(read.Input) > 0:
		c.fail("a deposit has no input")
	case (c.rules.noInput || c.rules.opaque) && read.Input != nil && len(read.Input) == 0:
	default:
		doubt("transactions.input")
	}
}

func (b *Block) compareSender(c claim, read *evm.Transaction) {
	switch {
	case same(read.From, c.sender()):
	case c.rules.opaque:
		b.record("transactions.from", anyCall)
	default:
		c.fail("its sender is not the one who signed it")
	}
}

// compareNumbers checks the numbers that the encoding has. Any other is proven only if it is the one that nodes usually make up.
func (b *Block) compareNumbers(c claim, read *evm.Transaction) {
	if !same(read.Type, &c.kind) {
		b.record("transactions.type")
	}
	if c.rules.ownNonce {
		b.record("transactions.nonce")
	}
	if c.rules.ownPrice {
		b.record("transactions.gas_price")
	}

	var readGas *evm.Word
	if read.Gas != nil {
		readGas = new(uint256.NewInt(*read.Gas).Bytes32())
	}

	zero := new(evm.Word)
	columns := []struct {
		name          string
		field         field
		read, implied *evm.Word
	}{
		{name: "nonce", field: nonce, read: read.Nonce, implied: zero},
		{name: "value", field: value, read: read.Value, implied: zero},
		{name: "gas", field: gas, read: readGas, implied: zero},
		{name: "gas_price", field: gasPrice, read: read.GasPrice, implied: b.price(c)},
		{name: "max_fee_per_gas", field: maxFee, read: read.MaxFee},
		{name: "max_priority_fee_per_gas", field: maxPriority, read: read.MaxPriority},
	}
	for _, column := range columns {
		covered := c.rules.covers(column.field)
		if covered && !same(column.read, c.word(column.field.key)) {
			c.fail("its %s can be read in two ways", column.field.key)
		}
		if !covered && !same(column.read, column.implied) {
			b.record("transactions." + column.name)
		}
	}
}

// describe works out what a transaction fixes of its receipt.
func (b *Block) describe(c claim, read *evm.Transaction) provenTx {
	tx := provenTx{hash: read.Hash, kind: c.kind, rules: c.rules}
	if !b.rollup().Arbitrum && !c.rules.ownPrice {
		tx.price = b.price(c)
	}
	if c.rules.covers(blobHashes) {
		tx.blobs = len(c.list(blobHashes.key))
	}

	if read.To == nil && c.rules.signed {
		// A sender that cannot be recovered leaves the address unproven, and no more.
		c.err = new(error)
		if sender := c.sender(); sender != nil {
			tx.created = new(crypto.CreateAddress(*sender, c.uint(nonce.key)))
		}
	}
	return tx
}

// price is what a transaction pays for a unit of gas, by Ethereum's formula.
func (b *Block) price(c claim) *evm.Word {
	if c.rules.covers(gasPrice) {
		return c.word(gasPrice.key)
	}
	if !c.rules.covers(maxPriority) || b.BaseFee == nil {
		return new(evm.Word)
	}

	var price, tip, limit uint256.Int
	price.SetBytes32(b.BaseFee[:])
	tip.SetBytes(c.number(maxPriority.key))
	limit.SetBytes(c.number(maxFee.key))

	price.Add(&price, &tip)
	if price.Gt(&limit) {
		price = limit
	}
	return new(price.Bytes32())
}

func (c claim) sender() *evm.Address {
	if c.rules.covers(from) {
		return c.address(from.key)
	}
	if !c.rules.signed {
		return c.rules.from
	}

	// A legacy signature's v holds the parity and, from 35 on, the chain's id (EIP-155).
	var v, parity uint64
	if c.kind == legacyType {
		v = c.uint("v")
		parity = (v + 1) % 2
	} else {
		parity = c.yParity()
	}

	message := encodeList(c.kind, func(w rlp.EncoderBuffer) {
		c.encode(w, c.rules.fields)
		if v >= 35 {
			w.WriteUint64((v - 35) / 2)
			w.WriteUint64(0)
			w.WriteUint64(0)
		}
	})

	signature := slices.Concat(c.word("r")[:], c.word("s")[:], []byte{byte(parity)})
	key, err := crypto.Ecrecover(crypto.Keccak256(message), signature)
	if err != nil {
		c.fail("its signature names no sender")
		return nil
	}
	return (*evm.Address)(crypto.Keccak256(key[1:])[12:])
}
