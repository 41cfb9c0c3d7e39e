package reference

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// factory is one event that announces children.
type factory struct {
	watch    *emitter
	template *emitter
	event    *entry
	// param holds the children, and fields is the way to them through its tuples.
	param  param
	fields []string
	start  uint64
}

func newFactories(entries []factoryEntry, emitters []*emitter) ([]factory, error) {
	byName := map[string]*emitter{}
	for _, e := range emitters {
		byName[e.name] = e
	}

	var factories []factory
	for _, f := range entries {
		watch := byName[f.Watch]
		template := byName[f.Template]
		if watch == nil || template == nil || !template.isTemplate {
			return nil, fmt.Errorf("the factory of %q on %q names no such contract or template", f.Template, f.Watch)
		}

		way := strings.Split(strings.ReplaceAll(f.ChildParam, "[]", ""), ".")
		for _, event := range watch.eventsCalled(f.Event) {
			for _, p := range event.params {
				if p.name != way[0] {
					continue
				}
				factories = append(factories, factory{
					watch:    watch,
					template: template,
					event:    event,
					param:    p,
					fields:   way[1:],
					start:    max(f.Start, watch.start),
				})
			}
		}
	}
	return factories, nil
}

// discoveryStart leaves out factories that watch templates, as no child precedes a contract's announcement.
func discoveryStart(factories []factory, from uint64) uint64 {
	for _, f := range factories {
		if !f.watch.isTemplate {
			from = min(from, f.start)
		}
	}
	return from
}

// discover repeats until nothing is new, since a child may announce its own before it is announced.
func discover(factories []factory, block uint64, logs []*chainLog) {
	for grew := true; grew; {
		grew = false
		for _, f := range factories {
			known := len(f.template.addresses)
			for _, log := range logs {
				for _, child := range f.children(block, log) {
					f.template.addresses[child] = true
				}
			}
			grew = grew || len(f.template.addresses) > known
		}
	}
}

func (f *factory) children(block uint64, log *chainLog) []string {
	if block < f.start || log.Topics[0] != f.event.hash || !f.watch.covers(log.Address, block) || !f.watch.keeps(f.event, log) {
		return nil
	}
	announcement, ok := f.event.decode(log.Topics[1:], log.Data)
	if !ok {
		return nil
	}

	column := *announcement.row[f.param.column]
	if !f.param.valueType.isComposite() {
		return []string{column}
	}

	var value any
	_ = json.Unmarshal([]byte(column), &value) // It was written by renderJSON.
	return addressesIn(f.param.valueType, value, f.fields)
}

// addressesIn collects the addresses in a column's JSON that lie along some fields of its tuples.
func addressesIn(t *valueType, value any, fields []string) []string {
	switch v := value.(type) {
	case string:
		return []string{v}

	case map[string]any:
		return addressesIn(t.fields[slices.Index(t.names, fields[0])], v[fields[0]], fields[1:])

	case []any:
		if t.kind == kindTuple {
			i := slices.Index(t.names, fields[0])
			return addressesIn(t.fields[i], v[i], fields[1:])
		}

		var all []string
		for _, element := range v {
			all = append(all, addressesIn(t.element, element, fields)...)
		}
		return all
	}
	return nil
}
