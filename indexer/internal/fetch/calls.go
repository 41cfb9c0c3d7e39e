package fetch

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/proof"
	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/indexer/source"
)

// callProver makes one window's contract calls, and holds the provider's answers against runs on proven state.
//
// The provider is asked even for a call that will be proven. Its answer is what a replay
// without proofs reads, and what stands if the call cannot be proven.
type callProver struct {
	fetcher  *Fetcher
	evidence *evidence
	window   *source.Window

	// states is by block. The window's sources share them.
	states map[uint64]*proof.State
	// bytes is the memory that those take. It is added to windowBytes, by which later windows are sized.
	bytes       int
	windowBytes *int
	// doubts says why a call's result is only recorded.
	doubts map[evm.Call]string
}

func (f *Fetcher) newCallProver(w *source.Window, e *evidence, windowBytes *int) *callProver {
	if f.executor == nil {
		f.executor = newExecutor(f.loop, f.Clients.State)
	}
	return &callProver{
		fetcher:     f,
		evidence:    e,
		window:      w,
		states:      map[uint64]*proof.State{},
		windowBytes: windowBytes,
		doubts:      map[evm.Call]string{},
	}
}

// answers is what a provider has said to some calls.
type answers struct {
	results map[evm.Call]evm.CallResult
	origins []rpc.Origin
	// miss is set if a tape lacks some of them.
	miss error
}

// Calls returns the results of calls, proven where they can be.
func (p *callProver) Calls(calls []evm.Call) ([]evm.CallResult, error) {
	said, err := p.ask(calls)
	if err != nil {
		return nil, err
	}
	runs, err := p.run(calls)
	if err != nil {
		return nil, err
	}

	var disputed *evm.Call
	var unproven []evm.Call
	for _, call := range calls {
		answer, answered := said.results[call]
		run := runs[call]
		agree := answered && answer.Reverted == run.Result.Reverted && bytes.Equal(answer.Data, run.Result.Data)

		switch {
		case run.Doubt != "":
			p.doubts[call] = run.Doubt
		case agree:
			continue
		case !p.evidence.block(call.Block).OverrulesProviders():
			p.doubts[call] = "Ethereum's EVM gives another result, and this chain's may differ from it"
		case answered && disputed == nil:
			disputed = &call
			continue
		default:
			p.keepUnanswered(call, run.Result, answered)
			continue
		}

		if !answered {
			return nil, said.miss
		}
		unproven = append(unproven, call)
	}

	if disputed != nil {
		said, err = p.overrule(*disputed, said, unproven)
		if err != nil {
			return nil, err
		}
	}

	results := make([]evm.CallResult, len(calls))
	for i, call := range calls {
		results[i] = runs[call].Result
		if p.doubts[call] != "" {
			results[i] = said.results[call]
		}
	}
	return results, nil
}

// ask gets the provider's answers. A tape lacks those that were overruled, so a miss is no failure yet.
func (p *callProver) ask(calls []evm.Call) (answers, error) {
	said := answers{results: make(map[evm.Call]evm.CallResult, len(calls))}
	budget := p.window.Budget()

	askFor := func(some []evm.Call) error {
		fetched, err := p.window.State.Calls(some, max(budget, 1))
		if err != nil {
			return err
		}

		for i, call := range some {
			said.results[call] = fetched.Values[i]
		}
		said.origins = append(said.origins, fetched.Origins...)
		budget -= fetched.Bytes
		return nil
	}

	err := askFor(calls)
	if !env.IsMiss(err) {
		return said, err
	}

	said.miss = err
	for i := range calls {
		if err := askFor(calls[i : i+1]); err != nil && !env.IsMiss(err) {
			return said, err
		}
		if budget < 0 {
			return said, rpc.ErrOverBudget
		}
	}
	return said, nil
}

// run proves the calls of each block, side by side.
func (p *callProver) run(calls []evm.Call) (map[evm.Call]proof.Run, error) {
	f := p.fetcher

	var blocks []*blockCalls
	byNumber := map[uint64]*blockCalls{}
	for _, call := range calls {
		b := byNumber[call.Block]
		if b == nil {
			b = &blockCalls{state: p.state(call.Block), grew: p.grow}
			byNumber[call.Block] = b
			blocks = append(blocks, b)
		}
		b.calls = append(b.calls, call)
	}

	runs := make(map[evm.Call]proof.Run, len(calls))
	err := f.loop.Each(len(blocks), f.options.Settings.Concurrency, func(n int) error {
		b := blocks[n]
		err := f.executor.prove(b)

		// A recording rejects a wrong proof, so one that a tape passes off as good is a forgery.
		isForged := f.options.Strict && errors.Is(err, proof.ErrWrong)
		if err != nil && (isForged || !errors.Is(err, rpc.ErrNoState)) {
			return err
		}
		if err != nil {
			b.doubtRest(err.Error())
		}

		for i, call := range b.calls {
			runs[call] = b.runs[i]
		}
		return nil
	})
	return runs, err
}

func (p *callProver) state(number uint64) *proof.State {
	if p.states[number] == nil {
		p.states[number] = proof.NewState(p.evidence.block(number))
	}
	return p.states[number]
}

// grow counts memory against the window's budget.
func (p *callProver) grow(bytes int) error {
	p.bytes += bytes
	*p.windowBytes += bytes
	if p.bytes > p.window.Budget() {
		return rpc.ErrOverBudget
	}
	return nil
}

// overrule rejects the provider's answers, one of which a run has shown to be wrong.
// The answers to the unproven calls go with them, so it asks for those again.
func (p *callProver) overrule(call evm.Call, said answers, unproven []evm.Call) (answers, error) {
	f := p.fetcher
	dispute := fmt.Sprintf("the answer to the call of %s with %#.36x is not what its code gives", call.To, call.Data)
	if f.options.Strict {
		return said, proof.Wrong(call.Block, "%s", dispute)
	}

	reason := fmt.Sprintf("in block %d, %s", call.Block, dispute)
	f.log.Warn("a provider's answer to a call disagrees with the proven state, which wins", "endpoint", rpc.Names(said.origins), "because", reason)
	p.window.State.Withdraw(said.origins, reason)
	p.evidence.overruled = true

	again, err := p.ask(unproven)
	if err == nil && len(again.results) < len(unproven) {
		err = again.miss
	}
	return again, err
}

// keepUnanswered notes, for an audit, the result of a call that is proven but has no answer on the tape.
func (p *callProver) keepUnanswered(call evm.Call, result evm.CallResult, answered bool) {
	if !answered && p.fetcher.options.Strict {
		p.evidence.unanswered = append(p.evidence.unanswered, ProvenCall{Call: call, Result: result})
	}
}

// Use notes that a call's result has become a row of a table.
func (p *callProver) Use(table string, call evm.Call) {
	use := source.CallStanding{Proven: 1}
	if doubt := p.doubts[call]; doubt != "" {
		use = source.CallStanding{Recorded: 1, FirstDoubt: fmt.Sprintf("in block %d, %s", call.Block, doubt)}
	}
	p.evidence.calls[table] = p.evidence.calls[table].Plus(use)
}
