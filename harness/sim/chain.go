// Package sim is a synthetic chain: seeded, generated as it is asked for, valid
// by Ethereum's hashing rules, and able to say which rows it should give.
//
// Any block's body can be made on its own. Its hash depends on all blocks
// before it, so the chain keeps one hash a block and nothing else.
package sim

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/big"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/ethereum/go-ethereum/trie"
	"github.com/holiman/uint256"

	"github.com/mynah-indexer/mynah/indexer/nest"
)

const (
	// ChainID marks all that is made from the chain as synthetic.
	ChainID = nest.SyntheticChainID

	genesisTime = 1_767_225_600 // 2026-01-01
	blockTime   = 5
	baseFee     = 7_000_000_000
)

// Workload names what happens on the chain.
type Workload string

const (
	// ERC20 is the transfers of one token.
	ERC20 Workload = "erc20"
	// Uniswap is a factory of pairs, with swaps in them.
	Uniswap Workload = "uniswap"
	// Mixed is both, with nested factories, NFTs, and logs that a nest must not take.
	Mixed Workload = "mixed"
	// Everything is Mixed with documents, and a nest that uses every kind of source.
	Everything Workload = "everything"
	// QoS is an oracle's feed of large documents. It ignores Events and Pairs.
	QoS Workload = "qos"
)

// Workloads lists them all.
var Workloads = []Workload{ERC20, Uniswap, Mixed, Everything, QoS}

// ErrConfig means that no such chain can be generated.
var ErrConfig = errors.New("cannot generate the chain")

// Config decides every byte of a chain.
type Config struct {
	Seed     uint64
	Workload Workload
	// Blocks is the number of the last final block. Activity starts at block 1.
	Blocks uint64
	// Events is how many transfers or swaps the final blocks hold, spread unevenly.
	Events uint64
	// Pairs is how many children the factory creates in them.
	Pairs uint64
	// Scale is the size of the QoS feed's documents, as a share of the real one's.
	Scale float64
	// Quirks adds what some real chains do: log indexes that restart in each
	// transaction or are huge, logs with no transaction, and zero blooms.
	// A chain with quirks cannot be proven.
	Quirks bool
	// Strings adds an event whose text may hold NULs or bad UTF-8, lack its padding or have a wild offset.
	Strings bool
	// Polygon makes it claim that chain's id, and have logs outside its receipts.
	Polygon bool
}

// Check refuses a chain that cannot be generated.
func (c Config) Check() error {
	switch {
	case !slices.Contains(Workloads, c.Workload):
		return fmt.Errorf("%w: the workload is one of %v, not %q", ErrConfig, Workloads, c.Workload)
	case c.Blocks < 1 || c.Blocks > 100_000_000:
		return fmt.Errorf("%w: it has from 1 to 100,000,000 blocks", ErrConfig)
	case c.Events/c.Blocks > 20_000 || c.Pairs/c.Blocks > 20_000:
		return fmt.Errorf("%w: a block has at most 20,000 events or new pairs on average", ErrConfig)
	case c.Workload == QoS && !(c.Scale >= 0.01 && c.Scale <= 4):
		return fmt.Errorf("%w: the scale is from 0.01 to 4", ErrConfig)
	case c.Pairs == 0 && c.Workload != ERC20 && c.Workload != QoS:
		return fmt.Errorf("%w: the %s workload needs at least one pair", ErrConfig, c.Workload)
	}
	return nil
}

// Chain is a generated chain. It is safe for concurrent use.
type Chain struct {
	Config
	mu     sync.Mutex
	hashes []common.Hash

	// Keep is how many logs to hold ready for serving, at about a kilobyte each.
	Keep     int64
	kept     atomic.Int64
	rendered sync.Map

	// Remember keeps every body and every answer about a block, which suits a small chain that is asked often.
	Remember   bool
	remembered sync.Map

	feed *feed
	// documents makes, by CID, those that generated blocks name.
	documents *sync.Map
	// calls holds the place of each transaction that was served in a block, to find its receipt.
	calls *sync.Map

	// forks lists where the chain has left those that it was forked from, in order.
	forks []fork
}

// New returns the chain of a config that passes Check.
func New(config Config) *Chain {
	c := &Chain{Config: config, documents: new(sync.Map), calls: new(sync.Map)}
	if c.Workload == QoS {
		c.feed = newFeed(config)
	}
	return c
}

// unfinal is how far the head is beyond the final block.
const unfinal = 64

// Head is the number of the latest block.
func (c *Chain) Head() uint64 { return c.Blocks + unfinal }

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

// body is a block before its place in the chain is known.
type body struct {
	number   uint64
	actions  []action
	txs      types.Transactions
	receipts types.Receipts
}

// ID is the chain's id.
func (c *Chain) ID() uint64 {
	if c.Polygon {
		return 137
	}
	return ChainID
}

func remember[T any](c *Chain, key any, build func() T) T {
	if known, ok := c.remembered.Load(key); ok {
		return known.(T)
	}
	value := build()
	if c.Remember {
		c.remembered.Store(key, value)
	}
	return value
}

