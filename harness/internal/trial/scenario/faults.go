package scenario

import (
	"fmt"
	"syscall"

	"github.com/mynah-indexer/mynah/harness/sim/faulty"
)

// The scenarios in this file play on a chain that stands still, with the whole range final.

// targets returns two blocks with logs: one in the second quarter of those that have any, and one in the third.
func (p *planner) targets() []uint64 {
	blocks := p.chain.WithLogs
	quarter := len(blocks) / 4
	return []uint64{blocks[quarter+p.random.IntN(quarter)], blocks[2*quarter+p.random.IntN(quarter)]}
}

func spoilLogs(fault faulty.Fault, what string) func(*planner) {
	return func(p *planner) {
		for _, block := range p.targets() {
			p.strikes = append(p.strikes, strike{what: what, block: block, fault: fault})
		}
	}
}

func spoilBatches(fault faulty.Fault, what string) func(*planner) {
	return func(p *planner) {
		p.strikes = []strike{{what: what, aim: atBatch, fault: fault}}
		p.Exemption = "it sent no batch"
	}
}

func nullBlocks(p *planner) {
	p.strikes = []strike{{what: "null for a block or a receipt that exists", aim: atBlock, fault: "null-block"}}
	p.Exemption = "it asked for no block or receipt"
}

func outage(p *planner) {
	p.strikes = []strike{{what: "the start of an outage", block: p.targets()[0], outage: true}}
}

// capRange allows ten blocks, as some free plans do, or more if that would take over a hundred requests.
func capRange(p *planner) {
	p.limits.MaxBlocks = max(10, int(p.chain.To-p.chain.From)/100)
	p.limit = fmt.Sprintf("a limit of %d blocks in a request for logs", p.limits.MaxBlocks)
	p.Exemption = "it kept within " + p.limit
}

// capResults lets any few blocks through, as real limits do, so that narrowing the range is always enough.
func capResults(p *planner) {
	p.limits.MaxLogs = max(4*p.chain.MostLogs, p.chain.Logs/50)
	p.limit = fmt.Sprintf("a limit of %d logs in an answer", p.limits.MaxLogs)
	p.Exemption = "it kept within " + p.limit
}

func capBatches(p *planner) {
	p.limits.MaxBatch = 3
	p.limit = fmt.Sprintf("a limit of %d calls in a batch", p.limits.MaxBatch)
	p.Exemption = "it kept within " + p.limit
}

// restarts stops the program twice while it waits for logs, and once more when it has done all its work.
func restarts(signal syscall.Signal, what string) func(*planner) {
	return func(p *planner) {
		for _, block := range p.targets() {
			p.strikes = append(p.strikes, strike{what: what, block: block, signal: signal})
		}
		p.moves = []move{{to: p.start, fault: what + " and a new start, with all the work done", signal: signal}}
	}
}

func laggingReplica(p *planner) {
	block := p.targets()[1]
	replica := p.chain.At(block - 1)
	replica.Lagging = true
	what := fmt.Sprintf("an answer from a replica that has only reached block %d", replica.Head)
	p.strikes = []strike{{what: what, block: block, replica: &replica}}
}

// cutLists cuts at a round number, as real providers do, that any one block stays under.
func cutLists(p *planner) {
	p.limits.SilentCap = 100
	for p.limits.SilentCap <= p.chain.MostLogs {
		p.limits.SilentCap *= 10
	}
	p.limit = fmt.Sprintf("a list of logs cut at %d, with no error", p.limits.SilentCap)
	p.Exemption = fmt.Sprintf("no answer had more than %d logs", p.limits.SilentCap)
}

// prunedHistory loses only the index of logs, so headers and receipts can show what is missing. A
// program that notices may read the receipts, or wait for a better node: one comes if it keeps asking.
func prunedHistory(p *planner) {
	p.limits.PrunedBelow = p.targets()[0]
	p.liftedBy = &p.chain.WithLogs[0]
	p.limit = fmt.Sprintf("no logs before block %d, with no error", p.limits.PrunedBelow)
	p.Exemption = "it did not ask for them with eth_getLogs"
}
