package faulty

import "time"

// Limits are the things that a provider always does. The zero value is an honest node with no limit.
type Limits struct {
	// These limits are refused with an error.

	// MaxBlocks is the widest range of eth_getLogs, and MaxLogs its longest answer.
	MaxBlocks, MaxLogs int
	// MaxAddresses is the longest list of addresses in a filter.
	MaxAddresses int
	// NeedsAddress refuses a filter that names no address, as publicnode does.
	NeedsAddress bool
	// MaxBatch is the most calls in a batch.
	MaxBatch int
	// CallsPerSecond is a budget against which each call in a batch counts. A call
	// beyond it is throttled as by Infura: within a batch, by a bare error with no id.
	CallsPerSecond int
	// NoFinalized refuses the finalized tag.
	NoFinalized bool
	// NoReceipts refuses eth_getBlockReceipts, and NoReceiptsByHash refuses eth_getTransactionReceipt.
	NoReceipts, NoReceiptsByHash bool
	// NoDebug refuses the debug_ methods, and NoTraceBlock refuses trace_block.
	NoDebug, NoTraceBlock bool

	// These limits lose logs in silence.

	// SilentCap cuts a list of logs to this length.
	SilentCap int
	// SilentBlocks answers only so many blocks of a range.
	SilentBlocks int
	// KeepsNewest makes both of those keep the end of the list or range instead of its beginning.
	KeepsNewest bool
	// PrunedBelow is the first block whose logs the node still has.
	PrunedBelow uint64
	// PrunedBlocks answers null for the earlier blocks themselves, apart from the genesis block.
	PrunedBlocks bool
	// PrunedReceipts is what it answers for the receipts of earlier blocks.
	PrunedReceipts PrunedReceipts
	// SpoilRate is the share of answers of logs that lack some, and Spoils says which.
	SpoilRate float64
	Spoils    Spoilage
	// SpoilsAlike gives the same question the same answer each time, as a cache does.
	SpoilsAlike bool

	// These describe what else the node lacks.

	// Blooms is what it puts in the place of the blooms of headers and receipts.
	Blooms Blooms
	// NoTimestamps leaves blockTimestamp out of logs.
	NoTimestamps bool
	// IndexedFrom is the first block whose receipts can be found by a transaction's
	// hash. Earlier ones are null, as in geth, but are still served by block.
	IndexedFrom uint64
	// NeverFinalizes answers the finalized and safe tags with block 0, as a fresh development chain does.
	NeverFinalizes bool

	// GasCap is the most gas that eth_call may have. Asking for more is refused,
	// unless LowersGas is set: then the call runs with the cap, and nothing says so.
	GasCap    uint64
	LowersGas bool
	// CallGas is the gas that every call needs. With less, it ends as "out of gas".
	CallGas uint64

	// These are dialects whose meaning is plain.

	// NullForNoLogs answers null in the place of an empty list of logs.
	NullForNoLogs bool
	// NullForNullRounds answers null, not an error, for a height that has no block.
	NullForNullRounds bool
	// KeepsRemovedLogs lists the logs of orphaned blocks too, marked as removed.
	KeepsRemovedLogs bool
	// ShortZeroTopics writes a topic of zeros as 0x.
	ShortZeroTopics bool
	// XDCAddresses begins addresses with xdc instead of 0x.
	XDCAddresses bool
	// ZeroForNoInput writes a transaction's empty input as 0x0.
	ZeroForNoInput bool

	// Latency is how long every request takes. LatencyPerBlock is added for each block of a range of logs.
	Latency, LatencyPerBlock time.Duration
}

// PrunedReceipts is what a pruned node answers for the receipts of a block whose logs are gone.
type PrunedReceipts string

const (
	// ReceiptsKept serves them all the same: only the index of logs is gone.
	ReceiptsKept PrunedReceipts = ""
	// ReceiptsEmpty answers an empty list by block, and null by hash.
	ReceiptsEmpty PrunedReceipts = "empty"
	// ReceiptsNull answers null.
	ReceiptsNull PrunedReceipts = "null"
	// ReceiptsRefused answers with an error.
	ReceiptsRefused PrunedReceipts = "refused"
)

// Spoilage is which logs a spoilt answer lacks.
type Spoilage string

const (
	// SomeLogs leaves out each log by the toss of a coin, and at least one.
	SomeLogs Spoilage = ""
	// OneLog leaves out a single log.
	OneLog Spoilage = "one"
	// AllLogs leaves an empty list.
	AllLogs Spoilage = "all"
)

// Blooms is how a node gives blooms.
type Blooms string

const (
	// TrueBlooms are the chain's own.
	TrueBlooms Blooms = ""
	// ZeroBlooms suggest that no block has a log.
	ZeroBlooms Blooms = "zero"
	// FullBlooms suggest that every block has every log.
	FullBlooms Blooms = "full"
	// NoBlooms leaves the field out.
	NoBlooms Blooms = "none"
)

// Fired counts, under these names, the answers that a limit has changed.
const (
	FiredMaxBlocks    Fault = "max-blocks"
	FiredMaxLogs      Fault = "max-logs"
	FiredMaxAddresses Fault = "max-addresses"
	FiredMaxBatch     Fault = "max-batch"
	FiredNeedsAddress Fault = "needs-address"
	FiredCallBudget   Fault = "call-budget"
	FiredSilentCap    Fault = "silent-cap"
	// FiredSilentBlocks and FiredPruned count a range that was narrowed, even if the rest of it had no logs.
	FiredSilentBlocks    Fault = "silent-blocks"
	FiredPruned          Fault = "pruned-history"
	FiredSpoilt          Fault = "spoilt-answers"
	FiredUnindexed       Fault = "unindexed-receipts"
	FiredGasRefused      Fault = "gas-refused"
	FiredOutOfGas        Fault = "out-of-gas"
	FiredNullForNoLogs   Fault = "null-for-no-logs"
	FiredRemovedLogs     Fault = "keeps-removed-logs"
	FiredShortZeroTopics Fault = "short-zero-topics"
	FiredXDCAddresses    Fault = "xdc-addresses"
	FiredZeroForNoInput  Fault = "zero-for-no-input"
)
