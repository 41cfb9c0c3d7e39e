package rpc

import (
	"fmt"
	"time"

	"github.com/mynah-indexer/mynah/indexer/evm"
)

// readmitAfter is how often an endpoint that was left out gets another chance while following.
const readmitAfter = time.Minute

// tip is what a client needs for blocks that can still change.
type tip struct {
	// pinned, if set, holds the hashes by which blocks are asked for.
	pinned map[uint64]evm.Hash
	// hurried gives up soon on a block that no endpoint has.
	hurried bool
	// leader is the endpoint that gave the latest head, and so is sure to have its blocks.
	leader     *endpoint
	polls      int
	readmitted time.Duration
}

// Pin makes the client name the given blocks by their hashes, and ask about no others, until release is called.
func (c *Client) Pin(blocks []evm.Link) (release func()) {
	c.pinned, c.hurried = map[uint64]evm.Hash{}, true
	for _, b := range blocks {
		c.pinned[b.Number] = b.Hash
	}
	return func() { c.pinned, c.hurried = nil, false }
}

func (c *Client) blockName(number uint64) string {
	if c.pinned != nil {
		return c.pinned[number].Hex()
	}
	return fmt.Sprintf("%#x", number)
}

// Latest returns the head. It asks each endpoint in turn, so that one that is stuck hides nothing.
func (c *Client) Latest() (evm.Block, error) {
	c.Readmit()
	a, turn := c.newAttempt("eth_getBlockByNumber", "the request for the latest block"), c.endpoints[c.polls%len(c.endpoints)]
	a.prefer, c.polls = func(ep *endpoint) bool { return ep == turn }, c.polls+1
	head, err := one(a, []byte(`["latest",false]`), (*scanner).block, nil)
	if err == nil {
		c.leader = a.endpoint
	}
	return head, err
}

// Readmit has the endpoints that were left out checked again, if it is time.
func (c *Client) Readmit() {
	if c.loop.Now() < c.readmitted+readmitAfter {
		return
	}
	c.readmitted = c.loop.Now()
	for _, ep := range c.endpoints {
		if ep.dropped != nil && ep.dropped.permanent == nil {
			ep.dropped, ep.checking, ep.methods = nil, false, map[string]*trouble{}
		}
	}
}

// RecentHeaders returns the headers from to to, which the chain may no longer have.
func (c *Client) RecentHeaders(from, to uint64) ([]evm.Block, error) {
	c.hurried = true
	defer func() { c.hurried = false }()
	var numbers []uint64
	for number := from; number <= to; number++ {
		numbers = append(numbers, number)
	}
	fetched, err := c.Blocks(numbers, false, 0)
	return fetched.Values, err
}

// Parent returns the header before another.
func (c *Client) Parent(child evm.Block) (evm.Block, error) {
	defer c.Pin([]evm.Link{{Number: child.Number - 1, Hash: child.Parent}})()
	fetched, err := c.Blocks([]uint64{child.Number - 1}, false, 0)
	return fetched.Values[0], err
}

// byHash splits filters into one for each pinned block.
func (c *Client) byHash(filters []Filter) (split []Filter) {
	for _, f := range filters {
		for block, last := f.From, f.To; block <= last; block++ {
			f.From, f.To, f.hash = block, block, new(c.pinned[block])
			split = append(split, f)
		}
	}
	return split
}
