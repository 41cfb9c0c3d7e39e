package reference

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// emitter is a contract or a template.
type emitter struct {
	name      string
	address   string          // empty for a template, and for a contract that stands for any emitter
	start     uint64          // a contract's first block
	children  map[string]bool // a template's children so far; nil for a contract
	allEvents []*entry
	events    map[string][]*entry // those that have a table, by first topic
	functions []*entry
}

func newEmitters(n *nest, files map[string]string) ([]*emitter, error) {
	var emitters []*emitter
	for _, contract := range n.Contracts {
		e := &emitter{name: contract.Alias, address: strings.ToLower(contract.Address), start: contract.StartBlock}
		if err := e.load(files, contract.ABI, contract.Events); err != nil {
			return nil, fmt.Errorf("%s: %w", contract.ABI, err)
		}
		emitters = append(emitters, e)
	}
	for _, template := range n.Templates {
		e := &emitter{name: template.Name, children: map[string]bool{}}
		if err := e.load(files, template.ABI, template.Events); err != nil {
			return nil, fmt.Errorf("%s: %w", template.ABI, err)
		}
		emitters = append(emitters, e)
	}
	return emitters, nil
}

func (e *emitter) load(files map[string]string, abiPath string, selected []string) (err error) {
	abiFile, found := files[abiPath]
	if !found {
		abiFile = files[path.Clean(abiPath)]
	}
	if e.allEvents, err = parseEntries(abiFile, "event", e.name+"__", fixedEventColumns); err != nil {
		return err
	}
	e.events = map[string][]*entry{}
	for _, event := range e.allEvents {
		if len(selected) == 0 || slices.ContainsFunc(selected, event.answersTo) {
			e.events[event.hash] = append(e.events[event.hash], event)
		}
	}
	e.functions, err = parseEntries(abiFile, "function", e.name+"__call_", fixedCallColumns)
	return err
}

func (e *emitter) isTemplate() bool {
	return e.children != nil
}

// covers relies on blocks coming in order: a known child was created at or before the block.
func (e *emitter) covers(address string, block uint64) bool {
	if e.isTemplate() {
		return e.children[address]
	}
	return block >= e.start && (e.address == "" || e.address == address)
}
