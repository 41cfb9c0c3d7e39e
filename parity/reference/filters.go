package reference

import "slices"

// filter has, for some places among a log's topics, the values that pass.
type filter map[int]map[string]bool

func (e *emitter) loadFilters(entries []filterEntry) error {
	e.filters = map[*entry][]filter{}
	for _, written := range entries {
		for _, event := range e.eventsCalled(written.Event) {
			if !canFilter(event, written.Args) {
				continue
			}

			f, err := newFilter(event, written.Args)
			if err != nil {
				return err
			}
			e.filters[event] = append(e.filters[event], f)
		}
	}
	return nil
}

func (e *entry) param(name string) (param, bool) {
	i := slices.IndexFunc(e.params, func(p param) bool { return p.name == name })
	if i < 0 {
		return param{}, false
	}
	return e.params[i], true
}

// canFilter reports whether an overload has all the args as indexed parameters of plain types.
func canFilter(event *entry, args map[string]any) bool {
	for name := range args {
		p, found := event.param(name)
		if !found || p.topic == 0 || p.valueType.isComposite() || p.valueType.kind == kindFixedPoint {
			return false
		}
	}
	return true
}

func newFilter(event *entry, args map[string]any) (filter, error) {
	f := filter{}
	for name, values := range args {
		p, _ := event.param(name)
		f[p.topic] = map[string]bool{}
		for _, value := range valuesOf(values) {
			topic, err := topicOf(p.valueType, value)
			if err != nil {
				return nil, err
			}
			f[p.topic][topic] = true
		}
	}
	return f, nil
}

func (f filter) passes(topics []string) bool {
	for place, allowed := range f {
		if place >= len(topics) || !allowed[topics[place]] {
			return false
		}
	}
	return true
}

// keeps reports whether a log of an event passes any of its filters, or the event has none.
func (e *emitter) keeps(event *entry, log *chainLog) bool {
	filters := e.filters[event]
	return len(filters) == 0 || slices.ContainsFunc(filters, func(f filter) bool { return f.passes(log.Topics) })
}
