package nest

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ethereum/go-ethereum/common"

	"github.com/mynah-indexer/mynah/indexer/abi"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/userfile"
)

// maxFilters bounds the entries of one source, each of which may take a request for every window.
const maxFilters = 100

// filterConfig is an entry of filters.
type filterConfig struct {
	Event string `toml:"event"`
	// Args has one value or a list for each of some indexed parameters.
	Args map[string]any `toml:"args,omitempty"`
}

// Filter selects logs by the three topics after the first. Each of its sets is
// sorted, and an empty one matches anything.
type Filter [3][]evm.Hash

// Matches reports whether a log has, for each set, one of its values.
func (f *Filter) Matches(log *evm.Log) bool {
	for i, set := range f {
		if len(set) == 0 {
			continue
		}
		if int(log.NumTopics) <= i+1 {
			return false
		}
		if _, found := slices.BinarySearchFunc(set, log.Topics[i+1], evm.Hash.Cmp); !found {
			return false
		}
	}
	return true
}

// Compare puts filters in an order that does not depend on how they were written.
func (f *Filter) Compare(other *Filter) int {
	return slices.CompareFunc(f[:], other[:], func(a, b []evm.Hash) int { return slices.CompareFunc(a, b, evm.Hash.Cmp) })
}

// Filters keeps the logs that match any of its entries. With no entry it keeps all.
type Filters []Filter

// Keeps reports whether a log passes.
func (f Filters) Keeps(log *evm.Log) bool {
	for i := range f {
		if f[i].Matches(log) {
			return true
		}
	}
	return len(f) == 0
}

func (f Filters) describe(event *abi.Entry) string {
	if len(f) == 0 {
		return ""
	}
	entries := names(f, func(filter Filter) string { return filter.describe(event) })
	return " [only if " + strings.Join(entries, "; or if ") + "]"
}

func (f *Filter) describe(event *abi.Entry) string {
	var conditions []string
	sets := f[:]
	for i, name := range paramNames(event.Inputs) {
		param := event.Inputs[i]
		if !param.Indexed {
			continue
		}

		values := names(sets[0], evm.Hash.Hex)
		if param.Type.Kind == abi.Address {
			values = names(sets[0], func(topic evm.Hash) string { return common.BytesToAddress(topic[:]).Hex() })
		}
		if len(values) > 0 {
			conditions = append(conditions, name+" is "+describeSet(values))
		}
		sets = sets[1:]
	}
	return strings.Join(conditions, " and ")
}

// loadFilters returns the filters of each event that some entry names.
func (b *builder) loadFilters(s *Source, entries []filterConfig) map[*abi.Entry]Filters {
	if len(entries) > maxFilters {
		b.failf(s.place+".filters", "filters has %d entries, and may have %d; one entry can list many values", len(entries), maxFilters)
		return nil
	}

	filtered := map[*abi.Entry]Filters{}
	for i, entry := range entries {
		place := at(s.place+".filters", i)
		if !b.require(place, "event", entry.Event) {
			continue
		}
		for _, event := range b.filterableEvents(place, s, entry) {
			filtered[event] = append(filtered[event], b.newFilter(place+".args", event, entry.Args))
		}
	}

	for event, filters := range filtered {
		slices.SortFunc(filters, func(a, b Filter) int { return a.Compare(&b) })
		filters = slices.CompactFunc(filters, func(a, b Filter) bool { return a.Compare(&b) == 0 })

		// An entry without args sorts first, and keeps every log.
		if filters[0].Compare(&Filter{}) == 0 {
			filters = nil
		}
		filtered[event] = filters
	}
	return filtered
}

// filterableEvents returns those of an entry's overloads that have all its args as indexed parameters.
func (b *builder) filterableEvents(place string, s *Source, entry filterConfig) []*abi.Entry {
	var fitting []*abi.Entry
	var problem error
	for _, event := range b.findEvents(place+".event", s, entry.Event) {
		if err := checkArgs(event, entry.Args); err != nil {
			problem = err
			continue
		}
		fitting = append(fitting, event)
	}

	if len(fitting) == 0 && problem != nil {
		b.failf(place+".args", "%v", problem)
	}
	return fitting
}

func checkArgs(event *abi.Entry, args map[string]any) error {
	known := paramNames(event.Inputs)
	for _, name := range slices.Sorted(maps.Keys(args)) {
		i := slices.Index(known, name)
		if i < 0 {
			return fmt.Errorf("unknown parameter %q of %s%s", name, event.Name, userfile.Suggest(name, known))
		}

		param := event.Inputs[i]
		if !param.Indexed {
			return fmt.Errorf("parameter %q of %s is not indexed, so a node cannot filter by it; use a view", name, event.Name)
		}
		if !param.Type.CanEncode() {
			return fmt.Errorf("parameter %q of %s is a %s; a filter takes integers, addresses, bools, bytes and strings", name, event.Name, param.Type)
		}
	}
	return nil
}

func (b *builder) newFilter(place string, event *abi.Entry, args map[string]any) Filter {
	var filter Filter
	known := paramNames(event.Inputs)
	topic := 0
	for i, param := range event.Inputs {
		if !param.Indexed {
			continue
		}

		// Of parameters with one name, the first is meant.
		name := known[i]
		if args[name] != nil && slices.Index(known, name) == i {
			filter[topic], args[name] = b.topics(place+"."+name, param.Type, args[name])
		}
		topic++
	}
	return filter
}

// topics returns the sorted topics for a parameter's values. It also returns the values as a bundle is to have them.
func (b *builder) topics(place string, t *abi.Type, value any) (set []evm.Hash, portable any) {
	if t.Kind == abi.Address {
		addresses, portable := b.addresses(place, value)
		for _, address := range addresses {
			set = append(set, common.BytesToHash(address[:]))
		}
		return set, portable
	}

	items, places := oneOrMany(place, value)
	if len(items) == 0 || len(items) > maxListed {
		b.failf(place, "a list must have from 1 to %d values", maxListed)
		return nil, value
	}
	for i, item := range items {
		topic, err := t.Topic(b.literal(places[i], item))
		if err != nil {
			b.failf(places[i], "%v", err)
		}
		set = append(set, topic)
	}

	slices.SortFunc(set, evm.Hash.Cmp)
	return slices.Compact(set), value
}
