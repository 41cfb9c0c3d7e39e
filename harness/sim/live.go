package sim

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"
)

// fork is where a chain leaves another. Its salt changes every block from there on.
type fork struct {
	from uint64
	salt uint64
}

// Fork returns a chain with other blocks from one on. The salt tells forks at one height apart.
func (c *Chain) Fork(from, salt uint64) *Chain {
	c.mu.Lock()
	defer c.mu.Unlock()

	earlier := slices.DeleteFunc(slices.Clone(c.forks), func(f fork) bool { return f.from >= from })
	shared := min(from, uint64(len(c.hashes)))
	return &Chain{
		Config:    c.Config,
		Keep:      c.Keep,
		Remember:  c.Remember,
		hashes:    slices.Clone(c.hashes[:shared]),
		forks:     append(earlier, fork{from: from, salt: mix(salt)}),
		feed:      c.feed,
		documents: c.documents,
		places:    c.places,
	}
}

// salt is that of the fork that a block is on, and zero on the original chain.
func (c *Chain) salt(block uint64) uint64 {
	for _, f := range slices.Backward(c.forks) {
		if f.from <= block {
			return f.salt
		}
	}
	return 0
}

// Live is a node whose chain grows and reorganizes. It is safe for concurrent use.
type Live struct {
	// Depth is how far below the highest head so far blocks are final.
	Depth uint64
	// Forgetful makes it answer nothing about orphans.
	Forgetful bool

	mu   sync.Mutex
	node Node
}

// NewLive returns a node at a given head.
func NewLive(chain *Chain, head, depth uint64) *Live {
	l := &Live{Depth: depth, node: Node{Chain: chain, Tip: &Tip{}}}
	l.moveTo(head)
	return l
}

// Node returns the node as it is now.
func (l *Live) Node() Node {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.node
}

// keptOrphans is how many forks that lost a node still knows.
const keptOrphans = 4

// Reorg replaces the last dropped blocks by added new ones. It may go below the final block.
func (l *Live) Reorg(dropped, added uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()

	old := l.node
	head := old.Tip.Head
	if dropped > 0 {
		l.node.Chain = old.Fork(head-dropped+1, old.salt(head)+head+1)
	}
	if dropped > 0 && !l.Forgetful {
		orphans := append([]*Chain{old.Chain}, old.Orphans...)
		l.node.Orphans = orphans[:min(len(orphans), keptOrphans)]
	}
	l.moveTo(head - dropped + added)
}

// moveTo sets the head, past any null round. The final block never goes back, unless the head goes below it.
func (l *Live) moveTo(head uint64) {
	for l.node.IsNullRound(head) {
		head++
	}
	final := max(l.node.Tip.Final, head-min(head, l.Depth))
	l.node.Tip = &Tip{Head: head, Final: l.node.AtOrBelow(min(head, final))}
}

// Grow adds blocks.
func (l *Live) Grow(blocks uint64) { l.Reorg(0, blocks) }

// RoundTrip answers from the chain as it is now.
func (l *Live) RoundTrip(request *http.Request) (*http.Response, error) {
	return l.Node().RoundTrip(request)
}

// Run adds a block at every tick until ctx ends. If reorgEvery is set, one block in so many comes on a new fork.
func (l *Live) Run(ctx context.Context, tick time.Duration, reorgEvery uint64) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()

	for n := uint64(1); ; n++ {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}

		if reorgEvery == 0 || n%reorgEvery != 0 {
			l.Grow(1)
			continue
		}
		depth := 1 + mix(n)%min(l.Depth, 5)
		l.Reorg(depth, depth+1)
	}
}
