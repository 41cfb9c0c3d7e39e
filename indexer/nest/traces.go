package nest

import (
	"fmt"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// tracesConfig is the keys of [extract] for the table of call frames.
type tracesConfig struct {
	Traces bool `toml:"traces,omitempty"`
	// TraceAddresses is one address, a list of them or the name of a file.
	TraceAddresses any  `toml:"trace_addresses,omitempty"`
	OnlyEther      bool `toml:"only_ether_transfers,omitempty"`
}

// Traces is the table of call frames, and which frames it keeps.
type Traces struct {
	Table *rows.Schema
	// Addresses is sorted. If there are any, a frame must be from or to one of them.
	Addresses []evm.Address
	// OnlyEther says that a frame must move ether.
	OnlyEther bool
}

// Keeps reports whether a frame gives a row.
func (t *Traces) Keeps(frame *evm.Frame) bool {
	if t.OnlyEther && !frame.MovesEther() {
		return false
	}
	return len(t.Addresses) == 0 || t.lists(frame.From) || frame.To != nil && t.lists(*frame.To)
}

func (t *Traces) lists(address evm.Address) bool {
	_, found := slices.BinarySearchFunc(t.Addresses, address, evm.Address.Cmp)
	return found
}

// frameFields are the columns that place a frame on the chain.
func (b *builder) frameFields() []rows.Field {
	return append(b.txFields(), traceAddress)
}

var traceAddress = field("trace_address", rows.JSON)

func (b *builder) loadTraces() {
	c := &b.config.Extract.tracesConfig
	if !c.Traces {
		if c.TraceAddresses != nil {
			b.failf("extract.trace_addresses", "trace_addresses narrows the table traces, so it needs traces = true")
		}
		if c.OnlyEther {
			b.failf("extract.only_ether_transfers", "only_ether_transfers narrows the table traces, so it needs traces = true")
		}
		return
	}

	t := &Traces{OnlyEther: c.OnlyEther}
	if c.TraceAddresses != nil {
		t.Addresses, c.TraceAddresses = b.addresses("extract.trace_addresses", c.TraceAddresses)
	}
	t.Table = b.addTable("extract.traces", "traces", b.frameFields(),
		field("type", rows.String),
		field("from", rows.Address),
		nullable("to", rows.Address),
		field("value", rows.Wide),
		field("input", rows.Hex),
		field("success", rows.Bool),
	)
	b.nest.Traces = t
}

func identifyTraces(n *Nest, f *facts) {
	if n.Traces != nil {
		f.add("traces", n.Traces.OnlyEther, fmt.Sprintf("%x", n.Traces.Addresses))
	}
}

func recipeOfTraces(n *Nest, table *rows.Schema, f *facts) (input *rows.Schema, owns bool) {
	if n.Traces == nil || table != n.Traces.Table {
		return nil, false
	}
	identifyTraces(n, f)
	return nil, true
}

func describeTraces(n *Nest) []Description {
	t := n.Traces
	if t == nil {
		return nil
	}

	d := Description{Name: t.Table.Name, Origin: "any", Reads: "every frame"}
	if len(t.Addresses) > 0 {
		d.Origin = "from or to " + describeSet(names(t.Addresses, evm.Address.Hex))
	}
	if t.OnlyEther {
		d.Reads = "frames that move ether"
	}
	return []Description{d}
}
