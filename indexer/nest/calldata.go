package nest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/abi"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/userfile"
)

// calldataConfig is the keys of [extract] for calls to the nest's contracts.
type calldataConfig struct {
	TopLevelCalls bool     `toml:"top_level_calls,omitempty"`
	InternalCalls bool     `toml:"internal_calls,omitempty"`
	Contracts     []string `toml:"contracts,omitempty"`
	Selectors     []string `toml:"selectors,omitempty"`
}

func (b *builder) loadCalldata() {
	c := b.config.Extract.calldataConfig
	if !c.TopLevelCalls && !c.InternalCalls {
		return
	}

	key := "top_level_calls"
	position := b.txFields()
	outcome := []rows.Field{nullable("tx_from", rows.Address), nullable("success", rows.Bool)}
	if c.InternalCalls {
		b.nest.InternalCalls = true
		key = "internal_calls"
		position = b.frameFields()
		outcome = append(outcome, field("call_type", rows.String), field("call_from", rows.Address), field("call_value", rows.Wide))
	}
	position = append(position, field("address", rows.Address))

	called := b.calledSources(c.Contracts)
	if len(called) == 0 && len(c.Contracts) == 0 {
		b.failf("extract."+key, "%s needs a contract with an address", key)
	}
	for _, s := range called {
		s.Called = true
		s.AnySelector = len(c.Selectors) == 0

		suffixes := tableSuffixes(s.abi.Functions)
		for i, function := range s.abi.Functions {
			listed := slices.ContainsFunc(c.Selectors, func(selector string) bool { return selects(selector, function) })
			if function.Defect == nil && (listed || s.AnySelector) {
				name := s.Name + "__call_" + suffixes[i]
				s.Functions = append(s.Functions, b.addDecoded("extract", name, function, position, outcome...))
			}
		}

		if s.AnySelector {
			for _, unusable := range unusableEntries(s.abi, "function") {
				b.notef("function %s of %s gets no table, and its calls go to calls_raw: %v", unusable.Name, s.Name, unusable.Err)
			}
		}
	}

	for i, selector := range c.Selectors {
		b.checkSelector(at("extract.selectors", i), selector, called)
	}
	b.refuseClashes("selectors", functionsOf)

	own := slices.Concat([]rows.Field{field("input", rows.Hex)}, outcome, []rows.Field{field("reason", rows.String)})
	b.nest.CallsRaw = b.addTable("extract", "calls_raw", position, own...)
}

// calledSources returns the named sources or, if none is named, every contract with an address.
func (b *builder) calledSources(named []string) []*Source {
	for i, name := range named {
		b.findSource(at("extract.contracts", i), "contract with an address", name, func(s *Source) bool { return !s.AnyEmitter() })
	}

	var called []*Source
	for _, s := range b.nest.Sources {
		if slices.Contains(named, s.Name) || len(named) == 0 && len(s.Addresses) > 0 {
			called = append(called, s)
		}
	}
	return called
}

// selects matches a function by its four bytes, its name or its signature.
func selects(selector string, function *abi.Entry) bool {
	if parsed, err := abi.ParseSignature(selector); err == nil {
		return parsed.ID == function.ID
	}
	digits := strings.TrimPrefix(strings.ToLower(selector), "0x")
	return selector == function.Name || digits == fmt.Sprintf("%x", function.ID[:4])
}

// checkSelector refuses a selector that gives no table, or that names a function which cannot be decoded.
func (b *builder) checkSelector(place, selector string, called []*Source) {
	var known []string
	used := false
	for _, s := range called {
		for _, unusable := range unusableEntries(s.abi, "function") {
			if unusable.Name == selector && b.nest.rules > 1 {
				b.failf(place, "function %s of %s cannot be decoded: %v", selector, s.Name, unusable.Err)
				return
			}
		}

		known = append(known, names(s.abi.Functions, func(e *abi.Entry) string { return e.Name })...)
		used = used || slices.ContainsFunc(s.Functions, func(d *Decoded) bool { return selects(selector, d.Entry) })
	}

	if !used {
		b.failf(place, "unknown function %q in the contracts' ABIs%s", selector, userfile.Suggest(selector, known))
	}
}

// isCalldata reports whether a table's rows are calls to the nest's contracts.
func (n *Nest) isCalldata(table *rows.Schema) bool {
	for _, s := range n.Sources {
		if slices.ContainsFunc(s.Functions, func(d *Decoded) bool { return d.Table == table }) {
			return true
		}
	}
	return table == n.CallsRaw
}

func identifyCalldata(n *Nest, f *facts) {
	for _, s := range n.Sources {
		for _, function := range s.Functions {
			function.identify(f)
		}
	}
}

func describeCalldata(n *Nest) []Description {
	var all []Description
	for _, s := range n.Sources {
		if !s.Called {
			continue
		}
		d := s.describe(s.Functions)
		d.Name = "calls to " + s.Name
		if n.InternalCalls {
			d.Name += " at any depth"
		}
		if s.AnySelector {
			d.Reads = strings.TrimSpace(d.Reads + " and any other call")
		}
		all = append(all, d)
	}
	return all
}
