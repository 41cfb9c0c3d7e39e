package nest

import (
	"math"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/abi"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/userfile"
)

func (b *builder) sources() {
	for i, c := range b.config.Contracts {
		place := at("contracts", i)
		b.identifier(place, "alias", c.Alias)
		s := &Source{Name: c.Alias, Start: c.StartBlock}
		if c.Address != nil {
			s.Address = new(b.address(place+".address", *c.Address))
		}
		b.addSource(place, s, c.ABI, c.Events)
	}
	for i, t := range b.config.Templates {
		place := at("templates", i)
		b.identifier(place, "name", t.Name)
		b.addSource(place, &Source{Name: t.Name, Template: true, Start: math.MaxUint64, ByTopic: t.Filter == "topic0"}, t.ABI, t.Events)
	}
	if slices.ContainsFunc(b.Sources, func(s *Source) bool { return len(s.Events) > 0 }) {
		b.LogsRaw = b.addTable("", "logs_raw", b.logFields(), field("topics", rows.JSON), field("data", rows.Hex), field("reason", rows.String))
	}
}

func (b *builder) addSource(place string, s *Source, abiFile string, selected []string) {
	if slices.ContainsFunc(b.Sources, func(other *Source) bool { return strings.EqualFold(other.Name, s.Name) }) {
		b.Failf(place, "the name %q is used twice", s.Name)
		return
	}
	b.Sources = append(b.Sources, s)
	if s.abi = b.loadABI(place, abiFile); s.abi == nil {
		return
	}
	events := namedEvents(s.abi)
	var chosen []*abi.Entry
	for i, name := range selected {
		chosen = append(chosen, b.findEvents(at(place+".events", i), s, name)...)
	}
	for _, e := range events {
		if len(selected) == 0 || slices.Contains(chosen, e) {
			s.Events = append(s.Events, b.addDecoded(place, s.Name+"__"+tableSuffix(e, events), e, b.logFields()))
		}
	}
}

func (b *builder) loadABI(place, file string) *abi.ABI {
	if !b.require(place, "abi", file) {
		return nil
	}
	file = strings.ReplaceAll(file, `\`, "/")
	if b.abis[file] == nil {
		data, err := b.files.Read(file)
		if err != nil {
			b.Failf(place+".abi", "cannot read the ABI, whose path is relative to the nest: %v", err)
			return nil
		}
		if b.abis[file], err = abi.Parse(data); err != nil {
			b.Failf(place+".abi", "%s: %v", b.files.Path(file), err)
		}
	}
	return b.abis[file]
}

func namedEvents(a *abi.ABI) []*abi.Entry {
	return slices.DeleteFunc(slices.Clone(a.Events), func(e *abi.Entry) bool { return e.Anonymous })
}

// findEvents resolves a bare name to all its overloads, or a signature to one.
func (b *builder) findEvents(place string, s *Source, name string) []*abi.Entry {
	key := func(e *abi.Entry) string { return e.Name }
	if parsed, err := abi.ParseSignature(name); err == nil {
		name, key = parsed.Signature, func(e *abi.Entry) string { return e.Signature }
	}
	events := namedEvents(s.abi)
	found := slices.DeleteFunc(slices.Clone(events), func(e *abi.Entry) bool { return key(e) != name })
	switch {
	case len(found) > 0:
	case slices.Contains(names(s.abi.Events, key), name):
		b.Failf(place, "event %q is anonymous: no topic identifies its logs, so it cannot be indexed", name)
	default:
		b.Failf(place, "unknown event %q in the ABI of %s%s", name, s.Name, userfile.Suggest(name, names(events, key)))
	}
	return found
}

// findSource resolves a name among the sources that pass the test.
func (b *builder) findSource(place, what, name string, test func(*Source) bool) *Source {
	var known []string
	for _, s := range b.Sources {
		if test(s) {
			if s.Name == name {
				return s
			}
			known = append(known, s.Name)
		}
	}
	b.Failf(place, "unknown %s %q%s", what, name, userfile.Suggest(name, known))
	return nil
}
