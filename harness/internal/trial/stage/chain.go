// Package stage builds the chain that a trial shows to a program, and answers JSON-RPC from it.
//
// A tape holds only what one program once asked for: some logs, and perhaps some headers,
// transactions and receipts. Another program asks for other things, and a trial needs forks that
// never happened. So the chain is built anew around what the tape knows:
//
//   - A log keeps its address, topics, data, block number, transaction hash and both its indexes.
//   - Headers, transactions and receipts are the tape's where it has them, and are made up where it
//     does not. Gaps in a block's transaction and log indexes are closed with filler.
//   - Blooms, roots, parent links and block hashes are then computed by Ethereum's rules. No block
//     keeps its real hash, since a real hash commits to what the tape lacks.
//   - A fork holds the canonical chain's own transactions in their own order, divided among blocks
//     in another way. It is therefore a history that the contracts could have had.
//
// A Chain does not change once its forks are made. What moves during a trial is the View: which
// branch a node is on, and how far.
package stage

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/lru"
)

const (
	// leadIn is how many blocks before the range are built in full, for programs that look back.
	leadIn = 256
	// fewestWithLogs is how many blocks must have logs for forks to differ from the canonical chain.
	fewestWithLogs = 4
	// renderedBytes bounds the cache of blocks and receipts as JSON.
	renderedBytes = 64 << 20
)

// Chain is the staged blocks of all branches. It is safe for concurrent use.
type Chain struct {
	ID uint64
	// From and To are the blocks that a program is to index. Empty blocks follow, until To is final.
	From, To uint64
	// Finality is how far the finalized block is behind the head.
	Finality uint64
	// WithLogs lists the canonical blocks from From to To that have logs.
	WithLogs []uint64
	// Logs counts the logs in those blocks, and MostLogs those in the fullest of them.
	Logs, MostLogs int
	// MadeUp counts what the source did not have of the blocks from From to To.
	MadeUp struct{ Headers, Transactions, Logs int }

	history *History
	// times lists the blocks whose timestamps the source knows, in order.
	times []*knownBlock
	// canonical holds the blocks from first on. Those before it are built when they are asked for.
	first     uint64
	canonical []*block
	// earlyLogs lists the blocks before first that have logs, such as a factory's announcements.
	earlyLogs []*block
	// byTransaction finds the canonical block that holds a transaction.
	byTransaction map[common.Hash]*block
	rendered      *lru.SizeConstrainedCache[renderKey, []byte]

	mu     sync.Mutex
	byHash map[common.Hash]*block
}

// New builds the canonical chain.
func New(history *History, finality uint64) (*Chain, error) {
	c := &Chain{
		ID:            history.ChainID,
		From:          history.From,
		To:            history.To,
		Finality:      finality,
		history:       history,
		first:         history.From - min(history.From, leadIn+finality),
		byTransaction: map[common.Hash]*block{},
		byHash:        map[common.Hash]*block{},
		rendered:      lru.NewSizeConstrainedCache[renderKey, []byte](renderedBytes),
	}
	for _, number := range slices.Sorted(maps.Keys(history.blocks)) {
		if known := history.blocks[number]; known.time != 0 {
			c.times = append(c.times, known)
		}
	}

	for _, number := range history.blocksWithLogs() {
		if number < c.first {
			early := c.early(number)
			c.earlyLogs = append(c.earlyLogs, early)
			c.indexTransactions(early)
		} else if number >= c.From && number <= c.To {
			c.WithLogs = append(c.WithLogs, number)
		}
	}
	if len(c.WithLogs) < fewestWithLogs {
		return nil, fmt.Errorf("%w: %d of the blocks %d to %d have logs, and it takes %d", ErrTooFewLogs, len(c.WithLogs), c.From, c.To, fewestWithLogs)
	}

	c.buildCanonical()
	return c, nil
}

func (c *Chain) buildCanonical() {
	var parent common.Hash
	if c.first > 0 {
		parent = earlyHash(c.first - 1)
	}

	for number := c.first; number <= c.End(); number++ {
		b := c.newBlock(number, parent, c.known(number), "")
		c.canonical = append(c.canonical, b)
		c.byHash[b.hash] = b
		c.indexTransactions(b)
		parent = b.hash

		if number >= c.From && number <= c.To {
			c.count(b)
		}
	}
}

func (c *Chain) indexTransactions(b *block) {
	for _, hash := range slices.Concat(b.transactionHashes, b.computedHashes) {
		c.byTransaction[hash] = b
	}
}

func (c *Chain) count(b *block) {
	c.Logs += len(b.logs)
	c.MostLogs = max(c.MostLogs, len(b.logs))

	c.MadeUp.Logs += b.fillerLogs
	if b.known.header == nil {
		c.MadeUp.Headers++
	}
	c.MadeUp.Transactions += len(b.transactionHashes)
	for _, tx := range b.known.transactions {
		if tx.body != nil {
			c.MadeUp.Transactions--
		}
	}
}

// End is the highest block: the head at which To is final.
func (c *Chain) End() uint64 { return c.To + c.Finality }

func (c *Chain) known(number uint64) *knownBlock {
	if known := c.history.blocks[number]; known != nil && number <= c.To {
		return known
	}
	return &knownBlock{number: number}
}

// timeOf returns a block's timestamp. Where the source has none, the block is placed evenly between
// its known neighbours, or one average interval after another beyond them.
func (c *Chain) timeOf(number uint64) uint64 {
	const (
		fallbackStart    = 1_700_000_000
		fallbackInterval = 12
	)
	if len(c.times) == 0 {
		return uint64(max(0, fallbackStart+fallbackInterval*(int64(number)-int64(c.From))))
	}

	i, found := slices.BinarySearchFunc(c.times, number, func(b *knownBlock, number uint64) int { return int(b.number - number) })
	if found {
		return c.times[i].time
	}

	before, after := c.times[0], c.times[len(c.times)-1]
	if i > 0 && i < len(c.times) {
		before, after = c.times[i-1], c.times[i]
	}
	interval := float64(fallbackInterval)
	if after != before {
		interval = (float64(after.time) - float64(before.time)) / float64(after.number-before.number)
	}
	return uint64(max(0, float64(before.time)+interval*(float64(number)-float64(before.number))))
}

// A real range may start millions of blocks from genesis, too many to hash. The hash of a block
// before the lead-in is therefore a fixed prefix and the block's number.
const earlyPrefix = "mynah staged early block"

func earlyHash(number uint64) common.Hash {
	return common.Hash(binary.BigEndian.AppendUint64([]byte(earlyPrefix), number))
}

func (c *Chain) early(number uint64) *block {
	var parent common.Hash
	if number > 0 {
		parent = earlyHash(number - 1)
	}
	b := c.newBlock(number, parent, c.known(number), "")
	b.setHash(earlyHash(number))
	return b
}

// canonicalBlock returns a block that is no higher than End.
func (c *Chain) canonicalBlock(number uint64) *block {
	if number < c.first {
		return c.early(number)
	}
	return c.canonical[number-c.first]
}

// blockByHash returns a block of any branch, or nil.
func (c *Chain) blockByHash(hash common.Hash) *block {
	number := binary.BigEndian.Uint64(hash[len(earlyPrefix):])
	if number < c.first && hash == earlyHash(number) {
		return c.early(number)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	return c.byHash[hash]
}
