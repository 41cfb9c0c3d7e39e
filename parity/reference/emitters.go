package reference

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"slices"
)

// emitter is a contract or a template.
type emitter struct {
	name       string
	isTemplate bool
	// addresses is a template's children so far, or a contract's own. A contract with none stands for any emitter.
	addresses map[string]bool
	start     uint64
	end       uint64
	rules     rules

	allEvents []*entry
	// events has those with a table, by first topic.
	events    map[string][]*entry
	filters   map[*entry][]filter
	functions []*entry
}

func newEmitters(n *nest, files map[string]string) ([]*emitter, error) {
	callColumns := fixedCallColumns
	if n.Extract.InternalCalls {
		callColumns = fixedFrameColumns
	}

	var emitters []*emitter
	for i, source := range slices.Concat(n.Contracts, n.Templates) {
		e := &emitter{
			name:       cmp.Or(source.Alias, source.Name),
			isTemplate: i >= len(n.Contracts),
			addresses:  map[string]bool{},
			start:      source.StartBlock,
			end:        math.MaxUint64,
			rules:      n.rules(),
		}
		if source.EndBlock != nil {
			e.end = *source.EndBlock
		}
		for _, address := range valuesOf(source.Address) {
			e.addresses[plainAddress(address)] = true
		}

		abiFile := cmp.Or(files[source.ABI], files[path.Clean(source.ABI)])
		if err := e.load(abiFile, source, callColumns); err != nil {
			return nil, fmt.Errorf("%s: %w", source.ABI, err)
		}
		emitters = append(emitters, e)
	}
	return emitters, nil
}

func (e *emitter) load(abiFile string, source sourceEntry, callColumns []string) (err error) {
	e.allEvents, err = e.rules.parseEntries(abiFile, "event", e.name+"__", fixedEventColumns)
	if err != nil {
		return err
	}
	e.functions, err = e.rules.parseEntries(abiFile, "function", e.name+"__call_", callColumns)
	if err != nil {
		return err
	}
	if err := e.loadFilters(source.Filters); err != nil {
		return err
	}

	var listed []*entry
	for _, name := range source.Events {
		listed = append(listed, e.eventsCalled(name)...)
	}

	e.events = map[string][]*entry{}
	for _, event := range e.allEvents {
		selected := len(source.Events) == 0 || slices.Contains(listed, event)
		filteredOut := len(source.Filters) > 0 && len(e.filters[event]) == 0
		if selected && !filteredOut {
			e.events[event.hash] = append(e.events[event.hash], event)
		}
	}
	return nil
}

// eventsCalled returns the events that a name or a signature stands for.
func (e *emitter) eventsCalled(nameOrSignature string) []*entry {
	// A bare name is no signature, and leaves this one empty.
	written, _ := parseSignature(nameOrSignature)

	var found []*entry
	for _, event := range e.allEvents {
		if event.name != nameOrSignature && event.signature != written.canonical {
			continue
		}
		if written.indexed != "" && written.indexed == event.indexed && !e.rules.original() {
			return []*entry{event}
		}
		found = append(found, event)
	}
	return found
}

// covers relies on blocks coming in order: a known child was created at or before the block.
func (e *emitter) covers(address string, block uint64) bool {
	anyEmitter := !e.isTemplate && len(e.addresses) == 0
	return e.start <= block && block <= e.end && (anyEmitter || e.addresses[address])
}
