package proof

import (
	"errors"
	"fmt"
	"math/big"

	"github.com/ethereum/go-ethereum/core/state"
	"github.com/ethereum/go-ethereum/core/tracing"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/core/vm"
	"github.com/ethereum/go-ethereum/params"
	"github.com/ethereum/go-ethereum/params/forks"
	"github.com/holiman/uint256"

	"github.com/mynah-indexer/mynah/indexer/evm"
)

const (
	// CallGas bounds the time and memory of one run. It is less than nodes give a call, which
	// changes no result: a run that looks at its gas, or uses it up, proves nothing.
	CallGas = 20_000_000
	// maxGuesses is how many unknown slots a run takes to be zero, to learn what else it may need.
	maxGuesses = 64
)

// Run is what came of running a call. If it lacked no state and raised no doubt, Result is proven.
type Run struct {
	Result evm.CallResult
	// Lacked says that it must be run again once the state has more.
	Lacked bool
	// Doubt says why it cannot be proven, if it cannot.
	Doubt string
	// GasUsed measures its work. It leaves out the gas that a failure burns.
	GasUsed uint64
}

// OverrulesProviders reports whether a run's result is sure to be the chain's. If it is not,
// the run proves a result only by agreeing with it.
func (b *Block) OverrulesProviders() bool { return b.chain.ethereumEVM }

// Run makes a call as eth_call does: from the zero address, with no value, at the end of the block.
// It adds to lacking what it found missing in the state, and changes nothing else.
func (s *State) Run(call evm.Call, lacking Keys) Run {
	b := s.Block
	r := &runner{state: s, lacking: lacking}
	db, err := state.NewWithReader(b.stateRoot, noDatabase{}, r)
	if err != nil {
		return Run{Doubt: err.Error()}
	}

	config, context := b.evmSettings()
	rules := config.Rules(context.BlockNumber, context.Random != nil, context.Time)
	r.precompiles = vm.ActivePrecompiledContracts(rules)

	hooks := &tracing.Hooks{OnEnter: r.onEnter, OnExit: r.onExit, OnOpcode: r.onOpcode, OnFault: r.onFault}
	r.machine = vm.NewEVM(context, db, config, vm.Config{Tracer: hooks})
	defer r.machine.Release()
	r.machine.SetTxContext(vm.TxContext{GasPrice: new(uint256.Int)})

	var sender evm.Address
	db.Prepare(rules, sender, context.Coinbase, &call.To, vm.ActivePrecompiles(rules), nil)
	output, left, err := r.machine.Call(sender, call.To, []byte(call.Data), vm.NewGasBudget(CallGas, 0), new(uint256.Int))

	used := CallGas - left.ExecutionGas
	r.run.GasUsed = used - min(used, r.burnt)
	r.run.Result = evm.CallResult{Data: output}
	if err != nil {
		r.run.Result = evm.CallResult{Reverted: true}
	}
	return r.run
}

// evmSettings returns the rules and the surroundings of a call. What a contract could not read
// without raising a doubt is left at zero.
func (b *Block) evmSettings() (*params.ChainConfig, vm.BlockContext) {
	context := vm.BlockContext{
		CanTransfer: canTransfer,
		Transfer:    transfer,
		GetHash:     func(uint64) evm.Hash { return evm.Hash{} },
		BlockNumber: new(big.Int).SetUint64(b.Number),
		Time:        b.Time,
		Difficulty:  new(big.Int),
		BaseFee:     new(big.Int),
		BlobBaseFee: new(big.Int),
		// go-ethereum applies the forks after the Merge only if this is set. The Merge itself
		// changed one instruction, and that one raises a doubt.
		Random: new(evm.Hash),
	}

	config := b.chain.schedule
	if config == nil {
		config = configThrough(b.chain.fork(b), b.chainID)
	}
	if !config.IsShanghai(context.BlockNumber, b.Time) {
		context.Random = nil
	}
	return config, context
}

// configThrough returns a chain that has had all of Ethereum's forks up to one from its start.
func configThrough(fork forks.Fork, chainID uint64) *params.ChainConfig {
	genesis := new(big.Int)
	config := &params.ChainConfig{
		ChainID:             new(big.Int).SetUint64(chainID),
		HomesteadBlock:      genesis,
		EIP150Block:         genesis,
		EIP155Block:         genesis,
		EIP158Block:         genesis,
		ByzantiumBlock:      genesis,
		ConstantinopleBlock: genesis,
		PetersburgBlock:     genesis,
	}

	if fork >= forks.London {
		config.IstanbulBlock = genesis
		config.BerlinBlock = genesis
		config.LondonBlock = genesis
	}
	if fork >= forks.Shanghai {
		config.ShanghaiTime = new(uint64)
	}
	if fork >= forks.Cancun {
		config.CancunTime = new(uint64)
	}
	if fork >= forks.Prague {
		config.PragueTime = new(uint64)
	}
	return config
}

// canTransfer and transfer read no account for a value of zero, so the sender's needs no proof.
func canTransfer(db vm.StateDB, from evm.Address, amount *uint256.Int) bool {
	return amount.IsZero() || !db.GetBalance(from).Lt(amount)
}

func transfer(db vm.StateDB, from, to evm.Address, amount *uint256.Int, _ *params.Rules) {
	if !amount.IsZero() {
		db.SubBalance(from, amount, tracing.BalanceChangeTransfer)
		db.AddBalance(to, amount, tracing.BalanceChangeTransfer)
	}
}

// noDatabase stands behind a StateDB that only ever reads, and does that through its reader.
type noDatabase struct{ state.Database }

func (noDatabase) Type() state.DatabaseType { return state.TypeMPT }

