package stage

import (
	"fmt"
	"slices"

	"github.com/ethereum/go-ethereum/crypto"
)

// Content says how a fork differs from the canonical blocks that will replace it.
type Content int

const (
	// Dropped has more logs than the canonical blocks, in transactions that never reach the canonical chain.
	Dropped Content = iota
	// Moved has transactions that the canonical chain has in later blocks.
	Moved
	// Empty has no transactions.
	Empty
)

// Fork returns a node's view at the tip of a new branch, which leaves the canonical chain after
// the block base and has depth blocks.
func (c *Chain) Fork(base, depth uint64, content Content) View {
	next, _ := slices.BinarySearch(c.WithLogs, base+1)
	ahead := c.WithLogs[next:]
	mark := fmt.Sprintf(" fork %d", content)

	view := c.At(base + depth)
	parent := c.canonicalBlock(base).hash
	for number := base + 1; number <= base+depth; number++ {
		// Each block takes the transactions of two canonical ones. It then has logs at indexes that
		// its replacement lacks, so that overwriting rows by their position does not hide the reorg.
		var origins []uint64
		if content != Empty {
			origins = ahead[:min(2, len(ahead))]
			ahead = ahead[len(origins):]
		}

		b := c.newBlock(number, parent, c.borrow(number, origins, content), mark)
		b.origins = origins
		view.fork = append(view.fork, b)
		parent = b.hash
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	for _, b := range view.fork {
		c.byHash[b.hash] = b
	}
	return view
}

// borrow returns a block of the transactions that have logs in some canonical blocks.
func (c *Chain) borrow(number uint64, origins []uint64, content Content) *knownBlock {
	block := &knownBlock{number: number, transactions: map[uint64]*transaction{}}
	var nextLog quantity
	for _, origin := range origins {
		for _, original := range c.known(origin).inOrder() {
			if len(original.logs) == 0 {
				continue
			}

			copied := &transaction{hash: original.hash, body: original.body, receipt: original.receipt, logs: original.sortedLogs()}
			if content == Dropped {
				copied.hash = crypto.Keccak256Hash(original.hash[:], []byte("dropped"))
				copied.body = nil
			}
			for i := range copied.logs {
				copied.logs[i].Index = nextLog
				nextLog++
			}
			block.transactions[uint64(len(block.transactions))] = copied
		}
	}
	return block
}
