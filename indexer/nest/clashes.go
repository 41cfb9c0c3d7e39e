package nest

import (
	"slices"

	"github.com/mynah-indexer/mynah/indexer/abi"
	"github.com/mynah-indexer/mynah/indexer/evm"
)

// Two entries clash if the chain cannot tell them apart but they read the same
// bytes differently: events with one topic and as many indexed parameters, but
// other ones, or functions with one selector. A log or a call would then give a
// row in both tables, and one of the rows would be nonsense.

// wireForm is all that a log or a call shows of which entry it is.
type wireForm struct {
	id     evm.Hash
	topics int
}

func eventForm(e *abi.Entry) wireForm { return wireForm{id: e.ID, topics: e.Topics()} }

// reading is one way in which a source decodes a wire form.
type reading struct {
	source *Source
	entry  *abi.Entry
	form   wireForm
}

func eventsOf(s *Source) []reading {
	var readings []reading
	for _, event := range s.Events {
		readings = append(readings, reading{source: s, entry: event.Entry, form: eventForm(event.Entry)})
	}
	return readings
}

func functionsOf(s *Source) []reading {
	var readings []reading
	for _, function := range s.Functions {
		var form wireForm
		copy(form.id[:], function.ID[:4])
		readings = append(readings, reading{source: s, entry: function.Entry, form: form})
	}
	return readings
}

// refuseClashes refuses clashes among the sources' readings. The key is the one with which the user can choose.
func (b *builder) refuseClashes(key string, readingsOf func(*Source) []reading) {
	if b.nest.rules == 1 {
		return
	}

	// Thousands of contracts may share one ABI, so only readings that differ are compared.
	byForm := map[wireForm]map[string][]reading{}
	for _, s := range b.nest.Sources {
		for _, r := range readingsOf(s) {
			if byForm[r.form] == nil {
				byForm[r.form] = map[string][]reading{}
			}
			earlier := byForm[r.form]
			own := r.entry.Declaration()

			if other, found := findClash(r, own, earlier); found {
				b.failf(s.place, "%s of %s and %s of %s look the same on the chain, so one of their tables would get nonsense; "+
					"select only one, as with %s = [%q]", other.entry.Declaration(), other.source.Name, own, s.Name, key, own)
			}
			earlier[own] = append(earlier[own], r)
		}
	}
}

func findClash(r reading, own string, byDeclaration map[string][]reading) (reading, bool) {
	for declaration, readings := range byDeclaration {
		if declaration == own {
			continue
		}
		for _, other := range readings {
			if overlap(r.source, other.source) {
				return other, true
			}
		}
	}
	return reading{}, false
}

// overlap reports whether two sources are known to cover one address in one block.
// Nothing is known yet of a template's children, but any emitter covers them.
func overlap(a, b *Source) bool {
	switch {
	case a == b:
		return true
	case a.Template || b.Template:
		return a.AnyEmitter() || b.AnyEmitter()
	case a.End < b.Start || b.End < a.Start:
		return false
	case a.AnyEmitter() || b.AnyEmitter():
		return true
	default:
		return slices.ContainsFunc(a.Addresses, func(address evm.Address) bool { return b.Lists(&address) })
	}
}

// clashingEvent returns an event among the others that clashes with the given one, or nil.
func clashingEvent(event *abi.Entry, others []*abi.Entry) *abi.Entry {
	for _, other := range others {
		if other != event && eventForm(other) == eventForm(event) {
			return other
		}
	}
	return nil
}
