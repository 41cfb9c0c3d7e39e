package nest

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/abi"
	"github.com/mynah-indexer/mynah/indexer/userfile"
)

// factoryConfig is a [[factories]] entry.
type factoryConfig struct {
	Watch      string `toml:"watch"`
	Event      string `toml:"event"`
	ChildParam string `toml:"child_param"`
	Template   string `toml:"template"`
	Start      uint64 `toml:"start,omitempty"`
}

// Factory says that an event of Watch announces children of Template.
type Factory struct {
	Watch    *Source
	Template *Source
	Event    *abi.Entry
	// Filters are those that Watch has for the event. A log that they drop announces nothing.
	Filters Filters
	// Param is the parameter that holds the children, and Fields the way to them
	// through its tuples. Every element of an array on that way counts.
	Param  int
	Fields []int
	// Start is the first block whose announcements count.
	Start uint64

	// childParam is the way as nest.toml spells it.
	childParam string
}

func (b *builder) loadFactories() {
	for i, c := range b.config.Factories {
		b.addFactory(at("factories", i), c)
	}
	if b.file.Err() != nil {
		return
	}

	// A template starts where its first factory can. Each round carries that down one level of nesting.
	factories := b.nest.Factories
	for range factories {
		for _, f := range factories {
			f.Template.Start = min(f.Template.Start, max(f.Start, f.Watch.Start))
		}
	}
	for _, f := range factories {
		f.Start = max(f.Start, f.Watch.Start)
	}

	for _, s := range b.nest.Sources {
		if s.Template && s.Start == math.MaxUint64 {
			b.failf(s.place, "template %q would stay empty: no [[factories]] entry leads to it from a contract", s.Name)
		}
	}
}

func (b *builder) addFactory(place string, c factoryConfig) {
	complete := b.require(place, "watch", c.Watch) &&
		b.require(place, "event", c.Event) &&
		b.require(place, "child_param", c.ChildParam) &&
		b.require(place, "template", c.Template)
	if !complete {
		return
	}

	watch := b.findSource(place+".watch", "contract or template", c.Watch, func(*Source) bool { return true })
	template := b.findSource(place+".template", "template", c.Template, func(s *Source) bool { return s.Template })
	if watch == nil || template == nil {
		return
	}
	if c.Start > watch.End {
		b.failf(place+".start", "start %d is after the end_block of %s, so no child would be found", c.Start, watch.Name)
	}

	// An overload that lacks the parameter announces nothing, but some overload must have it.
	steps := strings.Split(strings.ReplaceAll(c.ChildParam, "[]", ""), ".")
	events := b.findEvents(place+".event", watch, c.Event)
	var known []string
	for _, event := range events {
		if other := clashingEvent(event, events); other != nil && b.nest.rules > 1 {
			b.failf(place+".event", "%s and %s look the same on the chain; select only one, as with event = %q",
				event.Declaration(), other.Declaration(), event.Declaration())
			return
		}

		for i, name := range paramNames(event.Inputs) {
			known = append(known, name)
			if name != steps[0] {
				continue
			}

			fields, err := wayToChildren(event.Inputs[i], steps)
			if err != nil {
				b.failf(place+".child_param", "child_param %q %v", c.ChildParam, err)
			}
			b.nest.Factories = append(b.nest.Factories, &Factory{
				Watch:      watch,
				Template:   template,
				Event:      event,
				Filters:    watch.filtersOf(event),
				Param:      i,
				Fields:     fields,
				Start:      c.Start,
				childParam: c.ChildParam,
			})
		}
	}

	if len(events) > 0 && !slices.Contains(known, steps[0]) {
		b.failf(place+".child_param", "unknown parameter %q of %s%s", steps[0], c.Event, userfile.Suggest(steps[0], known))
	}
}

// wayToChildren follows the steps of a child_param, whose first names the parameter, down to addresses.
func wayToChildren(param abi.Param, steps []string) (fields []int, err error) {
	if param.Indexed && !param.Type.IsWord() {
		return nil, fmt.Errorf("is in an indexed %s, of which a log keeps only the hash", param.Type)
	}

	t := param.Type
	for _, step := range steps[1:] {
		tuple := t.Innermost()
		known := paramNames(tuple.Fields)
		i := slices.Index(known, step)
		if i < 0 {
			return nil, fmt.Errorf("names no field %q of %s%s", step, tuple, userfile.Suggest(step, known))
		}
		if slices.Contains(known[i+1:], step) {
			return nil, fmt.Errorf("could mean either of two fields named %q; rename one in the ABI", step)
		}

		fields = append(fields, i)
		t = tuple.Fields[i].Type
	}

	switch t.Innermost().Kind {
	case abi.Address:
		return fields, nil
	case abi.Tuple:
		example := strings.Join(steps, ".") + "." + cmp.Or(addressField(t.Innermost()), "field")
		return nil, fmt.Errorf("is a %s, not an address; name one of its fields, as in %q", t, example)
	default:
		return nil, fmt.Errorf("is a %s, not an address", t)
	}
}

// addressField returns the name of a tuple's first field that holds addresses, if it has one.
func addressField(tuple *abi.Type) string {
	for i, name := range paramNames(tuple.Fields) {
		if tuple.Fields[i].Type.Innermost().Kind == abi.Address {
			return name
		}
	}
	return ""
}

func (s *Source) filtersOf(event *abi.Entry) Filters {
	for _, decoded := range s.Events {
		if decoded.Entry == event {
			return decoded.Filters
		}
	}
	return nil
}

func identifyFactories(n *Nest, f *facts) {
	for _, factory := range n.Factories {
		child := fmt.Sprint(factory.Param)
		for _, field := range factory.Fields {
			child += fmt.Sprintf(".%d", field)
		}
		f.add("factory", factory.Watch.Name, factory.Event.Signature, layout(factory.Event.Inputs), child, factory.Template.Name, factory.Start)
	}
}

func describeFactories(n *Nest) []Description {
	var all []Description
	for _, f := range n.Factories {
		watch := f.Watch.describe(nil)
		all = append(all, Description{
			Name:   "children of " + f.Template.Name,
			Origin: f.Watch.Name + ": " + watch.Origin,
			Blocks: describeBlocks(f.Start, f.Watch.End),
			Reads:  f.childParam + " of " + f.Event.Signature + f.Filters.describe(f.Event),
		})
	}
	return all
}
