package nest

import (
	"math"
	"slices"
	"strconv"

	"github.com/mynah-indexer/mynah/indexer/abi"
	"github.com/mynah-indexer/mynah/indexer/userfile"
)

func (b *builder) factories() {
	for i, f := range b.config.Factories {
		b.addFactory(at("factories", i), f)
	}
	if b.Err() != nil {
		return
	}
	// A template starts where its first factory can; nesting carries that down.
	for range b.Factories {
		for _, f := range b.Factories {
			f.Template.Start = min(f.Template.Start, max(f.Start, f.Watch.Start))
		}
	}
	for _, f := range b.Factories {
		f.Start = max(f.Start, f.Watch.Start)
	}
	for i, s := range b.Sources[len(b.config.Contracts):] {
		if s.Start == math.MaxUint64 {
			b.Failf(at("templates", i), "template %q would stay empty: no [[factories]] entry leads to it from a contract", s.Name)
		}
	}
}

func (b *builder) addFactory(place string, f factoryConfig) {
	if !b.require(place, "watch", f.Watch) || !b.require(place, "event", f.Event) ||
		!b.require(place, "child_param", f.ChildParam) || !b.require(place, "template", f.Template) {
		return
	}
	watch := b.findSource(place+".watch", "contract or template", f.Watch, func(*Source) bool { return true })
	template := b.findSource(place+".template", "template", f.Template, func(s *Source) bool { return s.Template })
	if watch == nil || template == nil {
		return
	}
	var known []string
	events := b.findEvents(place+".event", watch, f.Event)
	for _, event := range events {
		for i, p := range event.Inputs {
			known = append(known, paramName(p, i))
			if paramName(p, i) != f.ChildParam {
				continue
			}
			if p.Type.Kind != abi.Address {
				b.Failf(place+".child_param", "child_param %q is a %s, not an address", f.ChildParam, p.Type)
			}
			b.Factories = append(b.Factories, &Factory{Watch: watch, Template: template, Event: event, Param: i, Start: f.Start})
		}
	}
	if len(events) > 0 && !slices.Contains(known, f.ChildParam) {
		b.Failf(place+".child_param", "unknown parameter %q of %s%s", f.ChildParam, f.Event, userfile.Suggest(f.ChildParam, known))
	}
}

func paramName(p abi.Param, index int) string {
	if p.Name == "" {
		return "arg" + strconv.Itoa(index)
	}
	return p.Name
}
