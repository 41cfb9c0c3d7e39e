package fetch

import (
	"context"
	"fmt"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/proof"
	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/indexer/source"
)

// evidence is a window's proven blocks: all headers, and the receipts of the blocks that may have rows.
type evidence struct {
	blocks   []*proof.Block
	outcomes map[uint64]proof.Outcome
	// overruled says that an endpoint's logs, or its answers to calls, were replaced by proven ones.
	overruled bool
	// The rest are as in Findings.
	recorded   map[string]uint64
	stateSync  []string
	calls      map[string]source.CallStanding
	unanswered []ProvenCall
}

func (e *evidence) block(number uint64) *proof.Block {
	return e.blocks[number-e.blocks[0].Number]
}

func (e *evidence) plainBlocks() []evm.Block {
	blocks := make([]evm.Block, len(e.blocks))
	for i, b := range e.blocks {
		blocks[i] = b.Block
	}
	return blocks
}

// record notes a column with a value that nothing proves.
func (e *evidence) record(column string, block uint64) {
	if _, known := e.recorded[column]; !known {
		e.recorded[column] = block
	}
}

// prover fetches one window's evidence, and holds the endpoint's logs against it.
type prover struct {
	fetcher   *Fetcher
	selection *source.Selection
	// forRows says that the window is not part of a search for children.
	forRows  bool
	evidence *evidence
	bytes    int
}

// provenLogs returns logs that the evidence agrees with, and that evidence.
func (f *Fetcher) provenLogs(selection *source.Selection, filters []rpc.Filter, from, to uint64, forRows bool) (rpc.Logs, *evidence, error) {
	e := &evidence{outcomes: map[uint64]proof.Outcome{}, recorded: map[string]uint64{}, calls: map[string]source.CallStanding{}}
	p := prover{fetcher: f, selection: selection, forRows: forRows, evidence: e}
	if err := p.gather(from, to); err != nil {
		return rpc.Logs{}, nil, err
	}

	// The logs are asked for after the receipts, so that a replay prefers them. Polygon has some that only they hold.
	logs, err := f.Clients.Chain.Logs(filters)
	if err != nil {
		return rpc.Logs{}, nil, err
	}
	if err := p.judge(&logs); err != nil {
		return rpc.Logs{}, nil, err
	}

	logs.Bytes += p.bytes / 4 // Most of the evidence is dropped once it is checked.
	return logs, e, nil
}

// readsBodies reports whether rows come from every block. Even a header's columns take its body to prove.
func (p *prover) readsBodies() bool {
	return p.forRows && p.fetcher.sources.EveryBlock() != source.Nothing
}

func (p *prover) fetchBodies(numbers []uint64) (rpc.Fetched[*proof.Block], error) {
	want := rpc.Bodies{
		HasRow: func(block uint64, tx *evm.Transaction) bool { return p.forRows && p.fetcher.sources.HasRow(block, tx) },
		Keep:   p.readsBodies(),
	}
	if want.Keep && len(numbers) > 1 {
		want.Budget = source.WindowBudget
	}
	return p.fetcher.Clients.Chain.ProveBodies(numbers, want)
}

// gather proves the window's headers, and the receipts of the blocks that may have rows.
func (p *prover) gather(from, to uint64) error {
	fetchBlocks := p.fetcher.Clients.Chain.ProveHeaders
	if p.readsBodies() {
		fetchBlocks = p.fetchBodies
	}
	fetched, err := fetchBlocks(numbersBetween(from, to))
	if err != nil {
		return err
	}
	p.bytes += fetched.Bytes

	e := p.evidence
	e.blocks = fetched.Values
	var withRows []uint64
	for i, b := range e.blocks {
		if i > 0 && b.Parent != e.blocks[i-1].Hash {
			cause := proof.Wrong(b.Number, "it is not the child of block %d, %s", b.Number-1, e.blocks[i-1].Hash)
			return &forkError{cause: cause, origins: fetched.Origins}
		}

		if p.mayHaveLogs(b) || p.needsReceipts(b) {
			withRows = append(withRows, b.Number)
		}
		for _, column := range b.Recorded {
			e.record(column, b.Number)
		}
	}
	return p.proveReceipts(withRows, fetched.Origins)
}

func (p *prover) mayHaveLogs(b *proof.Block) bool {
	return p.selection.MayBeIn(b.Number, (*evm.Bloom)(&b.Bloom))
}

func (p *prover) needsReceipts(b *proof.Block) bool {
	for i := range b.Transactions {
		if p.forRows && p.fetcher.sources.NeedsReceipt(b.Number, &b.Transactions[i]) {
			return true
		}
	}
	return false
}