func (c *Chain) body(number uint64) *body {
	return remember(c, number, func() *body { return c.makeBody(number) })
}

// stateSync returns the block's log that no receipt has, if there is one.
func (c *Chain) stateSync(b *body) (event, *types.Log) {
	if !c.Polygon || b.number%8 != 4 {
		return event{}, nil
	}
	e := emit(transfer, c.Token(), "token__transfer", uint256.Int{}, word(c.address("holder", b.number)), *uint256.NewInt(b.number))
	log := e.log()
	log.BlockNumber, log.BlockTimestamp, log.TxIndex, log.Index = b.number, Time(b.number), uint(len(b.txs)), 1000
	log.TxHash = crypto.Keccak256Hash(binary.BigEndian.AppendUint64([]byte("matic-bor-receipt-"), b.number), c.Hash(b.number).Bytes())
	return e, log
}

func (c *Chain) makeBody(number uint64) *body {
	b := &body{number: number, actions: c.actions(number)}
	var gas uint64
	logIndex := uint(0)
	if c.Quirks && number%11 == 0 {
		logIndex = 0xfffffffc
	}
	for i, a := range b.actions {
		tx := a.sign(number, c.salt(number), i)
		receipt := &types.Receipt{Type: tx.Type(), Status: types.ReceiptStatusSuccessful, GasUsed: 21_000 + 9_000*uint64(len(a.events)), Logs: []*types.Log{}}
		if a.reverted {
			receipt.Status = types.ReceiptStatusFailed
		}
		gas += receipt.GasUsed
		receipt.CumulativeGasUsed, receipt.TxHash, receipt.TransactionIndex = gas, tx.Hash(), uint(i)
		if c.Quirks && number%7 == 0 {
			logIndex = 0
		}
		for _, e := range a.events {
			log := e.log()
			log.BlockNumber, log.BlockTimestamp, log.TxHash, log.TxIndex, log.Index = number, Time(number), tx.Hash(), uint(i), logIndex
			if c.Quirks && number%13 == 0 && i == 0 {
				log.TxHash = common.Hash{}
			}
			receipt.Logs, logIndex = append(receipt.Logs, log), logIndex+1
		}
		receipt.Bloom = types.CreateBloom(receipt)
		b.txs, b.receipts = append(b.txs, tx), append(b.receipts, receipt)
	}
	return b
}

// Time is a block's timestamp.
func Time(block uint64) uint64 { return genesisTime + blockTime*block }

// header fills in all but the parent's hash.
func (c *Chain) header(b *body) *types.Header {
	h := &types.Header{
		UncleHash: types.EmptyUncleHash, Coinbase: c.address("miner", b.number%5), Root: common.BigToHash(new(big.Int).SetUint64(mix(c.Seed ^ b.number ^ c.salt(b.number)))),
		Difficulty: new(big.Int), Number: new(big.Int).SetUint64(b.number), GasLimit: 1 << 32, Time: Time(b.number),
		Extra: []byte("mynah synthetic"), BaseFee: big.NewInt(baseFee),
	}
	for _, r := range b.receipts {
		h.GasUsed = r.CumulativeGasUsed
	}
	if !c.Quirks || b.number%5 != 0 {
		h.Bloom = types.MergeBloom(b.receipts)
	}
	h.TxHash, h.ReceiptHash = types.DeriveSha(b.txs, trie.NewStackTrie(nil)), types.DeriveSha(b.receipts, trie.NewStackTrie(nil))
	return h
}

// Hash returns a block's hash. The first call for a block takes time in
// proportion to the blocks before it that have not been asked for.
func (c *Chain) Hash(number uint64) common.Hash {
	c.mu.Lock()
	defer c.mu.Unlock()
	for next := uint64(len(c.hashes)); next <= number; next = uint64(len(c.hashes)) {
		headers := make([]*types.Header, min(number-next+1, 512))
		var group sync.WaitGroup
		for worker, workers := 0, runtime.GOMAXPROCS(0); worker < workers; worker++ {
			group.Go(func() {
				for i := worker; i < len(headers); i += workers {
					headers[i] = c.header(c.body(next + uint64(i)))
				}
			})
		}
		group.Wait()
		for _, h := range headers {
			if n := len(c.hashes); n > 0 {
				h.ParentHash = c.hashes[n-1]
			}
			c.hashes = append(c.hashes, h.Hash())
		}
	}
	return c.hashes[number]
}

// number finds a block by its hash, among those that have been linked.
func (c *Chain) number(hash common.Hash) (uint64, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for number, h := range slices.Backward(c.hashes) {
		if h == hash {
			return uint64(number), true
		}
	}
	return 0, false
}

func (c *Chain) linkedHeader(b *body) *types.Header {
	h := c.header(b)
	if b.number > 0 {
		h.ParentHash = c.Hash(b.number - 1)
	}
	return h
}
