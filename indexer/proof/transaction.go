package proof

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/ethereum/go-ethereum/rlp"
	"github.com/holiman/uint256"

	"github.com/mynah-indexer/mynah/indexer/evm"
)

// txType is how one type of transaction is encoded.
type txType struct {
	fields []field
	// signed says that a signature follows the fields.
	signed bool
	// from and to are the addresses that the type implies.
	from, to *evm.Address
}

const opDeposit = 0x7e

var (
	chainID, nonce, gas, gasPrice = number("chainId"), number("nonce"), number("gas"), number("gasPrice")
	maxFee, maxPriority           = number("maxFeePerGas"), number("maxPriorityFeePerGas")
	from, to, value, input        = address("from"), recipient("to"), number("value"), data("input")
	requestID                     = hash("requestId")

	parity = field{"yParity", func(o object, _ string, w rlp.EncoderBuffer) { w.WriteUint64(o.parity()) }}

	accessList     = objects("accessList", address("address"), hashes("storageKeys"))
	authorizations = objects("authorizationList", chainID, address("address"), nonce, parity, number("r"), number("s"))
	dynamicFee     = []field{chainID, nonce, maxPriority, maxFee, gas, to, value, input, accessList}

	arbOS, arbRetryable = new(common.HexToAddress("0xa4b05")), new(common.HexToAddress("0x6e"))

	txTypes = map[uint64]txType{
		0: {fields: []field{nonce, gasPrice, gas, to, value, input}, signed: true},
		1: {fields: []field{chainID, nonce, gasPrice, gas, to, value, input, accessList}, signed: true},
		2: {fields: dynamicFee, signed: true},
		3: {fields: append(slices.Clip(dynamicFee), number("maxFeePerBlobGas"), hashes("blobVersionedHashes")), signed: true},
		4: {fields: append(slices.Clip(dynamicFee), authorizations), signed: true},

		opDeposit: {fields: []field{hash("sourceHash"), from, to, orZero("mint"), value, gas, flag("isSystemTx"), input}},

		// Arbitrum Nitro's deposit, unsigned, contract, retry, submit-retryable and internal transactions.
		0x64: {fields: []field{chainID, requestID, from, to, value}},
		0x65: {fields: []field{chainID, from, nonce, maxFee, gas, to, value, input}},
		0x66: {fields: []field{chainID, requestID, from, maxFee, gas, to, value, input}},
		0x68: {fields: []field{chainID, nonce, from, maxFee, gas, to, value, input, hash("ticketId"), address("refundTo"), number("maxRefund"), number("submissionFeeRefund")}},
		0x69: {to: arbRetryable, fields: []field{
			chainID, requestID, from, number("l1BaseFee"), number("depositValue"), maxFee, gas, recipient("retryTo"), orZero("retryValue"),
			address("beneficiary"), number("maxSubmissionFee"), address("refundTo"), data("retryData"),
		}},
		0x6a: {from: arbOS, to: arbOS, fields: []field{chainID, input}},
	}
)

func (t txType) covers(key string) bool {
	return slices.ContainsFunc(t.fields, func(f field) bool { return f.key == key })
}

// parity reads which of two keys a signature means, in any of the ways that nodes write it.
func (o object) parity() uint64 {
	if o.has("yParity") {
		return o.uint("yParity")
	}
	v := o.uint("v")
	if v >= 27 {
		return (v + 1) % 2
	}
	return v
}

// provenTx is what a receipt's proof needs of its transaction.
type provenTx struct {
	hash evm.Hash
	kind uint64
}

// transaction returns a transaction's encoding, after checking what the indexer has read against it.
func (b *Block) transaction(o object, read *evm.Transaction, wanted bool) ([]byte, error) {
	kind := uint64(0)
	if o.has("type") {
		kind = o.uint("type")
	}
	t, known := txTypes[kind]
	if !known {
		return nil, fmt.Errorf("block %d %w: transaction %s has type %#x, whose rules mynah lacks", b.Number, ErrUnknownRules, read.Hash, kind)
	}
	encoding := encoded(kind, func(w rlp.EncoderBuffer) {
		list := w.List()
		if o.encode(w, t.fields); kind == 0 {
			o.encode(w, []field{number("v"), number("r"), number("s")})
		} else if t.signed {
			o.encode(w, []field{parity, number("r"), number("s")})
		}
		w.ListEnd(list)
	})
	if *o.err == nil && crypto.Keccak256Hash(encoding) != read.Hash {
		o.fail("it does not give that hash")
	}
	if *o.err == nil {
		b.compare(o, t, kind, read, wanted)
	}
	if *o.err != nil {
		return nil, Wrong(b.Number, "transaction %s: %v", read.Hash, *o.err)
	}
	b.proven = append(b.proven, provenTx{read.Hash, kind})
	return encoding, nil
}