// proveReceipts gets the receipts of some of the window's blocks. headers is where their headers came from.
func (p *prover) proveReceipts(numbers []uint64, headers []rpc.Origin) error {
	blocks := make([]*proof.Block, len(numbers))
	for i, number := range numbers {
		blocks[i] = p.evidence.block(number)
	}

	if !p.readsBodies() {
		bodies, err := p.fetchBodies(numbers)
		if err != nil {
			return err
		}
		p.bytes += bodies.Bytes

		for i, body := range bodies.Values {
			if body.Hash != blocks[i].Hash {
				cause := proof.Wrong(body.Number, "it has two hashes, %s and %s", blocks[i].Hash, body.Hash)
				return &forkError{cause: cause, origins: append(headers, bodies.Origins...)}
			}
		}
		blocks = bodies.Values
	}

	withFees := p.forRows && p.fetcher.sources.ReadsFees()
	outcomes, err := p.fetcher.Clients.Chain.ProveReceipts(blocks, p.selection.Has, withFees)
	for i, outcome := range outcomes.Values {
		p.evidence.outcomes[numbers[i]] = outcome
	}
	p.bytes += outcomes.Bytes
	return err
}

// firstDispute returns the first block in which an endpoint's logs are not the proven ones, and how they differ.
func (p *prover) firstDispute(logs []evm.Log) (block uint64, dispute string) {
	for _, b := range p.evidence.blocks {
		proven := p.evidence.outcomes[b.Number].Logs
		listed := evm.LogsBetween(logs, b.Number, b.Number)

		for i := range listed {
			log := &listed[i]
			switch {
			case b.IsStateSync(log) && (log.Time == 0 || log.Time == b.Time):
			case len(proven) > 0 && proven[0].Equal(log):
				proven = proven[1:]
			case len(proven) > 0 && proven[0].Index < log.Index:
				return b.Number, fmt.Sprintf("log %d is missing", proven[0].Index)
			default:
				return b.Number, fmt.Sprintf("log %d is not in the receipts", log.Index)
			}
		}
		if len(proven) > 0 {
			return b.Number, fmt.Sprintf("log %d is missing", proven[0].Index)
		}
	}
	return 0, ""
}

// judge leaves the logs as they are if the receipts agree, and else puts the receipts' own in their place.
func (p *prover) judge(answer *rpc.Logs) error {
	f, e := p.fetcher, p.evidence
	hasStateSync := proof.HasStateSync(f.nest.ChainID)
	isOfOtherFork := func(log evm.Log) bool { return log.BlockHash != e.block(log.Block).Hash }

	var block uint64
	var dispute string
	f.loop.Offload(func(context.Context) {
		answer.Logs = evm.KeepLogs(answer.Logs, p.selection.Has)
		block, dispute = p.firstDispute(answer.Logs)
	})

	switch {
	case dispute == "":
	case f.options.Strict:
		return proof.Wrong(block, "in the answer of logs, %s", dispute)
	case hasStateSync && slices.ContainsFunc(answer.Logs, isOfOtherFork):
		// The receipts cannot stand in for these, since the state-sync logs among them would be lost.
		return &forkError{cause: proof.Wrong(block, "the logs are of another fork"), origins: answer.Origins}
	default:
		if err := p.overrule(answer, block, dispute); err != nil {
			return err
		}
	}

	for i := 0; hasStateSync && i < len(answer.Logs); i++ {
		log := &answer.Logs[i]
		if e.block(log.Block).IsStateSync(log) {
			e.stateSync = append(e.stateSync, fmt.Sprintf("block %d, log %d of %s", log.Block, log.Index, log.Address))
		}
	}
	return nil
}

func (p *prover) overrule(answer *rpc.Logs, block uint64, dispute string) error {
	f, e := p.fetcher, p.evidence
	reason := fmt.Sprintf("in block %d, %s", block, dispute)
	f.log.Warn("a provider's logs disagree with the proven receipts, which win", "endpoint", rpc.Names(answer.Origins), "because", reason)
	f.Clients.Chain.Withdraw(answer.Origins, reason)

	// With that answer rejected, a replay needs the receipts of every block in it.
	var rest []uint64
	for _, b := range e.blocks {
		if _, proven := e.outcomes[b.Number]; !proven {
			rest = append(rest, b.Number)
		}
	}
	if err := p.proveReceipts(rest, nil); err != nil {
		return err
	}

	var logs []evm.Log
	for _, b := range e.blocks {
		outcome := e.outcomes[b.Number]
		if len(outcome.Logs) > 0 && !p.mayHaveLogs(b) {
			return proof.Unprovable(b.Number, "its bloom leaves out its own logs")
		}
		logs = append(logs, outcome.Logs...)
		logs = append(logs, outcome.StateSync...)
	}

	for i := range answer.Logs {
		log := &answer.Logs[i]
		if e.block(log.Block).IsStateSync(log) && !slices.ContainsFunc(logs, func(kept evm.Log) bool { return kept.Equal(log) }) {
			return &forkError{cause: proof.Wrong(block, "%s, and the receipts lack the state-sync logs", dispute)}
		}
	}

	answer.Logs = evm.SortLogs(logs)
	answer.Origins = nil
	e.overruled = true
	return nil
}
