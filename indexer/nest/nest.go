// Package nest reads and checks a nest: the folder that says what to index.
// docs/nests.md is its specification.
//
// Load turns nest.toml and the files that it names into a Nest, which has the
// schema of every table and says where each table's rows come from. Each kind of
// rows has one file here, with its section of nest.toml, its tables and its part
// of the identity. kinds.go lists them.
//
// Three things hold for every nest that loads:
//
//   - It needs no network, and nothing about it is found wrong later. Mistakes
//     are reported together, each with its line.
//   - Its Identity changes exactly when its rows or cuts could. Stored datasets and
//     tapes carry the identity, so a nest that uses no new key must keep its own.
//   - Its Bundle loads to the same identity, and holds no endpoint.
package nest

import (
	"cmp"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/rows"
)

// Nest is a checked nest.
type Nest struct {
	Name    string
	Chain   string
	ChainID uint64
	RPCURLs []string
	// Timestamps says that tables have the column block_timestamp.
	Timestamps bool
	// Finality is the depth at which blocks are final. If it is nil, the node is asked.
	Finality *uint64
	Seal     Seal

	// Sources lists the contracts, then the templates.
	Sources   []*Source
	Factories []*Factory
	// Samples lists the calls that are made every so many blocks.
	Samples []*Call
	// Derived lists what is made from the rows of other tables, each after the table that it reads.
	Derived  []Derived
	Entities []Entity

	// Tables is in the order of names, which is their order in a batch.
	Tables []*rows.Schema
	// Each of these tables is nil if the nest does not have it.
	LogsRaw      *rows.Schema
	CallsRaw     *rows.Schema
	Blocks       *rows.Schema
	Transactions *rows.Schema
	Receipts     *rows.Schema
	Traces       *Traces
	// OnlyForEvents keeps Transactions and Receipts to the transactions that logged one of the nest's events.
	OnlyForEvents bool
	// InternalCalls says that the tables of calldata have the calls at every depth, and not only transactions.
	InternalCalls bool

	// Notes is what the user should hear when the nest is loaded, a sentence each.
	Notes []string

	files  Files
	config *config
	// rules is the version of the decoding rules that the nest was loaded by.
	rules int
	// starts holds every first block that nest.toml gives.
	starts []uint64
	known  knownIdentity
}

// FirstBlock returns the lowest start that the nest gives a contract or a sampled call.
func (n *Nest) FirstBlock() uint64 {
	if len(n.starts) == 0 {
		return 0
	}
	return slices.Min(n.starts)
}

// TableIndex returns a table's position in Tables, and so in a batch.
func (n *Nest) TableIndex(table *rows.Schema) int {
	i, _ := slices.BinarySearchFunc(n.Tables, table, byName)
	return i
}

// Files returns where the nest was read from.
func (n *Nest) Files() Files { return n.files }

func byName(a, b *rows.Schema) int { return cmp.Compare(a.Name, b.Name) }
