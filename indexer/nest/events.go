package nest

import (
	"slices"

	"github.com/mynah-indexer/mynah/indexer/abi"
	"github.com/mynah-indexer/mynah/indexer/userfile"
)

// addEvents gives a table to each event that a source selects.
func (b *builder) addEvents(s *Source, c eventsConfig) {
	filtered := b.loadFilters(s, c.Filters)

	selected := map[*abi.Entry]bool{}
	switch {
	case len(c.Events) > 0:
		for i, name := range c.Events {
			for _, event := range b.findEvents(at(s.place+".events", i), s, name) {
				selected[event] = true
			}
		}
	case len(c.Filters) > 0:
		for event := range filtered {
			selected[event] = true
		}
	default:
		for _, event := range b.allEvents(s) {
			selected[event] = true
		}
	}

	events := namedEvents(s.abi)
	suffixes := tableSuffixes(events)
	for i, event := range events {
		filters, hasFilters := filtered[event]
		switch {
		case hasFilters && !selected[event]:
			b.failf(s.place+".filters", "%s is in filters but not in events", event.Signature)
		case !selected[event]:
		case !hasFilters && len(filtered) > 0:
			b.failf(s.place+".filters", "no entry of filters matches %s, so its table would stay empty; to keep all its logs, add { event = %q }",
				event.Signature, event.Declaration())
		default:
			decoded := b.addDecoded(s.place, s.Name+"__"+suffixes[i], event, b.logFields())
			decoded.Filters = filters
			s.Events = append(s.Events, decoded)
		}
	}
}

// allEvents selects the events of a source that names none. No event is passed over without a word.
func (b *builder) allEvents(s *Source) []*abi.Entry {
	for _, unusable := range unusableEntries(s.abi, "event") {
		b.failf(s.place+".abi", "event %s of %s cannot be indexed: %v; correct the ABI, or list the events to index in `events`",
			unusable.Name, s.Name, unusable.Err)
	}
	for _, event := range s.abi.Events {
		if event.Anonymous {
			b.notef("event %s of %s is anonymous: no topic identifies its logs, so it gets no table", event.Name, s.Name)
		}
	}
	return namedEvents(s.abi)
}

// unusableEntries lists the events or the functions of an ABI that cannot be decoded.
func unusableEntries(a *abi.ABI, entryType string) []abi.Unreadable {
	var unusable []abi.Unreadable
	for _, entry := range a.Unreadable {
		if entry.Type == entryType {
			unusable = append(unusable, entry)
		}
	}

	entries := a.Functions
	if entryType == "event" {
		entries = namedEvents(a)
	}
	for _, entry := range entries {
		if entry.Defect != nil {
			unusable = append(unusable, abi.Unreadable{Type: entryType, Name: entry.Name, Err: entry.Defect})
		}
	}
	return unusable
}

// namedEvents returns the events that have their signature's hash as their first topic.
func namedEvents(a *abi.ABI) []*abi.Entry {
	return slices.DeleteFunc(slices.Clone(a.Events), func(e *abi.Entry) bool { return e.Anonymous })
}

// findEvents resolves a bare name to all its overloads, or a signature to one.
func (b *builder) findEvents(place string, s *Source, name string) []*abi.Entry {
	key := func(e *abi.Entry) string { return e.Name }
	written, err := abi.ParseSignature(name)
	if err == nil {
		key = func(e *abi.Entry) string { return e.Signature }
		name = written.Signature
	}

	for _, unusable := range unusableEntries(s.abi, "event") {
		if unusable.Name == name {
			b.failf(place, "event %s of %s cannot be indexed: %v", name, s.Name, unusable.Err)
			return nil
		}
	}

	events := namedEvents(s.abi)
	found := slices.DeleteFunc(slices.Clone(events), func(e *abi.Entry) bool { return key(e) != name })
	switch {
	case len(found) > 0:
	case slices.Contains(names(s.abi.Events, key), name):
		b.failf(place, "event %q is anonymous: no topic identifies its logs, so it cannot be indexed", name)
	default:
		b.failf(place, "unknown event %q in the ABI of %s%s", name, s.Name, userfile.Suggest(name, names(events, key)))
	}

	// Events that share a signature are told apart by what is marked as indexed.
	if written != nil && written.Topics() > 1 && b.nest.rules > 1 {
		exact := slices.IndexFunc(found, func(e *abi.Entry) bool { return e.Declaration() == written.Declaration() })
		if exact >= 0 {
			found = found[exact : exact+1]
		}
	}

	for _, event := range found {
		if event.Defect != nil {
			b.failf(place, "event %s of %s cannot be indexed: %v", event.Name, s.Name, event.Defect)
		}
	}
	return found
}
