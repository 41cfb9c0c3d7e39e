package rpc

import (
	"fmt"
	"time"

	"github.com/mynah-indexer/mynah/indexer/evm"
)

// readmitAfter is how often an endpoint that could not be admitted gets another chance while following.
const readmitAfter = time.Minute

// headState is what a client needs for blocks that can still change.
type headState struct {
	// unfinal says that such blocks are being asked for. The client then gives up soon on a
	// block that no endpoint has, and holds no difference between two answers against an endpoint.
	unfinal bool
	// pinned holds the blocks that are asked for by their hashes.
	pinned map[uint64]*evm.Block

	// leader is the endpoint that gave the latest head, and so is sure to have its blocks.
	leader     *endpoint
	polls      int
	readmitted time.Duration
}

// AtHead says that the blocks being asked for can still change, until release is called.
// The client names the pinned blocks by their hashes, and others by their numbers.
func (c *Client) AtHead(pinned []evm.Block) (release func()) {
	before := c.head
	c.head.unfinal = true
	c.head.pinned = make(map[uint64]*evm.Block, len(pinned))
	for i := range pinned {
		c.head.pinned[pinned[i].Number] = &pinned[i]
	}

	return func() {
		c.head.unfinal = before.unfinal
		c.head.pinned = before.pinned
	}
}

// blockName returns a block's hash if it is pinned, and else its number.
func (c *Client) blockName(number uint64) string {
	if pinned := c.head.pinned[number]; pinned != nil {
		return pinned.Hash.Hex()
	}
	return fmt.Sprintf("%#x", number)
}

// Latest returns the head. Each call asks the next endpoint, so that one that is stuck hides nothing.
func (c *Client) Latest() (evm.Block, error) {
	c.Readmit()
	turn := c.endpoints[c.head.polls%len(c.endpoints)]
	c.head.polls++

	a := c.newAttempt("eth_getBlockByNumber", "the request for the latest block")
	a.prefer = func(ep *endpoint) bool { return ep == turn }
	head, err := askOne(a, []byte(`["latest",false]`), (*scanner).block, nil)
	if err == nil {
		c.head.leader = a.endpoint
	}
	return head, err
}

// Readmit has the endpoints that could not be admitted checked again, if it is time.
// One that was caught leaving out logs stays out.
func (c *Client) Readmit() {
	if c.loop.Now() < c.head.readmitted+readmitAfter {
		return
	}
	c.head.readmitted = c.loop.Now()

	for _, ep := range c.endpoints {
		if ep.dropped != nil && ep.dropped.permanent == nil && ep.dropped.Class != Unreliable {
			ep.dropped = nil
			ep.admitting = false
			ep.methods = map[string]*failures{}
		}
	}
}
