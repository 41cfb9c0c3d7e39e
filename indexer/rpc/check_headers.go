package rpc

import (
	"slices"

	"github.com/mynah-indexer/mynah/indexer/evm"
)

// oldHeaders reads a few headers of a silent stretch. Some pruned nodes have dropped their
// old blocks whole, and still answer for the logs of those. So a missing block fails the answer.
func (c *Client) oldHeaders(ep *endpoint, silent blockRange) ([]evm.Block, *Failure) {
	// Block 0 shows nothing about pruning: pruned nodes keep it, and some chains start at block 1.
	if silent.to == 0 {
		return nil, nil
	}

	probed := blockRange{from: max(silent.from, 1), to: silent.to}
	numbers := probed.spread(historyHeaders)
	headers, failure := c.tryHeaders(ep, numbers...)

	for _, number := range numbers {
		if FindBlock(headers, number) != nil {
			continue
		}
		if failure == nil && c.confirmNullRound(ep, number) {
			continue
		}
		return nil, c.judgeMissingHeader(ep, number, silent, failure)
	}
	return headers, nil
}

// judgeMissingHeader is given the failure of the request for a header, or nil if the endpoint answered null.
func (c *Client) judgeMissingHeader(ep *endpoint, block uint64, silent blockRange, failure *Failure) *Failure {
	switch {
	case failure == nil || failure.Class == NoHistory:
		return c.lacksBlock(ep, block, silent)
	case failure.Class != Unknown && slices.Contains(temporaryClasses, failure.Class):
		return failure
	default:
		return nil // It serves no headers to a check, which says nothing of its history.
	}
}

// confirmNullRound asks for the headers around a height that has no block, and reports whether it is a null round.
func (c *Client) confirmNullRound(ep *endpoint, number uint64) bool {
	// A null round has blocks just above it. Sampling those is cheaper than isNullRound's search of a long pruned stretch.
	above := blockRange{from: number, to: number + maxNullRounds}
	if above.to <= c.lastFinal {
		neighbours := c.askHeaders(ep, above.spread(historyHeaders)...)
		if len(neighbours) == 0 {
			return false
		}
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
