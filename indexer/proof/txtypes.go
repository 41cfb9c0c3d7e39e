package proof

import (
	"slices"

	"github.com/ethereum/go-ethereum/common"

	"github.com/mynah-indexer/mynah/indexer/evm"
)

// txType is how one type of transaction, and its receipt, are encoded.
type txType struct {
	fields []field
	// signed says that a signature follows the fields.
	signed bool
	// from and to are the addresses that the type implies, if it has no such fields.
	from, to *evm.Address

	// opaque says that a block's JSON leaves out what the transaction holds, so that its encoding must be fetched.
	opaque bool
	// noInput says that it never has input.
	noInput bool
	// ownNonce says that nodes give it a nonce which is not in its encoding.
	ownNonce bool
	// ownPrice says that its price of gas does not follow from the block's base fee.
	ownPrice bool
	// receiptEnd follows the logs in its receipt, if the receipt has the last of these.
	receiptEnd []field
	// untried says that the rules are from the chain's source, and have met no real block. A mismatch then accuses nobody.
	untried bool
}

// covers reports whether a member of the JSON is part of the encoding.
func (t *txType) covers(f field) bool { return hasField(t.fields, f.key) }

var (
	chainID     = number("chainId")
	nonce       = number("nonce")
	gas         = number("gas")
	gasPrice    = number("gasPrice")
	maxFee      = number("maxFeePerGas")
	maxPriority = number("maxPriorityFeePerGas")
	from        = address("from")
	to          = optionalAddress("to")
	value       = number("value")
	input       = data("input")
	blobHashes  = hashes("blobVersionedHashes")
	requestID   = hash("requestId")

	accessList     = objects("accessList", address("address"), hashes("storageKeys"))
	authorizations = objects("authorizationList", chainID, address("address"), nonce, yParity, number("r"), number("s"))
	dynamicFee     = []field{chainID, nonce, maxPriority, maxFee, gas, to, value, input, accessList}

	legacySignature = []field{number("v"), number("r"), number("s")}
	typedSignature  = []field{yParity, number("r"), number("s")}
)

const legacyType = 0

var ethereumTypes = map[uint64]*txType{
	legacyType: {signed: true, fields: []field{nonce, gasPrice, gas, to, value, input}},
	1:          {signed: true, fields: []field{chainID, nonce, gasPrice, gas, to, value, input, accessList}},
	2:          {signed: true, fields: dynamicFee},
	3:          {signed: true, fields: slices.Concat(dynamicFee, []field{number("maxFeePerBlobGas"), blobHashes})},
	4:          {signed: true, fields: slices.Concat(dynamicFee, []field{authorizations})},
}

var opTypes = map[uint64]*txType{
	// A deposit from the parent chain.
	0x7e: {
		fields:     []field{hash("sourceHash"), from, to, orZero("mint"), value, gas, flag("isSystemTx"), input},
		ownNonce:   true,
		receiptEnd: []field{number("depositNonce"), number("depositReceiptVersion")},
	},
}

var celoTypes = map[uint64]*txType{
	// CIP-64, whose fee is paid in a token. Its receipt has the base fee in that token.
	0x7b: {
		signed:     true,
		fields:     slices.Concat(dynamicFee, []field{optionalAddress("feeCurrency")}),
		ownPrice:   true,
		receiptEnd: []field{number("baseFee")},
		untried:    true,
	},
}

var polygonTypes = map[uint64]*txType{
	// The state syncs of a block, since Madhugiri.
	0x7f: {opaque: true, from: new(evm.Address), to: new(evm.Address), untried: true},
}

var (
	arbOS        = new(common.HexToAddress("0xa4b05"))
	arbRetryable = new(common.HexToAddress("0x6e"))
)

var arbitrumTypes = map[uint64]*txType{
	// A deposit.
	0x64: {noInput: true, fields: []field{chainID, requestID, from, to, value}},
	// An unsigned transaction. Nodes give its fee cap as gasPrice.
	0x65: {fields: []field{chainID, from, nonce, gasPrice, gas, to, value, input}},
	// A contract's transaction.
	0x66: {fields: []field{chainID, requestID, from, maxFee, gas, to, value, input}},
	// The retry of a ticket.
	0x68: {fields: []field{
		chainID, nonce, from, maxFee, gas, to, value, input,
		hash("ticketId"), address("refundTo"), number("maxRefund"), number("submissionFeeRefund"),
	}},
	// The submission of a ticket.
	0x69: {to: arbRetryable, fields: []field{
		chainID, requestID, from, number("l1BaseFee"), number("depositValue"), maxFee, gas,
		optionalAddress("retryTo"), orZero("retryValue"), address("beneficiary"),
		number("maxSubmissionFee"), address("refundTo"), data("retryData"),
	}},
	// ArbOS's own transaction.
	0x6a: {from: arbOS, to: arbOS, fields: []field{chainID, input}},
}
