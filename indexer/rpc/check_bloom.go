package rpc

import (
	"errors"
	"fmt"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/evm"
)

// ErrContradicted means that answers which had been believed were found wrong, and are to be fetched again.
var ErrContradicted = errors.New("an answer of logs was contradicted")

// CheckBlooms holds final logs against sorted headers that are in hand anyway.
//
// A real bloom suggests logs that are not there in up to one block in ten. So a bloom only picks
// the blocks that are worth checking, and the receipts or a narrower request decide.
func (c *Client) CheckBlooms(logs Logs, headers []evm.Block) error {
	if !c.checksLogs() || c.head.unfinal || len(headers) == 0 {
		return nil
	}

	for _, answer := range logs.outlines {
		for _, block := range answer.suspectBlocks(headers) {
			if !c.picks(&answer.origin.endpoint.trust.sampling.blooms, firstChecks) {
				continue
			}

			if failure := c.checkSuspect(answer, block); failure != nil {
				c.world.Journal.Reject(answer.origin.response, failure.Words)
				return fmt.Errorf("%w: %s: %s", ErrContradicted, answer.origin.endpoint.name, failure.Words)
			}
		}
	}
	return nil
}

// suspectBlocks returns the blocks that have no log in the answer, though their blooms suggest one.
func (o *outline) suspectBlocks(headers []evm.Block) []uint64 {
	var suspects []uint64
	var mayHold func(*evm.Bloom) bool

	for i := range headers {
		h := &headers[i]
		_, hasLogs := slices.BinarySearch(o.blocks, h.Number)
		if hasLogs || h.Number < o.filter.From || h.Number > o.filter.To || !h.Bloom.ShowsLogs() {
			continue
		}

		if mayHold == nil {
			mayHold = o.filter.bloomTest()
		}
		if mayHold(h.Bloom) {
			suspects = append(suspects, h.Number)
		}
	}
	return suspects
}

func (c *Client) checkSuspect(silent *outline, block uint64) *Failure {
	ep := silent.origin.endpoint
	receipts, _ := c.askReceipts(ep, block) // A failure leaves none.
	if receipts.count > 0 {
		return c.judgeIfSelected(silent, receipts.logs)
	}

	narrow := silent.filter.over(block, block)
	if other := c.otherEndpoint(ep, narrow); other != nil {
		ep = other
	}
	answers, failure := c.askLogs(ep, narrow)
	if failure != nil {
		return nil
	}
	return c.judgeIfSelected(silent, answers[0].logs)
}
