// Package nest reads and checks a nest: the folder that says what to index.
// It turns nest.toml and the ABI files into sources and table schemas.
package nest

import (
	"cmp"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/abi"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// Nest is a checked nest.
type Nest struct {
	Name, Chain string
	ChainID     uint64
	RPCURLs     []string
	Timestamps  bool
	// Finality is the depth at which blocks are final; nil asks the node.
	Finality *uint64
	Seal     Seal

	// Sources lists the contracts, then the templates.
	Sources   []*Source
	Factories []*Factory
	// Derived lists the sources that read other tables, each after its input.
	Derived []Derived
	Samples []*Call

	Entities []Entity
	// Tables is in the order of names, which is their order in a batch.
	Tables                                  []*rows.Schema
	LogsRaw, CallsRaw, Blocks, Transactions *rows.Schema

	// Notes is what the user should hear when the nest is loaded, a sentence each.
	Notes []string

	files  Files
	config *config
}

// Seal says where segments are cut.
type Seal struct{ Span, Rows, Bytes uint64 }

// DefaultSeal is that of a nest that sets none.
var DefaultSeal = Seal{100_000, 250_000, 32 << 20}

// Source is a contract or a template.
type Source struct {
	Name     string
	Template bool
	// Address is nil for a template, and for a contract that is any emitter.
	Address *evm.Address
	// Start is the first block that can hold one of its logs.
	Start uint64
	// ByTopic asks for a template's logs by topic, however few its children.
	ByTopic bool
	Events  []*Decoded
	// Called says that transactions sent to it are decoded, by Functions.
	// AnySelector says that the nest wants those that no function matches, too.
	Called, AnySelector bool
	Functions           []*Decoded

	abi *abi.ABI
}

// Decoded is an event or a function with its table.
type Decoded struct {
	*abi.Entry
	Table *rows.Schema
	// First is the column of the first parameter; the others follow it.
	First int
}

// Factory says that an event of Watch announces a child of Template.
type Factory struct {
	Watch, Template *Source
	Event           *abi.Entry
	Param           int
	Start           uint64
}

// Derived is a per-row call or a document source: exactly one is set.
type Derived struct {
	Call     *Call
	Document *Document
}

// FirstBlock is the lowest start that the nest gives a contract or a sampled call.
func (n *Nest) FirstBlock() uint64 {
	var starts []uint64
	for _, c := range n.config.Contracts {
		starts = append(starts, c.StartBlock)
	}
	for _, c := range n.config.Calls {
		if c.Start != nil {
			starts = append(starts, *c.Start)
		}
	}
	if len(starts) == 0 {
		return 0
	}
	return slices.Min(starts)
}

// TableIndex returns a table's position in Tables, and so in a batch.
func (n *Nest) TableIndex(table *rows.Schema) int {
	i, _ := slices.BinarySearchFunc(n.Tables, table, byName)
	return i
}

func byName(a, b *rows.Schema) int { return cmp.Compare(a.Name, b.Name) }
