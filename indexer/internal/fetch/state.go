package fetch

import (
	"context"
	"errors"
	"fmt"

	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/loop"
	"github.com/mynah-indexer/mynah/indexer/proof"
	"github.com/mynah-indexer/mynah/indexer/rpc"
)

// A block's calls are proven in rounds. Each round fetches the state that is known to be needed,
// and then runs the calls, which find out what else they need.
//
// A replay must ask for the same proofs as the recording did, whatever its windows are. So what is
// asked follows from the block's calls and the answers alone. A change to these constants, or to
// the order of the rounds, leaves the calls on older tapes unproven.
const (
	// slotsPerProof is the most slots in one eth_getProof.
	slotsPerProof = 100
	// hintRound is the round before which every call that is still unproven gets an access list.
	// Before the first, only one call of each function does, since the others mostly read the same.
	hintRound = 3
	maxRounds = 24

	// A block's runs may use spareGas, and gasPerCall for each call, in all their rounds.
	spareGas   = 10 * proof.CallGas
	gasPerCall = 1_000_000
	// maxStateSize bounds the memory of one block's state.
	maxStateSize = 16 << 20
)

const (
	// maxRunning is how many EVMs run at once.
	maxRunning = 2
	// maxCachedCode bounds the memory of the code that is kept for later blocks.
	maxCachedCode = 16 << 20
)

// executor runs calls on proven state, for all the windows of a run.
type executor struct {
	loop    *loop.Loop
	reader  *rpc.StateReader
	running int

	// latestCode has the code that contracts have now, which is nearly always the code that they ever had.
	// Asking for that keeps one copy on a tape, where a replay finds it whichever block it starts with.
	latestCode map[evm.Address]*cachedCode
	codeSize   int
}

type cachedCode struct {
	code    []byte
	arrived bool
}

func newExecutor(l *loop.Loop, client *rpc.Client) *executor {
	return &executor{loop: l, reader: client.StateReader(), latestCode: map[evm.Address]*cachedCode{}}
}

// blockCalls is the calls at one block, on their way to being proven.
type blockCalls struct {
	state *proof.State
	calls []evm.Call
	// runs has each call's last run. One that has not ended yet counts as lacking state.
	runs []proof.Run

	// grew is told of each growth of the state, and may refuse it.
	grew    func(bytes int) error
	gasLeft int64
}

// errTooMuchState is the rpc.ErrNoState of a block that has reached maxStateSize.
var errTooMuchState = fmt.Errorf("%w is fetched beyond %d MiB for one block", rpc.ErrNoState, maxStateSize>>20)

// prove runs the calls until each has a result or a doubt. If it fails, some still lack state.
func (x *executor) prove(b *blockCalls) error {
	b.gasLeft = spareGas + gasPerCall*int64(len(b.calls))
	b.runs = make([]proof.Run, len(b.calls))
	for i := range b.runs {
		b.runs[i].Lacked = true
	}

	for round := range maxRounds {
		lacking := x.runAll(b)
		if len(lacking) == 0 {
			return nil
		}

		if err := x.reader.AccessLists(b.state.Block, b.toHint(round), lacking); err != nil {
			return err
		}
		if err := x.load(b, lacking); err != nil {
			return err
		}
	}

	x.runAll(b)
	b.doubtRest(fmt.Sprintf("it still finds more state to read after %d rounds", maxRounds))
	return nil
}

// toHint returns the calls whose access lists are worth asking for in a round.
func (b *blockCalls) toHint(round int) []evm.Call {
	const selectorSize = 4

	var calls []evm.Call
	functions := map[evm.Call]bool{}
	for i, call := range b.calls {
		if !b.runs[i].Lacked {
			continue
		}

		// A call to a contract that the state has already has just named the slots that it needs.
		function := evm.Call{To: call.To, Data: call.Data[:min(len(call.Data), selectorSize)]}
		isFirstOfFunction := round == 0 && !functions[function] && !b.state.Has(call.To)
		if isFirstOfFunction || round == hintRound {
			calls = append(calls, call)
		}
		functions[function] = true
	}
	return calls
}

// doubtRest gives up on the calls that still lack state.
func (b *blockCalls) doubtRest(reason string) {
	for i := range b.runs {
		if b.runs[i].Lacked {
			b.runs[i] = proof.Run{Doubt: reason}
		}
	}
}

// runAll runs, off the loop, the calls that lacked state, and returns what they still lack.
func (x *executor) runAll(b *blockCalls) proof.Keys {
	x.loop.Until(func() bool { return x.running < maxRunning })
	x.running++
	defer func() { x.running-- }()

	lacking := proof.Keys{}
	x.loop.Offload(func(ctx context.Context) {
		for i, call := range b.calls {
			switch {
			case !b.runs[i].Lacked || ctx.Err() != nil:
			case b.gasLeft <= 0:
				b.runs[i] = proof.Run{Doubt: "the block's calls take too much gas to run them all"}
			default:
				b.runs[i] = b.state.Run(call, lacking)
				b.gasLeft -= int64(b.runs[i].GasUsed)
			}
		}
	})
	return lacking
}

// load adds accounts, with their code, and slots to a block's state.
func (x *executor) load(b *blockCalls, wanted proof.Keys) error {
	state := b.state
	keys := state.Lacking(wanted, slotsPerProof)
	fetched, err := x.reader.Accounts(state.Block, keys)
	if err != nil {
		return err
	}

	for i, account := range fetched.Values {
		if state.Size > maxStateSize {
			return errTooMuchState
		}

		var code []byte
		if _, hasCode := account.CodeHash(); hasCode && !state.Has(keys[i].Address) {
			code, err = x.code(state.Block, keys[i].Address, account)
			if err != nil {
				return err
			}
		}

		before := state.Size
		state.Add(account, code)
		if err := b.grew(state.Size - before); err != nil {
			return err
		}
	}
	return nil
}

// code returns the checked code of a proven account.
func (x *executor) code(block *proof.Block, address evm.Address, account *proof.Account) ([]byte, error) {
	latest, err := x.latest(address)
	if err != nil && !errors.Is(err, rpc.ErrNoState) {
		return nil, err
	}

	if block.CheckCode(account, latest) == nil {
		return latest, nil
	}
	return x.reader.Code(block, address, account)
}

// latest returns a contract's latest code. Of the tasks that want it at once, only the first asks.
func (x *executor) latest(address evm.Address) ([]byte, error) {
	if cached := x.latestCode[address]; cached != nil {
		x.loop.Until(func() bool { return cached.arrived })
		return cached.code, nil
	}

	if x.codeSize > maxCachedCode {
		clear(x.latestCode)
		x.codeSize = 0
	}
	cached := &cachedCode{}
	x.latestCode[address] = cached

	code, err := x.reader.LatestCode(address)
	cached.code = code
	cached.arrived = true
	x.codeSize += len(code)
	if err != nil {
		delete(x.latestCode, address)
	}
	return code, err
}
