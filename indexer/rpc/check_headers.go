package rpc

import (
	"slices"

	"github.com/mynah-indexer/mynah/indexer/evm"
)

// oldHeaders reads a few headers of a silent stretch. Some pruned nodes have dropped their
// old blocks whole, and still answer for the logs of those. So a missing block fails the answer.
func (c *Client) oldHeaders(ep *endpoint, silent blockRange) ([]evm.Block, *Failure) {
	// Block 0 says nothing: such nodes keep it, and some chains never had one.
	if silent.to == 0 {
		return nil, nil
	}

	probed := blockRange{from: max(silent.from, 1), to: silent.to}
	numbers := probed.spread(historyHeaders)
	headers, failure := c.tryHeaders(ep, numbers...)

	missing := slices.IndexFunc(numbers, func(number uint64) bool {
		if FindBlock(headers, number) != nil {
			return false
		}
		return failure != nil || !c.passesOver(ep, number)
	})
	if missing < 0 {
		return headers, nil
	}
	block := numbers[missing]

	switch {
	case failure == nil || failure.Class == NoHistory:
		return nil, c.lacksBlock(ep, block, silent)
	case failure.Class != Unknown && slices.Contains(temporaryClasses, failure.Class):
		return nil, failure
	default:
		return headers, nil // It serves no headers to a check, which says nothing of its history.
	}
}

// passesOver reports whether a height for which an endpoint has no block is a null round.
func (c *Client) passesOver(ep *endpoint, number uint64) bool {
	// A few headers tell a long pruned stretch, in which the search for a parent link would read many.
	above := blockRange{from: number, to: number + maxNullRounds}
	if above.to <= c.lastFinal && len(c.askHeaders(ep, above.spread(historyHeaders)...)) == 0 {
		return false
	}
	return c.isNullRound(number, nil)
}

// lacksBlock fails an answer, and in the end its endpoint. Some nodes give null now and then for a block that they have.
func (c *Client) lacksBlock(ep *endpoint, block uint64, silent blockRange) *Failure {
	const words = "it has no logs for block %d, and does not have that block"
	if ep.trust.history.owed[silent.from] < probeRetries {
		return failuref(Contradicted, words, block)
	}
	return c.foundPruned(ep, block, words, block)
}
