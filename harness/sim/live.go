package sim

import (
	"context"
	"net/http"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"github.com/mynah-indexer/mynah/tapes"
)

type fork struct{ from, salt uint64 }

// Fork returns a chain with other blocks from one on. The salt tells forks at one height apart.
func (c *Chain) Fork(from, salt uint64) *Chain {
	c.mu.Lock()
	defer c.mu.Unlock()
	return &Chain{
		Config: c.Config, Keep: c.Keep, Remember: c.Remember, feed: c.feed, documents: c.documents, calls: c.calls,
		hashes: slices.Clone(c.hashes[:min(from, uint64(len(c.hashes)))]),
		forks:  append(slices.DeleteFunc(slices.Clone(c.forks), func(f fork) bool { return f.from >= from }), fork{from, mix(salt)}),
	}
}

func (c *Chain) salt(block uint64) uint64 {
	for _, f := range slices.Backward(c.forks) {
		if f.from <= block {
			return f.salt
		}
	}
	return 0
}

// pair is the address of the nth pair, which depends on the fork that created it.
func (m *blockMaker) pair(n uint64) common.Address {
	for _, f := range slices.Backward(m.forks) {
		if f.from <= m.number && m.pairsBy(f.from-1) <= n {
			return m.address("pair", n^f.salt)
		}
	}
	return m.address("pair", n)
}

// Tip is how far a node has got.
type Tip struct{ Head, Final uint64 }

func (n Node) tip() Tip {
	if n.Tip != nil {
		return *n.Tip
	}
	return Tip{n.Head(), n.Blocks}
}

var namedHash = regexp.MustCompile(`(?:^\[|"blockHash": ?)"(0x[0-9a-f]{64})"`)

// holding returns the node as it answers a call, which may be about an orphan.
func (n Node) holding(call tapes.Call) Node {
	if m := namedHash.FindSubmatch(call.Params); len(n.Orphans) > 0 && m != nil {
		for _, chain := range append([]*Chain{n.Chain}, n.Orphans...) {
			if _, known := chain.number(common.HexToHash(string(m[1]))); known {
				n.Chain = chain
				break
			}
		}
	}
	return n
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
	return &Live{Depth: depth, node: Node{Chain: chain, Tip: &Tip{head, head - min(head, depth)}}}
}

// Node returns the node as it is now.
func (l *Live) Node() Node {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.node
}

// Reorg replaces the last dropped blocks by added new ones. It may go below the final block.
func (l *Live) Reorg(dropped, added uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	n := &l.node
	head := n.Tip.Head - dropped + added
	if dropped > 0 {
		if !l.Forgetful {
			n.Orphans = append([]*Chain{n.Chain}, n.Orphans[:min(len(n.Orphans), 3)]...)
		}
		n.Chain = n.Fork(n.Tip.Head-dropped+1, n.salt(n.Tip.Head)+n.Tip.Head+1)
	}
	n.Tip = &Tip{head, min(head, max(n.Tip.Final, head-min(head, l.Depth)))}
}

// Grow adds blocks.
func (l *Live) Grow(blocks uint64) { l.Reorg(0, blocks) }

// RoundTrip answers from the chain as it is now.
func (l *Live) RoundTrip(request *http.Request) (*http.Response, error) {
	return l.Node().RoundTrip(request)
}

// Run adds a block at every tick until ctx ends. One in reorgEvery, if that is set, comes on a new fork.
func (l *Live) Run(ctx context.Context, tick time.Duration, reorgEvery uint64) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for n := uint64(1); ; n++ {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if depth := 1 + mix(n)%min(l.Depth, 5); reorgEvery > 0 && n%reorgEvery == 0 {
			l.Reorg(depth, depth+1)
		} else {
			l.Grow(1)
		}
	}
}
