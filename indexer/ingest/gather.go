package ingest

import (
	"context"
	"fmt"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/proof"
	"github.com/mynah-indexer/mynah/indexer/rpc"
)

// gathering fetches one window's evidence, and holds the provider's logs against it.
type gathering struct {
	*fetcher
	*evidence
	interests []interest
	bytes     int
}

func (g *gathering) readsBodies() bool {
	return g.forRows && (g.nest.Transactions != nil || g.nest.CallsRaw != nil || g.nest.Blocks != nil)
}

func (g *gathering) fetch(numbers []uint64, bodies bool) (rpc.Fetched[*proof.Block], error) {
	var hasRow func(uint64, *evm.Transaction) bool
	budget := 0
	if bodies {
		hasRow = func(block uint64, tx *evm.Transaction) bool {
			return g.forRows && (g.nest.Transactions != nil || g.bodies.Wants(block, tx))
		}
	}
	if g.readsBodies() && len(numbers) > 1 {
		budget = WindowBudget
	}
	fetched, err := g.client.Evidence(numbers, hasRow, g.readsBodies(), budget)
	g.bytes += fetched.Bytes
	return fetched, err
}

func (g *gathering) gather(from, to uint64) error {
	var numbers []uint64
	for number := from; number <= to; number++ {
		numbers = append(numbers, number)
	}
	fetched, err := g.fetch(numbers, g.readsBodies())
	if err != nil {
		return err
	}
	g.blocks, numbers = fetched.Values, nil
	for i, b := range g.blocks {
		if i > 0 && b.Parent != g.blocks[i-1].Hash {
			return &forkError{proof.Wrong(b.Number, "it is not the child of block %d, %s", b.Number-1, g.blocks[i-1].Hash), fetched.Sources}
		}
		if g.mayMatch(g.interests, b) || g.forRows && len(g.bodies.Wanted([]evm.Block{b.Block})) > 0 {
			numbers = append(numbers, b.Number)
		}
		for _, column := range b.Recorded {
			g.record(column, b.Number)
		}
	}
	return g.prove(numbers, fetched.Sources)
}

// prove gets the receipts of some of the window's blocks.
func (g *gathering) prove(numbers []uint64, headers []rpc.Source) error {
	blocks := make([]*proof.Block, len(numbers))
	for i, number := range numbers {
		blocks[i] = g.block(number)
	}
	if !g.readsBodies() {
		fetched, err := g.fetch(numbers, true)
		if err != nil {
			return err
		}
		for i, body := range fetched.Values {
			if body.Hash != blocks[i].Hash {
				return &forkError{proof.Wrong(body.Number, "it has two hashes, %s and %s", blocks[i].Hash, body.Hash), append(headers, fetched.Sources...)}
			}
		}
		blocks = fetched.Values
	}
	outcomes, err := g.client.ProveReceipts(blocks, g.wants(g.interests))
	for i, outcome := range outcomes.Values {
		g.outcomes[numbers[i]] = outcome
	}
	g.bytes += outcomes.Bytes
	return err
}

// firstDispute returns the first block in which a provider's logs are not the proven ones.
func (g *gathering) firstDispute(logs []evm.Log) (block uint64, dispute string) {
	for _, b := range g.blocks {
		proven := g.outcomes[b.Number].Logs
		for ; len(logs) > 0 && logs[0].Block == b.Number; logs = logs[1:] {
			switch log := &logs[0]; {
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
func (g *gathering) judge(answer *rpc.Logs) error {
	var block uint64
	var dispute string
	g.loop.Offload(func(context.Context) {
		answer.Logs = evm.KeepLogs(answer.Logs, g.wants(g.interests))
		block, dispute = g.firstDispute(answer.Logs)
	})
	switch {
	case dispute == "":
	case g.strict:
		return proof.Wrong(block, "in the answer of logs, %s", dispute)
	case proof.HasStateSync(g.nest.ChainID) && slices.ContainsFunc(answer.Logs, func(log evm.Log) bool { return log.BlockHash != g.block(log.Block).Hash }):
		// The receipts cannot stand in for these: the state-sync logs among them would be lost.
		return &forkError{proof.Wrong(block, "the logs are of another fork"), answer.Sources}
	default:
		if err := g.overrule(answer, block, dispute); err != nil {
			return err
		}
	}
	for i := 0; i < len(answer.Logs) && proof.HasStateSync(g.nest.ChainID); i++ {
		if log := &answer.Logs[i]; g.block(log.Block).IsStateSync(log) {
			g.stateSync = append(g.stateSync, fmt.Sprintf("block %d, log %d of %s", log.Block, log.Index, log.Address))
		}
	}
	return nil
}

func (g *gathering) overrule(answer *rpc.Logs, block uint64, dispute string) error {
	reason := fmt.Sprintf("in block %d, %s", block, dispute)
	g.log.Warn("a provider's logs disagree with the proven receipts, which win", "endpoint", rpc.Names(answer.Sources), "because", reason)
	g.client.Distrust(answer.Sources, reason)
	// With that answer rejected, a replay needs the receipts of every block in it.
	var rest []uint64
	for _, b := range g.blocks {
		if _, proven := g.outcomes[b.Number]; !proven {
			rest = append(rest, b.Number)
		}
	}
	if err := g.prove(rest, nil); err != nil {
		return err
	}
	var logs []evm.Log
	for _, b := range g.blocks {
		outcome := g.outcomes[b.Number]
		if len(outcome.Logs) > 0 && !g.mayMatch(g.interests, b) {
			return fmt.Errorf("block %d %w: its bloom leaves out its own logs", b.Number, proof.ErrUnknownRules)
		}
		logs = append(append(logs, outcome.Logs...), outcome.StateSync...)
	}
	for i := range answer.Logs {
		if log := &answer.Logs[i]; g.block(log.Block).IsStateSync(log) && !slices.ContainsFunc(logs, func(kept evm.Log) bool { return kept.Equal(log) }) {
			return &forkError{error: proof.Wrong(block, "%s, and the receipts lack the state-sync logs", dispute)}
		}
	}
	answer.Logs, answer.Sources, g.overruled = evm.SortLogs(logs), nil, true
	return nil
}
