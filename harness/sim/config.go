package sim

import (
	"errors"
	"fmt"
	"slices"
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
	// Pairs is how many children the factory creates in the final blocks.
	Pairs uint64
	// Quiet is how many blocks pass before the first transfer or swap.
	Quiet uint64
	// Scale is the size of the QoS feed's documents, as a share of the real feed's.
	Scale float64

	// Sparse makes up the hashes of blocks and transactions instead of computing
	// them, so that a block costs nothing until it is asked for. Parent links,
	// blooms and receipts still agree, but the chain cannot be proven.
	Sparse bool
	// Bystanders adds logs of other contracts to most blocks, as on a real chain.
	// They make some blocks' blooms suggest the workload's logs where there are none.
	Bystanders bool

	// Narrowed gives the chain's nest a list of addresses, an end, filters and typed calls. It changes no block.
	Narrowed bool
	// Traced gives the nest traces and internal calls, and Receipts a table of receipts. They change no block.
	Traced   bool
	Receipts ReceiptRows

	// Quirks adds what some real chains do: log indexes that restart in each
	// transaction or are huge, logs with no transaction, and zero blooms.
	// A chain with quirks cannot be proven.
	Quirks bool
	// Strings adds an event whose text may hold NULs or bad UTF-8, lack its padding or have a wild offset.
	Strings bool
	// SystemLogs adds logs that are in no receipt and no bloom, as Hedera and
	// HyperEVM have. Each is a transfer from the zero address.
	SystemLogs bool
	// Polygon makes the chain claim Polygon's id. It implies SystemLogs.
	Polygon bool
	// NullRounds leaves some heights without a block, as on Filecoin.
	NullRounds bool
	// RepeatedTransactions makes some blocks list a transaction of the block before
	// them again, as on Moonbeam. Its only receipt is in the earlier block, and the
	// chain cannot be proven.
	RepeatedTransactions bool
}

const (
	maxBlocks       = 100_000_000
	maxSparseBlocks = 1_000_000_000
	maxPerBlock     = 20_000
)

// Check refuses a chain that cannot be generated.
func (c Config) Check() error {
	mostBlocks := uint64(maxBlocks)
	if c.Sparse {
		mostBlocks = maxSparseBlocks
	}

	switch {
	case !slices.Contains(Workloads, c.Workload):
		return fmt.Errorf("%w: the workload is one of %v, not %q", ErrConfig, Workloads, c.Workload)
	case c.Blocks < 1 || c.Blocks > mostBlocks:
		return fmt.Errorf("%w: it has from 1 to 100,000,000 blocks, or to 1,000,000,000 if it is sparse", ErrConfig)
	case c.Quiet >= c.Blocks:
		return fmt.Errorf("%w: at least one block must follow the quiet ones", ErrConfig)
	case max(c.Events, c.Pairs)/(c.Blocks-c.Quiet) > maxPerBlock:
		return fmt.Errorf("%w: a block has at most 20,000 events or new pairs on average", ErrConfig)
	case c.Workload == QoS && !(c.Scale >= 0.01 && c.Scale <= 4):
		return fmt.Errorf("%w: the scale is from 0.01 to 4", ErrConfig)
	case c.Pairs == 0 && c.Workload != ERC20 && c.Workload != QoS:
		return fmt.Errorf("%w: the %s workload needs at least one pair", ErrConfig, c.Workload)
	case c.Sparse && !c.logsOnlyOnSchedule():
		return fmt.Errorf("%w: a sparse chain has the erc20 or uniswap workload, with no odd strings or system logs", ErrConfig)
	case c.hasSystemLogs() && (c.Workload == Uniswap || c.Workload == QoS):
		return fmt.Errorf("%w: system logs need a workload with a token", ErrConfig)
	case c.Receipts == EventReceipts && c.Workload == QoS:
		return fmt.Errorf("%w: the qos workload has no events", ErrConfig)
	case c.NullRounds && c.Workload == QoS:
		return fmt.Errorf("%w: the qos workload has no null rounds", ErrConfig)
	}
	return nil
}

// logsOnlyOnSchedule reports whether the workload logs nothing in a block to
// which the schedule gives no event and no new pair.
func (c Config) logsOnlyOnSchedule() bool {
	return (c.Workload == ERC20 || c.Workload == Uniswap) && !c.Strings && !c.hasSystemLogs()
}

func (c Config) hasSystemLogs() bool { return c.SystemLogs || c.Polygon }

// ID is the chain's id.
func (c Config) ID() uint64 {
	if c.Polygon {
		return polygonChainID
	}
	return ChainID
}

// unfinal is how far the head is beyond the final block.
const unfinal = 64

// Head is the number of the latest block.
func (c Config) Head() uint64 { return c.AtOrBelow(c.Blocks + unfinal) }

// IsNullRound reports whether the chain has no block at a height. Null rounds
// come alone and in twos. The last final block is never one.
func (c Config) IsNullRound(height uint64) bool {
	return c.NullRounds && height != c.Blocks && (height%9 == 7 || height%27 == 17)
}

// AtOrBelow returns the highest block that is not above a height.
func (c Config) AtOrBelow(height uint64) uint64 {
	for c.IsNullRound(height) {
		height--
	}
	return height
}
