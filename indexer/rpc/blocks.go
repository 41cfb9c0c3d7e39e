package rpc

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/evm"
)

// maxNullRounds is the longest run of heights without a block that is looked across.
const maxNullRounds = 64

// Blocks returns blocks in the order of their numbers, with their transactions if full is set.
// With a budget, it gives up once the answers have come to that many bytes.
//
// Some chains, such as Filecoin, have no block at some heights. Such a null round is left out
// of the result, once the parent link of the next block shows that it is one.
func (c *Client) Blocks(numbers []uint64, full bool, budget int) (Fetched[evm.Block], error) {
	fetched, err := c.blocksIfAny(numbers, full, budget)
	if err != nil {
		return fetched, err
	}

	var wanted []uint64
	for _, number := range numbers {
		if FindBlock(fetched.Values, number) == nil && !c.isNullRound(number, fetched.Values) {
			wanted = append(wanted, number)
		}
	}
	if len(wanted) == 0 {
		return fetched, nil
	}

	// These blocks exist, so a null for one is a failure like any other.
	rest, err := c.blockBatch(wanted, full, budget).fetch(c)
	if err != nil {
		return fetched, err
	}
	for _, read := range rest.Values {
		fetched.Values = append(fetched.Values, read.Block)
	}
	slices.SortFunc(fetched.Values, func(a, b evm.Block) int { return cmp.Compare(a.Number, b.Number) })

	fetched.Origins = append(fetched.Origins, rest.Origins...)
	fetched.Bytes += rest.Bytes
	return fetched, nil
}

// Header returns one block without its transactions, or nil for a null round.
func (c *Client) Header(number uint64) (*evm.Block, error) {
	fetched, err := c.Blocks([]uint64{number}, false, 0)
	return FindBlock(fetched.Values, number), err
}

// TryHeader asks once for a header, for the sake of whoever records the transport. It keeps no result.
func (c *Client) TryHeader(number uint64) {
	b := c.blockBatch([]uint64{number}, false, 0)
	b.fetched.Values = make([]blockText, 1)

	a := c.newAttempt(b.method, b.what(0))
	if a.acquire() == nil {
		b.send(a, []int{0})
	}
}

// FindBlock returns the block with a number from a sorted list, or nil.
func FindBlock(blocks []evm.Block, number uint64) *evm.Block {
	i, found := searchBlocks(blocks, number)
	if !found {
		return nil
	}
	return &blocks[i]
}

func searchBlocks(blocks []evm.Block, number uint64) (int, bool) {
	return slices.BinarySearchFunc(blocks, number, func(b evm.Block, number uint64) int { return cmp.Compare(b.Number, number) })
}

// blocksIfAny leaves out the blocks that an endpoint says are not there.
func (c *Client) blocksIfAny(numbers []uint64, full bool, budget int) (Fetched[evm.Block], error) {
	b := c.blockBatch(numbers, full, budget)
	b.accept = func(f *Failure) (blockText, bool) {
		return blockText{}, f == nullResult || f.Class == NullRound
	}
	fetched, err := b.fetch(c)

	blocks := make([]evm.Block, 0, len(numbers))
	for _, read := range fetched.Values {
		if read.Hash != (evm.Hash{}) {
			blocks = append(blocks, read.Block)
		}
	}
	return Fetched[evm.Block]{Values: blocks, Origins: fetched.Origins, Bytes: fetched.Bytes}, err
}

// isNullRound reports whether the first block above a height is the child of the last block
// below it. Blocks that are in hand are not asked for again. If that cannot be shown, it is false.
func (c *Client) isNullRound(number uint64, inHand []evm.Block) bool {
	if c.head.pinned[number] != nil || number == 0 {
		return false
	}

	i, _ := searchBlocks(inHand, number)
	if i > 0 && i < len(inHand) && inHand[i].Parent == inHand[i-1].Hash {
		return true
	}

	// The height itself is asked for again, since its null may have been a passing failure.
	var above, below []uint64
	for distance := range uint64(maxNullRounds + 1) {
		above = append(above, number+distance)
		if distance < number {
			below = append(below, number-distance-1)
		}
	}

	child := c.firstBlockOf(above)
	if child == nil || child.Number == number {
		return false
	}
	parent := c.firstBlockOf(below)
	return parent != nil && child.Parent == parent.Hash
}

// firstBlockOf returns the block at the first of some heights that has one, or nil.
// It asks for ever more at once, or for one at a time if the transport lacks some.
func (c *Client) firstBlockOf(heights []uint64) *evm.Block {
	for count := 2; len(heights) > 0; {
		asked := heights[:min(count, len(heights))]
		fetched, err := c.blocksIfAny(slices.Sorted(slices.Values(asked)), false, 0)
		if env.IsMiss(err) && len(asked) > 1 {
			count = 1
			continue
		}
		if err != nil {
			return nil
		}

		for _, height := range asked {
			if block := FindBlock(fetched.Values, height); block != nil {
				return block
			}
		}
		heights = heights[len(asked):]
		count *= 8
	}
	return nil
}

// blockText is a block with its JSON, which is valid only while the answer is being checked.
type blockText struct {
	evm.Block
	text []byte
}

// blockBatch asks by hash if all of the blocks are pinned.
func (c *Client) blockBatch(numbers []uint64, full bool, budget int) batch[blockText] {
	read := (*scanner).block
	if full {
		read = (*scanner).fullBlock
	}

	pinned := c.head.pinned
	byHash := !slices.ContainsFunc(numbers, func(number uint64) bool { return pinned[number] == nil })
	method := "eth_getBlockByNumber"
	if byHash {
		method = "eth_getBlockByHash"
	}

	return batch[blockText]{
		method: method,
		size:   len(numbers),
		budget: budget,
		params: func(i int, _ *endpoint) []byte {
			if byHash {
				return fmt.Appendf(nil, `["%s",%t]`, pinned[numbers[i]].Hash.Hex(), full)
			}
			return fmt.Appendf(nil, `["%#x",%t]`, numbers[i], full)
		},
		what: func(i int) string { return fmt.Sprintf("block %d", numbers[i]) },
		parse: func(s *scanner) blockText {
			start := s.pos
			block := read(s)
			return blockText{Block: block, text: s.data[start:s.pos]}
		},
		check: func(i int, b *blockText) error {
			if b.Number != numbers[i] || byHash && b.Hash != pinned[b.Number].Hash {
				return fmt.Errorf("it answered with block %d, %s", b.Number, b.Hash)
			}
			return nil
		},
	}
}
