package proof

import (
	"bytes"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/core/vm"
	"github.com/ethereum/go-ethereum/core/vm/program"
	"github.com/ethereum/go-ethereum/crypto"

	"github.com/mynah-indexer/mynah/indexer/evm"
)

var (
	contract = common.HexToAddress("0xc0de0000000000000000000000000000c0dec0de")
	nobody   = common.HexToAddress("0x1234000000000000000000000000000012341234")
)

// stateWith returns a state in which a contract has some code, and storage of which nothing is known.
func stateWith(chainID uint64, code []byte) *State {
	b := newBlock(evm.Block{Number: 150_000_000, Time: 1_750_000_000}, chainID)
	b.headerEnd = ethereumHeaderEnd[:1]

	fields := types.NewEmptyStateAccount()
	fields.Root = evm.Hash{1}
	fields.CodeHash = crypto.Keccak256(code)

	state := NewState(b)
	state.Add(&Account{address: contract, fields: fields, storage: map[evm.Hash]evm.Hash{}}, code)
	return state
}

// runToEnd takes every account that a call asks for to be absent.
func runToEnd(state *State) Run {
	for {
		lacking := Keys{}
		run := state.Run(evm.Call{To: contract}, lacking)
		if !run.Lacked {
			return run
		}
		for address := range lacking {
			state.Add(&Account{address: address}, nil)
		}
	}
}

func returning(ops ...vm.OpCode) *program.Program {
	return program.New().Op(ops...).Push(0).Op(vm.MSTORE).Return(0, 32)
}

func calling(address any) *program.Program {
	return program.New().StaticCall(nil, address, 0, 0, 0, 0).Op(vm.STOP)
}

func TestWhatAChainDoesItsOwnWayIsDoubted(t *testing.T) {
	t.Parallel()
	const mainnet, base, arbitrum, other = 1, 8453, 42161, 999_999
	// Old compilers keep a little gas back for themselves.
	oldCall := program.New().Push(0).Push(0).Push(0).Push(0).Push(4).Push(710).Op(vm.GAS, vm.SUB, vm.STATICCALL, vm.STOP)

	cases := []struct {
		name     string
		chainID  uint64
		code     *program.Program
		doubt    string
		reverted bool
	}{
		{name: "the time", chainID: arbitrum, code: returning(vm.TIMESTAMP)},
		{name: "the number", chainID: base, code: returning(vm.NUMBER)},
		{name: "Arbitrum's number", chainID: arbitrum, code: returning(vm.NUMBER), doubt: "parent chain"},
		{name: "the base fee", chainID: mainnet, code: returning(vm.BASEFEE), doubt: "BASEFEE"},
		{name: "a block's hash", chainID: mainnet, code: returning(vm.NUMBER, vm.BLOCKHASH), doubt: "BLOCKHASH"},
		{name: "the gas", chainID: mainnet, code: returning(vm.GAS), doubt: "how much gas"},
		{name: "gas that is passed on", chainID: base, code: oldCall},
		{name: "an endless loop", chainID: mainnet, code: program.New().Op(vm.JUMPDEST).Push(1<<20).Push(0).Op(vm.KECCAK256, vm.POP).Jump(0), doubt: "out of gas"},
		{name: "endless memory", chainID: mainnet, code: program.New().Return(0, 1<<40), doubt: "out of gas"},
		{name: "a revert", chainID: base, code: program.New().Push(0).Push(0).Op(vm.REVERT), reverted: true},
		{name: "an assertion", chainID: base, code: program.New().Op(vm.INVALID), reverted: true},
		{name: "a bad jump", chainID: base, code: program.New().Jump(0), reverted: true},
		{name: "an instruction of its fork", chainID: mainnet, code: returning(vm.PUSH0)},
		{name: "one of a fork that the header does not show", chainID: base, code: returning(vm.PUSH0), doubt: "PUSH0"},
		{name: "Stylus code", chainID: arbitrum, code: program.New().Op(0xef), doubt: "instruction"},
		{name: "a common precompile", chainID: base, code: calling(2)},
		{name: "a later one on Ethereum", chainID: mainnet, code: calling(6)},
		{name: "a later one elsewhere", chainID: base, code: calling(6), doubt: "precompiled"},
		{name: "ArbSys", chainID: arbitrum, code: calling(0x64), doubt: "precompiled"},
		{name: "an empty account", chainID: base, code: calling(nobody)},
		{name: "an empty account on an unlisted chain", chainID: other, code: calling(nobody), doubt: "precompiled"},
	}

	for _, c := range cases {
		run := runToEnd(stateWith(c.chainID, c.code.Bytes()))
		isAsWanted := strings.Contains(run.Doubt, c.doubt) && (run.Doubt == "") == (c.doubt == "")
		if !isAsWanted || c.doubt == "" && run.Result.Reverted != c.reverted {
			t.Errorf("%s: %+v", c.name, run)
		}
		if c.reverted && run.GasUsed > 100 {
			t.Errorf("%s counts as %d gas of work", c.name, run.GasUsed)
		}
	}
}

func TestARunLeavesTheSharedStateAsItWas(t *testing.T) {
	t.Parallel()
	increment := program.New().Push(0).Op(vm.SLOAD).Push(1).Op(vm.ADD, vm.DUP1).Push(0).Op(vm.SSTORE)
	state := stateWith(1, increment.Append(returning().Bytes()).Bytes())
	state.Add(&Account{address: contract, storage: map[evm.Hash]evm.Hash{{}: {31: 41}}}, nil)

	for range 2 {
		if run := runToEnd(state); !bytes.Equal(run.Result.Data, common.LeftPadBytes([]byte{42}, 32)) {
			t.Errorf("%+v", run)
		}
	}
}

func TestARunAsksForABoundedNumberOfSlots(t *testing.T) {
	t.Parallel()
	readsEverySlot := program.New().Push(0).Op(vm.JUMPDEST, vm.DUP1, vm.SLOAD, vm.POP).Push(1).Op(vm.ADD).Jump(2)

	lacking := Keys{}
	run := stateWith(1, readsEverySlot.Bytes()).Run(evm.Call{To: contract}, lacking)
	if !run.Lacked || len(lacking[contract]) != maxGuesses {
		t.Errorf("%+v lacks %d slots", run, len(lacking[contract]))
	}
}
