package fetch

import (
	"fmt"

	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/proof"
	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/indexer/source"
)

// readsEventBodies reports whether the blocks that have logs are wanted with their transactions.
func (a *assembly) readsEventBodies() bool {
	return !a.surveying && a.fetcher.sources.EventBodies()
}

// markEvents marks the transactions that logged one of the nest's events.
func (a *assembly) markEvents() error {
	if !a.readsEventBodies() {
		return nil
	}
	if a.evidence != nil && a.fetcher.sources.EveryBlock() == source.Nothing {
		if err := a.proveEventBodies(); err != nil {
			return err
		}
	}

	for logs := range evm.ByBlock(a.window.Logs) {
		block := rpc.FindBlock(a.window.Blocks, logs[0].Block)
		if block == nil {
			return a.forked(fmt.Errorf("block %d has logs, but is a null round", logs[0].Block))
		}

		// A system log may name a transaction that its block does not list. That one gives no row.
		logged := map[evm.Hash]bool{}
		for i := range logs {
			logged[logs[i].TxHash] = true
		}
		for i := range block.Transactions {
			block.Transactions[i].HasEvent = logged[block.Transactions[i].Hash]
		}
	}
	return nil
}

// proveEventBodies adds proven transactions to the proven headers of the blocks that have logs.
func (a *assembly) proveEventBodies() error {
	w := &a.window
	numbers := blocksWithLogs(w.Logs)
	want := rpc.Bodies{HasRow: a.fetcher.sources.HasRow, Keep: true, Budget: w.Budget()}
	bodies, err := a.fetcher.Clients.Chain.ProveBodies(numbers, want)
	if err != nil {
		return err
	}
	a.bytes += bodies.Bytes

	for _, body := range bodies.Values {
		header := rpc.FindBlock(w.Blocks, body.Number)
		if body.Hash != header.Hash {
			cause := proof.Wrong(body.Number, "it has two hashes, %s and %s", header.Hash, body.Hash)
			return &forkError{cause: cause, origins: bodies.Origins}
		}

		header.Transactions = body.Transactions
		for _, column := range body.Recorded {
			a.evidence.record(column, body.Number)
		}
	}
	return nil
}

func blocksWithLogs(logs []evm.Log) []uint64 {
	var numbers []uint64
	for inBlock := range evm.ByBlock(logs) {
		numbers = append(numbers, inBlock[0].Block)
	}
	return numbers
}
