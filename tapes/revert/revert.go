// Package revert tells what the JSON-RPC error of an eth_call means.
//
// If the contract itself failed, every honest node fails in the same way, and
// the failure is a fact about the chain. Any other error is the node's own
// trouble. Nodes agree on no error code for this, so their wording decides.
//
// The indexer and the tapes both use this rule, so it imports only the standard library.
package revert

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
)

// Kind is the meaning of an error.
type Kind int

const (
	// None means that the error says nothing about the contract or its gas.
	None Kind = iota
	// Reverted means that the contract reverted, or that the EVM halted for a reason other than gas.
	Reverted
	// OutOfGas means that the call used up its gas. That is the contract's doing
	// only if the node gave it all the gas that was asked for; some lower it in silence.
	OutOfGas
	// GasRefused means that the node will not run a call with this much gas.
	GasRefused
)

func (k Kind) String() string {
	return [...]string{"none", "reverted", "out of gas", "gas refused"}[k]
}

const (
	// revertCode is the specification's code for a revert.
	revertCode = 3
	// executionCode is Nethermind's and OpenEthereum's code for any failure inside
	// the EVM. They give the reason in the error's data.
	executionCode = -32015
)

func anyOf(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile(strings.Join(patterns, "|"))
}

// The patterns are matched against lower-case text.
var (
	outOfGas = anyOf(`out ?of ?gas`, `gas u?int64 ?overflow`)

	halted = anyOf(
		// go-ethereum and Erigon. Recent versions of Nethermind use most of these too.
		`invalid (opcode|jump|code|retsub|subroutine entry)`,
		`stack (underflow|limit)`,
		`max call depth exceeded`,
		`write protection`,
		`return data out of bounds`,
		`contract address collision`,
		`max (init)?code size exceeded`,
		`insufficient balance for transfer`,
		`nonce uint64 overflow`,
		// Nethermind: its descriptions, and the bare names that older versions give.
		`invalid instruction`,
		`precompile error`,
		`\b(badinstruction|stack(over|under)flow|invalid(jumpdestination|subroutine(entry|return)|code))\b`,
		`\b(accessviolation|staticcallviolation|precompilefailure|transactioncollision|notenoughbalance)\b`,
		// Besu.
		`bad (instruction|jump destination)`,
		`out of stack`,
		`illegal state change`,
		`code is (too large|invalid)`,
		`(^|: )out of bounds$`,
		// reth and anvil, which print the name of revm's reason.
		`evm error:? ?(opcodenotfound|invalid(fe|ef|jump)|notactivated|stack|outof|create|precompileerror)`,
		`evm error:? ?(nonceoverflow|overflowpayment|statechange|callnotallowed|calltoodeep)`,
	)

	gasRefused = anyOf(
		`gas limit reached`,
		`gas( limit)?( is)? too (high|large|big)`,
		`exceeds? (the )?(max(imum)? )?(block )?gas (limit|cap)`,
		`gas( limit)?\b.{0,40}\b(exceeds?|exceeded|above|(greater|higher|more) than)\b.{0,40}\b(cap|max|maximum|limit)\b`,
		`gas (limit|cap) exceeded`,
	)

	// nodeTrouble is what a node may put under executionCode when the fault is its own.
	nodeTrouble = anyOf(
		`time.?out|timed out|cancel`,
		`missing trie node|pruned|archive|state|not found|unknown block`,
		`limit|too many|unavailable|internal|try again`,
	)

	statedCap = regexp.MustCompile(`\b(?:cap|max|maximum|limit)(?: allowed| of| is)?:? \(?(\d{6,})`)
)

// failure is a JSON-RPC error, with its texts in lower case.
type failure struct {
	code    int
	message string
	data    string
}

func parse(text []byte) failure {
	var fields struct {
		Code    int
		Message string
		Data    json.RawMessage
	}
	_ = json.Unmarshal(text, &fields) // A field that cannot be read stays empty.

	// Revert data may be long, and the words that matter come first.
	const longest = 4096
	return failure{
		code:    fields.Code,
		message: strings.ToLower(fields.Message[:min(len(fields.Message), longest)]),
		data:    strings.ToLower(string(fields.Data[:min(len(fields.Data), longest)])),
	}
}

// Classify reads the "error" value of an answer to eth_call.
func Classify(rpcError []byte) Kind {
	f := parse(rpcError)
	inEVM := f.code == executionCode || strings.Contains(f.message, "vm execution error")

	words := f.message
	if inEVM {
		words += " " + f.data
	}

	switch {
	// A contract chooses its revert text, so nothing after the word "revert" may outrank it.
	case strings.Contains(words, "revert"):
		return Reverted
	case outOfGas.MatchString(words):
		return OutOfGas
	case f.code == revertCode, halted.MatchString(words):
		return Reverted
	case gasRefused.MatchString(words):
		return GasRefused
	case inEVM && !nodeTrouble.MatchString(words):
		return Reverted
	}
	return None
}

// GasCap returns the most gas that a refusal says the node allows, or zero if it does not say.
func GasCap(rpcError []byte) uint64 {
	// Where a message has two figures, one is the gas that was asked for, which is the higher.
	var lowest uint64
	for _, match := range statedCap.FindAllStringSubmatch(parse(rpcError).message, -1) {
		gas, err := strconv.ParseUint(match[1], 10, 64)
		if err == nil && (lowest == 0 || gas < lowest) {
			lowest = gas
		}
	}
	return lowest
}