// compare holds a transaction's columns against its encoding. The recipient and
// the input decide whether it gives a row at all, so they are always compared.
func (b *Block) compare(o object, t txType, kind uint64, read *evm.Transaction, wanted bool) {
	recipient := t.to
	if address := o.recipient("to"); t.covers("to") && address != nil {
		recipient = (*evm.Address)(address)
	}
	if !same(read.To, recipient) || t.covers("input") && (read.Input == nil || !bytes.Equal(read.Input, o.bytes("input", anySize))) {
		o.fail("its recipient or input is not what was signed")
	} else if !t.covers("input") && kind == 0x64 && len(read.Input) > 0 {
		o.fail("a deposit has no input")
	}
	if !t.covers("input") && (wanted || kind != 0x64) {
		if b.record("transactions.input"); wanted {
			b.record(anyCall)
		}
	}
	if !wanted {
		return
	}
	if !same(read.From, t.sender(o, kind)) {
		o.fail("its sender is not the one who signed it")
	}
	if !same(read.Type, &kind) {
		b.record("transactions.type")
	}
	var readGas *evm.Word
	if read.Gas != nil {
		readGas = new(uint256.NewInt(*read.Gas).Bytes32())
	}
	for _, c := range []struct {
		key, column   string
		read, implied *evm.Word
	}{
		{"nonce", "nonce", read.Nonce, new(evm.Word)}, {"value", "value", read.Value, new(evm.Word)}, {"gas", "gas", readGas, new(evm.Word)},
		{"gasPrice", "gas_price", read.GasPrice, b.effectivePrice(o, t)},
		{"maxFeePerGas", "max_fee_per_gas", read.MaxFee, nil}, {"maxPriorityFeePerGas", "max_priority_fee_per_gas", read.MaxPriority, nil},
	} {
		if t.covers(c.key) && !same(c.read, o.word(c.key)) {
			o.fail("its %s can be read in two ways", c.key)
		} else if !t.covers(c.key) && (!same(c.read, c.implied) || kind == opDeposit && c.key == "nonce") {
			b.record("transactions." + c.column)
		}
	}
}

// effectivePrice is the gasPrice that nodes give for a type that has none.
func (b *Block) effectivePrice(o object, t txType) *evm.Word {
	if !t.covers(maxPriority.key) || b.BaseFee == nil {
		return new(evm.Word)
	}
	price, limit := new(uint256.Int).SetBytes32(b.BaseFee[:]), new(uint256.Int).SetBytes(o.number(maxFee.key))
	if price.Add(price, new(uint256.Int).SetBytes(o.number(maxPriority.key))).Gt(limit) {
		price = limit
	}
	return new(price.Bytes32())
}

func (t txType) sender(o object, kind uint64) *evm.Address {
	if t.covers("from") {
		return (*evm.Address)(o.bytes("from", 20))
	} else if !t.signed {
		return t.from
	}
	recovery := o.parity()
	signed := encoded(kind, func(w rlp.EncoderBuffer) {
		list := w.List()
		if o.encode(w, t.fields); kind == 0 {
			v := o.uint("v")
			if recovery = (v + 1) % 2; v >= 35 { // EIP-155
				w.WriteUint64((v - 35) / 2)
				w.WriteUint64(0)
				w.WriteUint64(0)
			}
		}
		w.ListEnd(list)
	})
	key, err := crypto.Ecrecover(crypto.Keccak256(signed), slices.Concat(o.word("r")[:], o.word("s")[:], []byte{byte(recovery)}))
	if err != nil {
		o.fail("its signature names no sender")
		return nil
	}
	return (*evm.Address)(crypto.Keccak256(key[1:])[12:])
}
