package source

import (
	"github.com/mynah-indexer/mynah/indexer/decode"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/ipfs"
	"github.com/mynah-indexer/mynah/indexer/loop"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/rpc"
)

const (
	// WindowBudget is the size at which a window of several blocks is dropped for a shorter one.
	WindowBudget = 48 << 20
	// BlockBudget is the size that a window of one block may reach.
	BlockBudget = decode.MaxBatch
)

// Window is a range of blocks on its way to becoming rows.
type Window struct {
	From, To uint64

	// These hold what the sources said they need. Logs and Blocks are in chain order.
	Logs     []evm.Log
	Blocks   []evm.Block
	Receipts map[*evm.Transaction]evm.Receipt
	// Frames has a list for each of Blocks.
	Frames [][]evm.Frame

	// Batch has the rows that have been made so far.
	Batch  *rows.Batch
	Counts Counts
	// TooLarge says that a source stopped, because the rows had passed BlockBudget.
	TooLarge bool

	// These are for Source.Fetch.
	Loop     *loop.Loop
	State    *rpc.Client
	Gateways *ipfs.Client
	// CallProver, if set, makes the contract calls in the place of State.
	CallProver CallProver

	Nest *nest.Nest
	// callResults lets the sources of contract calls share equal calls.
	callResults map[evm.Call]evm.CallResult
}

// Budget is the most bytes that the window may take. Past it, a source returns rpc.ErrOverBudget.
func (w *Window) Budget() int {
	if w.From == w.To {
		return BlockBudget
	}
	return WindowBudget
}

// Table returns the window's rows of one table.
func (w *Window) Table(schema *rows.Schema) *rows.Table {
	return w.Batch.Tables[w.Nest.TableIndex(schema)]
}

func (w *Window) tally(t decode.Tally) {
	w.Counts.Raw += t.Raw
	w.Counts.DirtyAddresses += t.DirtyAddresses
	w.TooLarge = w.TooLarge || t.TooLarge
}

// Counts is how much of the chain's data was irregular, and was dealt with.
type Counts struct {
	// Raw counts the logs and calls that were kept undecoded.
	Raw int `json:"kept_raw"`
	// DirtyAddresses counts those that had bits set above an address.
	DirtyAddresses int `json:"dirty_addresses"`
	Duplicates     int `json:"duplicate_logs"`
	// WithoutCID counts the values that should have named a document, and did not.
	WithoutCID int `json:"values_without_cid"`
}

// Add counts in another window.
func (c *Counts) Add(more Counts) {
	c.Raw += more.Raw
	c.DirtyAddresses += more.DirtyAddresses
	c.Duplicates += more.Duplicates
	c.WithoutCID += more.WithoutCID
}
