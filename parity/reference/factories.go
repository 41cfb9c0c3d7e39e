package reference

import (
	"fmt"
	"slices"
)

// factory is one event that announces children.
type factory struct {
	watch    *emitter
	template *emitter
	event    *entry
	column   string
	start    uint64
}

func newFactories(entries []factoryEntry, emitters []*emitter) ([]factory, error) {
	byName := map[string]*emitter{}
	for _, e := range emitters {
		byName[e.name] = e
	}
	var factories []factory
	for _, f := range entries {
		watch, template := byName[f.Watch], byName[f.Template]
		if watch == nil || template == nil || !template.isTemplate() {
			return nil, fmt.Errorf("the factory of %q on %q names no such contract or template", f.Template, f.Watch)
		}
		for _, event := range watch.allEvents {
			at := slices.IndexFunc(event.params, func(p param) bool {
				return p.kind == kindAddress && (p.name == f.ChildParam || p.column == f.ChildParam)
			})
			if at >= 0 && event.answersTo(f.Event) {
				factories = append(factories, factory{watch, template, event, event.params[at].column, max(f.Start, watch.start)})
			}
		}
	}
	return factories, nil
}

// discoveryStart leaves out factories that watch templates, as no child precedes a contract's announcement.
func discoveryStart(factories []factory, from uint64) uint64 {
	for _, f := range factories {
		if !f.watch.isTemplate() {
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
			for _, log := range logs {
				if child, ok := f.child(block, log); ok && !f.template.children[child] {
					f.template.children[child] = true
					grew = true
				}
			}
		}
	}
}

func (f *factory) child(block uint64, log *chainLog) (string, bool) {
	if block < f.start || log.Topics[0] != f.event.hash || !f.watch.covers(log.Address, block) {
		return "", false
	}
	announcement, ok := f.event.decode(log.Topics[1:], log.Data)
	if !ok {
		return "", false
	}
	return *announcement.row[f.column], true
}
