package nest

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/mynah-indexer/mynah/indexer/abi"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/userfile"
)

// contractConfig is a [[contracts]] entry.
type contractConfig struct {
	Alias string `toml:"alias"`
	// Address is one address, a list of them or the name of a file.
	Address    any     `toml:"address"`
	StartBlock uint64  `toml:"start_block,omitempty"`
	EndBlock   *uint64 `toml:"end_block"`
	eventsConfig
}

// templateConfig is a [[templates]] entry.
type templateConfig struct {
	Name   string `toml:"name"`
	Filter string `toml:"filter,omitempty"`
	eventsConfig
}

// eventsConfig is the keys that contracts and templates share.
type eventsConfig struct {
	// ABI is the name of a file, or a list of them.
	ABI     any            `toml:"abi"`
	Events  []string       `toml:"events,omitempty"`
	Filters []filterConfig `toml:"filters,omitempty"`
}

// NoEnd is the End of a source that goes on for ever.
const NoEnd = math.MaxUint64

// Source is a contract or a template.
type Source struct {
	Name     string
	Template bool
	// Addresses is sorted. It is empty for a template, and for a contract that is any emitter.
	Addresses []evm.Address
	// Start and End are the first and the last block that can hold one of its rows.
	Start uint64
	End   uint64
	// ByTopic asks for a template's logs by topic, however few its children are.
	ByTopic bool
	Events  []*Decoded

	// Called says that transactions sent to it are decoded, by Functions.
	// AnySelector says that the nest also wants those that no function matches.
	Called      bool
	AnySelector bool
	Functions   []*Decoded

	abi *abi.ABI
	// listed holds Addresses, if there are several.
	listed map[evm.Address]struct{}
	// addressText spells out Addresses, once: each checksum takes a hash, and each table's recipe has them all.
	addressText func() string
	// place is that of its entry in nest.toml.
	place string
}

// Lists reports whether an address is one of the source's Addresses.
func (s *Source) Lists(address *evm.Address) bool {
	if len(s.Addresses) == 1 {
		return s.Addresses[0] == *address
	}
	_, listed := s.listed[*address]
	return listed
}

// AnyEmitter reports whether the source is a contract that takes the logs of every address.
func (s *Source) AnyEmitter() bool { return !s.Template && len(s.Addresses) == 0 }

// HasFilters reports whether only some logs of one of its events count.
func (s *Source) HasFilters() bool {
	return slices.ContainsFunc(s.Events, func(event *Decoded) bool { return len(event.Filters) > 0 })
}

// Decoded is an event or a function with its table.
type Decoded struct {
	*abi.Entry
	Table *rows.Schema
	// First is the column of the first parameter. The others follow it.
	First int
	// Filters narrows the logs of an event.
	Filters Filters
}

func (b *builder) loadSources() {
	for i := range b.config.Contracts {
		b.addContract(at("contracts", i), &b.config.Contracts[i])
	}
	for i, c := range b.config.Templates {
		place := at("templates", i)
		b.requireIdentifier(place, "name", c.Name)

		// Its factories will bring the start down.
		template := &Source{Name: c.Name, Template: true, Start: math.MaxUint64, End: NoEnd, ByTopic: c.Filter == "topic0", place: place}
		b.addSource(template, c.eventsConfig)
	}
	b.refuseClashes("events", eventsOf)

	n := b.nest
	if slices.ContainsFunc(n.Sources, func(s *Source) bool { return len(s.Events) > 0 }) {
		n.LogsRaw = b.addTable("", "logs_raw", b.logFields(),
			field("topics", rows.JSON),
			field("data", rows.Hex),
			field("reason", rows.String),
		)
	}
}

func (b *builder) addContract(place string, c *contractConfig) {
	b.requireIdentifier(place, "alias", c.Alias)
	b.nest.starts = append(b.nest.starts, c.StartBlock)

	s := &Source{Name: c.Alias, Start: c.StartBlock, End: NoEnd, place: place}
	if c.EndBlock != nil {
		s.End = *c.EndBlock
	}
	if s.End < s.Start {
		b.failf(place+".end_block", "end_block %d is before start_block %d", s.End, s.Start)
	}

	if c.Address != nil {
		s.Addresses, c.Address = b.addresses(place+".address", c.Address)
	}
	if len(s.Addresses) > 1 {
		s.listed = make(map[evm.Address]struct{}, len(s.Addresses))
		for _, address := range s.Addresses {
			s.listed[address] = struct{}{}
		}
	}

	b.addSource(s, c.eventsConfig)
}

