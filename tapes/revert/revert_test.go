package revert_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/ethereum/go-ethereum/core/vm"

	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/tapes/revert"
)

func withMessage(message string) []byte {
	return fmt.Appendf(nil, `{"code":-32000,"message":%q}`, message)
}

func TestEachClientsWords(t *testing.T) {
	t.Parallel()
	for want, messages := range map[revert.Kind][]string{
		revert.Reverted: {
			"execution reverted: out of gas", "execution reverted: gas limit reached",
			"invalid opcode: INVALID", "stack underflow (0 <=> 2)", "stack limit reached 1024 (1023)", "invalid retsub",
			"invalid instruction", "precompile error", "StaticCallViolation", "BadInstruction",
			"Bad jump destination", "Out of stack", "Illegal state change", "Out of bounds", "Invalid opcode: 0xfe",
			"EVM error: NotActivated", "EVM error: OutOfOffset", "EVM error InvalidFEOpcode", "EVM error: CallTooDeep",
		},
		revert.OutOfGas: {"Out of gas", "out of gas: gas required exceeds: 50000000", "EVM error OutOfGas", "EVM error: OutOfGas(Basic)"},
		revert.GasRefused: {
			"gas limit reached in the pool", "intrinsic gas too high", "gas limit too high", "exceeds block gas limit",
			"Transaction gas limit exceeds block gas limit", "Block gas limit exceeded",
			"transaction gas limit too high (cap: 16777216, tx: 50000000)",
		},
		revert.None: {
			"missing trie node", "execution aborted (timeout = 5s)", "header not found", "rate limit exceeded", "intrinsic gas too low",
			"index out of bounds: the len is 0", "EVM error: database error", "insufficient funds for gas * price + value", "",
		},
	} {
		for _, message := range messages {
			if got := revert.Classify(withMessage(message)); got != want {
				t.Errorf("%q: %s, want %s", message, got, want)
			}
		}
	}
}

func TestGoEthereumsOwnErrors(t *testing.T) {
	t.Parallel()
	for want, failures := range map[revert.Kind][]error{
		revert.Reverted: {
			vm.ErrDepth, vm.ErrInsufficientBalance, vm.ErrContractAddressCollision, vm.ErrExecutionReverted, vm.ErrMaxCodeSizeExceeded,
			vm.ErrMaxInitCodeSizeExceeded, vm.ErrInvalidJump, vm.ErrWriteProtection, vm.ErrReturnDataOutOfBounds, vm.ErrInvalidCode,
			vm.ErrNonceUintOverflow, &vm.ErrStackUnderflow{}, &vm.ErrStackOverflow{}, &vm.ErrInvalidOpCode{},
		},
		revert.OutOfGas: {vm.ErrOutOfGas, vm.ErrCodeStoreOutOfGas, vm.ErrGasUintOverflow},
	} {
		for _, err := range failures {
			if got := revert.Classify(withMessage(err.Error())); got != want {
				t.Errorf("%q: %s, want %s", err, got, want)
			}
		}
	}
}

func TestTheReasonMayBeInTheData(t *testing.T) {
	t.Parallel()
	for data, want := range map[string]revert.Kind{
		"revert": revert.Reverted, "err: 0xdf2d9b42 (supplied gas 36000000)": revert.Reverted, "Illegal state change": revert.Reverted,
		"OutOfGas": revert.OutOfGas, "Block gas limit exceeded": revert.GasRefused, "Missing trie node": revert.None, "timeout": revert.None,
	} {
		text := fmt.Appendf(nil, `{"code":-32015,"message":"VM execution error.","data":%q}`, data)
		if got := revert.Classify(text); got != want {
			t.Errorf("%q: %s, want %s", data, got, want)
		}
	}
}

func TestRealProvidersErrors(t *testing.T) {
	t.Parallel()
	for _, e := range ProviderErrors(t) {
		var reply struct{ Error json.RawMessage }
		if json.Unmarshal([]byte(e.Body), &reply) != nil {
			continue
		}
		kind := revert.Classify(reply.Error)
		if (kind != revert.None) != (e.Class == "reverted") {
			t.Errorf("%s is of class %s, but was read as %s", e.ID, e.Class, kind)
		}
	}
}

func TestGasCap(t *testing.T) {
	t.Parallel()
	for message, want := range map[string]uint64{
		"transaction gas limit too high (cap: 16777216, tx: 50000000)": 16777216,
		"gas limit 50000000 exceeds the maximum of 15000000":           15000000,
		"gas limit reached": 0,
	} {
		if got := revert.GasCap(withMessage(message)); got != want {
			t.Errorf("%q: %d, want %d", message, got, want)
		}
	}
}
