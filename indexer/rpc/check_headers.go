package rpc

import (
	"slices"

	"github.com/mynah-indexer/mynah/indexer/evm"
)

// oldHeaders reads a few headers of a silent stretch. Some pruned nodes have dropped their
// old blocks whole, and still answer for the logs of those. So a missing block fails the answer.
func (c *Client) oldHeaders(ep *endpoint, silent blockRange) ([]evm.Block, *Failure) {
	// Such nodes keep the genesis block.
	probed := blockRange{from: min(max(silent.from, 1), silent.to), to: silent.to}
	numbers := probed.spread(historyHeaders)
	headers, failure := c.tryHeaders(ep, numbers...)

	missing := slices.IndexFunc(numbers, func(number uint64) bool { return FindBlock(headers, number) == nil })
	if missing < 0 {
		return headers, nil
	}
	block := numbers[missing]

	// A null round has blocks just above it.
	if failure == nil {
		above := blockRange{from: block, to: min(block+maxNullRounds, max(c.lastFinal, block))}
		var neighbours []evm.Block
		neighbours, failure = c.tryHeaders(ep, above.spread(historyHeaders)...)
		if len(neighbours) > 0 || above.to-above.from < historyHeaders {
			return headers, nil
		}
	}

	switch {
	case failure == nil || failure.Class == NoHistory:
		return nil, c.lacksBlock(ep, block, silent)
	case failure.Class != Unknown && slices.Contains(temporaryClasses, failure.Class):
		return nil, failure
	default:
		return headers, nil // It serves no headers to a check, which says nothing of its history.
	}
}

// lacksBlock fails an answer, and in the end its endpoint. Some nodes give null now and then for a block that they have.
func (c *Client) lacksBlock(ep *endpoint, block uint64, silent blockRange) *Failure {
	const words = "it has no logs for block %d, and does not have that block"
	if ep.trust.history.owed[silent.from] < probeRetries {
		return failuref(Contradicted, words, block)
	}
	return c.foundPruned(ep, block, words, block)
}