func (b *builder) addSource(s *Source, c eventsConfig) {
	s.addressText = sync.OnceValue(func() string { return fmt.Sprint(s.Addresses) })
	if b.sourceNames[strings.ToLower(s.Name)] {
		b.failf(s.place, "the name %q is used twice", s.Name)
		return
	}
	b.sourceNames[strings.ToLower(s.Name)] = true
	b.nest.Sources = append(b.nest.Sources, s)

	s.abi = b.loadABIs(s.place, c.ABI)
	if s.abi != nil {
		b.addEvents(s, c)
	}
}

// loadABIs returns the ABI in one file or in several, or nil after a mistake.
func (b *builder) loadABIs(place string, value any) *abi.ABI {
	items, places := oneOrMany(place+".abi", value)
	if value == nil || value == "" || len(items) == 0 {
		b.failf(place+".abi", "abi is missing")
		return nil
	}

	var files []string
	var parts []*abi.ABI
	for i, item := range items {
		file, isText := item.(string)
		if !isText {
			b.failf(places[i], "abi must be the name of a file in quotes, or a list of them")
			return nil
		}
		files = append(files, withSlashes(file))
		parts = append(parts, b.loadABI(places[i], files[i]))
	}
	if slices.Contains(parts, nil) {
		return nil
	}

	// Sources that name the same files share one ABI, in memory and in a bundle.
	key := strings.Join(files, "\x00")
	if b.abis[key] == nil {
		b.abis[key] = abi.Merge(parts...)
	}
	return b.abis[key]
}

func (b *builder) loadABI(place, file string) *abi.ABI {
	if known := b.abis[file]; known != nil {
		return known
	}

	data, err := b.nest.files.Read(file)
	if err != nil {
		b.failf(place, "cannot read the ABI, whose path is relative to the nest: %v", err)
		return nil
	}

	parse := abi.Parse
	if b.nest.rules == 1 {
		parse = abi.ParseVersion1
	}
	parsed, err := parse(data)
	if err != nil {
		b.failf(place, "%s: %v", b.nest.files.Path(file), err)
		return nil
	}

	for _, entry := range parsed.Unreadable {
		if entry.Type != "event" && entry.Type != "function" {
			b.notef("%s: the entry %.80q is left out: %v", b.nest.files.Path(file), entry.Name, entry.Err)
		}
	}
	b.abis[file] = parsed
	return parsed
}

// findSource resolves a name among the sources that pass the test.
func (b *builder) findSource(place, what, name string, test func(*Source) bool) *Source {
	var known []string
	for _, s := range b.nest.Sources {
		if !test(s) {
			continue
		}
		if s.Name == name {
			return s
		}
		known = append(known, s.Name)
	}

	b.failf(place, "unknown %s %q%s", what, name, userfile.Suggest(name, known))
	return nil
}

func identifySources(n *Nest, f *facts) {
	for _, s := range n.Sources {
		addresses := "any"
		if len(s.Addresses) > 0 {
			addresses = strings.Join(names(s.Addresses, func(a evm.Address) string { return fmt.Sprintf("%x", a[:]) }), ",")
		}
		f.add("source", s.Name, s.Template, addresses, s.Start, s.Called, s.AnySelector)
		if s.End != NoEnd {
			f.add("end", s.Name, s.End)
		}

		for _, event := range s.Events {
			event.identify(f)
		}
	}
}

func (d *Decoded) identify(f *facts) {
	f.add("decode", d.Table.Name, d.Signature, layout(d.Inputs))
	for _, filter := range d.Filters {
		f.add("filter", d.Table.Name, filter)
	}
}

func describeSources(n *Nest) []Description {
	var all []Description
	for _, s := range n.Sources {
		if len(s.Events) > 0 {
			all = append(all, s.describe(s.Events))
		}
	}
	return all
}

func (s *Source) describe(entries []*Decoded) Description {
	d := Description{Name: s.Name, Blocks: describeBlocks(s.Start, s.End)}
	switch {
	case s.Template:
		d.Origin = "its children"
	case s.AnyEmitter():
		d.Origin = "any"
	default:
		d.Origin = describeSet(names(s.Addresses, evm.Address.Hex))
	}

	d.Reads = strings.Join(names(entries, func(e *Decoded) string { return e.Signature + e.Filters.describe(e.Entry) }), " ")
	return d
}

func describeBlocks(start, end uint64) string {
	if end == NoEnd {
		return fmt.Sprintf("from %d", start)
	}
	return fmt.Sprintf("from %d to %d", start, end)
}

// describeSet spells out a short list, and counts the rest of a long one.
func describeSet(values []string) string {
	const most = 5
	text := strings.Join(values[:min(len(values), most)], ", ")
	if len(values) > most {
		text += fmt.Sprintf(" and %d more", len(values)-most)
	}
	return text
}