// runner serves one run its state, and watches for whatever could make its result differ from the chain's.
type runner struct {
	state       *State
	lacking     Keys
	machine     *vm.EVM
	precompiles vm.PrecompiledContracts

	run Run
	// guesses counts the slots that were taken to be zero.
	guesses int
	// burnt is the gas that failed frames had left.
	burnt uint64
	// holdsGas says that the amount of gas that is left lies on top of the stack.
	holdsGas bool
	lastOp   vm.OpCode
}

// doubt ends the run. What happens after a guess may not happen in truth, and so raises no doubt.
func (r *runner) doubt(format string, args ...any) {
	if !r.run.Lacked && r.run.Doubt == "" {
		r.run.Doubt = fmt.Sprintf(format, args...)
	}
	r.machine.Cancel()
}

// Account, Storage, Has, Code and CodeSize make the runner a state.Reader.
func (r *runner) Account(address evm.Address) (*types.StateAccount, error) {
	account := r.state.accounts[address]
	if account == nil {
		// An address that follows from a guess is seldom one that is needed.
		if !r.run.Lacked && r.run.Doubt == "" {
			r.lacking.Add(address)
			r.run.Lacked = true
		}
		r.machine.Cancel()
		return nil, nil
	}

	if account.fields == nil {
		return nil, nil
	}
	return account.fields.Copy(), nil
}

func (r *runner) Storage(address evm.Address, slot evm.Hash) (evm.Hash, error) {
	value, known := r.state.slot(address, slot)
	if known || r.machine.Cancelled() {
		return value, nil
	}

	r.lacking.Add(address, slot)
	r.run.Lacked = true
	r.guesses++
	if r.guesses == maxGuesses {
		r.machine.Cancel()
	}
	return evm.Hash{}, nil
}

func (r *runner) Code(address evm.Address, _ evm.Hash) []byte {
	if account := r.state.accounts[address]; account != nil {
		return account.code
	}
	return nil
}

func (r *runner) Has(address evm.Address, hash evm.Hash) bool { return r.CodeSize(address, hash) > 0 }

func (r *runner) CodeSize(address evm.Address, hash evm.Hash) int { return len(r.Code(address, hash)) }

// onEnter doubts a call to what may be a precompiled contract that the chain runs in its own way.
func (r *runner) onEnter(_ int, op byte, _, to evm.Address, _ []byte, _ uint64, _ *big.Int) {
	if vm.OpCode(op) == vm.CREATE || vm.OpCode(op) == vm.CREATE2 {
		return
	}

	// Chains have limited or removed the later ones, but ecrecover, the hashes and the copy are the same on all.
	const lastCommonPrecompile = 4
	chain := r.state.Block.chain
	if r.precompiles[to] != nil {
		isCommon := to.Big().Cmp(big.NewInt(lastCommonPrecompile)) <= 0
		if !isCommon && chain.schedule == nil {
			r.doubt("it calls the precompiled contract %s", to)
		}
		return
	}

	// A chain's own precompiled contracts have no code, or one byte so that they seem to.
	// The listed chains keep them at addresses that are nearly all zeros.
	isReserved := to != evm.Address{} && [17]byte(to[1:18]) == [17]byte{}
	if (isReserved || chain == unlisted) && r.machine.StateDB.GetCodeSize(to) <= 1 {
		r.doubt("it calls %s, which may be a precompiled contract of the chain's own", to)
	}
}

// onExit doubts a failure that need not happen on the chain, whose nodes give more gas and may know more instructions.
func (r *runner) onExit(_ int, _ []byte, _ uint64, err error, _ bool) {
	r.holdsGas = false

	if errors.Is(err, vm.ErrOutOfGas) || errors.Is(err, vm.ErrCodeStoreOutOfGas) {
		r.doubt("it runs out of gas")
	}
	if errors.Is(err, vm.ErrMaxCodeSizeExceeded) || errors.Is(err, vm.ErrMaxInitCodeSizeExceeded) || errors.Is(err, vm.ErrInvalidCode) {
		r.doubt("it creates code that only some chains allow")
	}
	if invalid, ok := errors.AsType[*vm.ErrInvalidOpCode](err); ok && r.lastOp != vm.INVALID {
		r.doubt("it meets an instruction that the chain may have (%v)", invalid)
	}
}

func (r *runner) onFault(_ uint64, _ byte, gas, cost uint64, _ tracing.OpContext, _ int, err error) {
	if !errors.Is(err, vm.ErrExecutionReverted) {
		r.burnt += gas - min(gas, cost)
	}
}

// onOpcode doubts the instructions whose results differ between nodes or between chains.
func (r *runner) onOpcode(_ uint64, code byte, _, _ uint64, _ tracing.OpContext, _ []byte, _ int, _ error) {
	op := vm.OpCode(code)
	r.lastOp = op

	// Compilers read the gas only to pass it on in a call, at most with a little taken off.
	if r.holdsGas {
		switch op {
		case vm.SUB:
		case vm.CALL, vm.CALLCODE, vm.DELEGATECALL, vm.STATICCALL:
			r.holdsGas = false
		default:
			r.doubt("it reads how much gas it has left")
		}
	}

	switch op {
	case vm.GAS:
		r.holdsGas = true
	case vm.NUMBER:
		if r.state.Block.rollup().Arbitrum {
			r.doubt("it reads NUMBER, which is the parent chain's")
		}
	case vm.BLOCKHASH, vm.COINBASE, vm.PREVRANDAO, vm.GASLIMIT, vm.GASPRICE, vm.BASEFEE, vm.BLOBBASEFEE, vm.SLOTNUM, vm.SELFDESTRUCT:
		r.doubt("it uses %s, on which nodes or chains differ", op)
	}
}
