// Package sim is a synthetic chain: seeded, generated as it is asked for, valid
// by Ethereum's hashing rules, and able to say which rows it should give.
//
// A Config decides every byte. A schedule (schedule.go) says how many events
// each block has, and a workload (workload.go) says what they mean. From that
// meaning come both the logs that a Node serves and the rows that Expected
// lists, so the expected rows owe nothing to the indexer's decoder.
//
// Any block's body can be made on its own. Its hash depends on all blocks
// before it, so the chain keeps one hash a block. A sparse chain makes its
// hashes up instead, and keeps nothing.
package sim

import (
	"context"
	"encoding/binary"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core/types"

	"github.com/mynah-indexer/mynah/indexer/nest"
)

const (
	// ChainID marks all that is made from the chain as synthetic.
	ChainID        = nest.SyntheticChainID
	polygonChainID = 137

	genesisTime = 1_767_225_600 // 2026-01-01
	blockTime   = 5
	baseFee     = 7_000_000_000
	priorityFee = 1_000_000_000
)

// Time is a block's timestamp.
func Time(block uint64) uint64 { return genesisTime + blockTime*block }

// Chain is a generated chain. It is safe for concurrent use.
type Chain struct {
	Config

	// Keep is how many logs to hold ready for serving, at about a kilobyte each.
	Keep int64
	// Remember keeps every body and every answer about a block, which suits a
	// small chain that is asked often.
	Remember bool

	// hashes has an entry for each height that has been linked. That of a null
	// round repeats the one before it.
	mu     sync.Mutex
	hashes []common.Hash

	kept       atomic.Int64
	rendered   sync.Map
	remembered sync.Map

	// forks lists where the chain has left those that it was forked from, in order.
	forks []fork

	// The rest are shared with those chains.
	feed *feed
	// documents maps a CID that a generated block names to its document.
	documents *sync.Map
	// places maps a transaction's hash to its place, so that its receipt can be found.
	places *sync.Map
}

// New returns the chain of a config that passes Check.
func New(config Config) *Chain {
	c := &Chain{Config: config, documents: new(sync.Map), places: new(sync.Map)}
	if c.Workload == QoS {
		c.feed = newFeed(config)
	}
	return c
}

// random returns the stream from which a block is made.
func (c *Chain) random(block uint64) *rand.Rand {
	return rand.New(rand.NewPCG(mix(c.Seed)^c.salt(block), mix(block)))
}

// mix is the SplitMix64 finalizer.
func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// remember builds a value, or returns the one built before if the chain remembers.
func remember[T any](c *Chain, key any, build func() T) T {
	if !c.Remember {
		return build()
	}
	if known, ok := c.remembered.Load(key); ok {
		return known.(T)
	}

	value := build()
	c.remembered.Store(key, value)
	return value
}

// Hash returns a block's hash, and for a null round that of the block before it.
// Unless the chain is sparse, it first links all earlier blocks that are not yet linked.
func (c *Chain) Hash(number uint64) common.Hash {
	if c.Sparse {
		return c.madeUpHash(place{block: c.AtOrBelow(number), index: wholeBlock})
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	for uint64(len(c.hashes)) <= number {
		const mostAtOnce = 512
		c.link(min(number+1-uint64(len(c.hashes)), mostAtOnce))
	}
	return c.hashes[number]
}

// link hashes the next blocks. Their headers are made on all cores, and then
// joined in order. The caller holds c.mu.
func (c *Chain) link(count uint64) {
	first := uint64(len(c.hashes))
	headers := make([]*types.Header, count)
	workers := runtime.GOMAXPROCS(0)

	var group sync.WaitGroup
	for worker := range workers {
		group.Go(func() {
			for i := worker; i < len(headers); i += workers {
				headers[i] = c.header(c.body(first + uint64(i)))
			}
		})
	}
	group.Wait()

	for _, header := range headers {
		number := header.Number.Uint64()
		if number > 0 {
			header.ParentHash = c.hashes[number-1]
		}
		if c.IsNullRound(number) {
			c.hashes = append(c.hashes, header.ParentHash)
		} else {
			c.hashes = append(c.hashes, header.Hash())
		}
	}
}

// number finds a block by its hash, among those that have been linked.
func (c *Chain) number(hash common.Hash) (uint64, bool) {
	if c.Sparse {
		number := placeIn(hash).block
		return number, c.Hash(number) == hash
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	for number, known := range slices.Backward(c.hashes) {
		if known == hash {
			return c.AtOrBelow(uint64(number)), true
		}
	}
	return 0, false
}

// place is where a transaction is.
type place struct {
	block uint64
	index uint32
}

// wholeBlock is the index of a place that stands for the block itself.
const wholeBlock = 1<<32 - 1

// madeUpHash is a sparse chain's hash of a block or transaction. It ends with
// the place, so that what it names can be found without an index.
func (c *Chain) madeUpHash(at place) (hash common.Hash) {
	state := mix(mix(c.Seed)^c.salt(at.block)) ^ mix(at.block) + uint64(at.index)
	for offset := 0; offset < 24; offset += 8 {
		state = mix(state)
		binary.BigEndian.PutUint64(hash[offset:], state)
	}

	binary.BigEndian.PutUint32(hash[20:], at.index)
	binary.BigEndian.PutUint64(hash[24:], at.block)
	return hash
}

// placeIn reads the place in a made-up hash.
func placeIn(hash common.Hash) place {
	return place{block: binary.BigEndian.Uint64(hash[24:]), index: binary.BigEndian.Uint32(hash[20:])}
}

// Warm generates the chain as far as its head, so that no request has to wait
// for that. A sparse chain needs no warming.
func (c *Chain) Warm(ctx context.Context) error {
	if c.Sparse {
		return nil
	}

	const stride = 1024
	for block := uint64(0); block <= c.Head() && ctx.Err() == nil; block++ {
		if block%stride == 0 {
			c.Hash(min(block+stride-1, c.Head()))
		}
		if c.kept.Load() < c.Keep {
			c.renderedLogs(block)
		}
	}
	return context.Cause(ctx)
}
