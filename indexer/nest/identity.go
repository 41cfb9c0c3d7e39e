package nest

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/abi"
)

// Identity hashes the settings that decide rows and cuts. Spelling, order,
// endpoints, finality, fetch hints and unused parts of an ABI do not count.
func (n *Nest) Identity() string {
	var facts []string
	add := func(parts ...any) { facts = append(facts, fmt.Sprintln(parts...)) }
	add("chain", n.ChainID, "seal", n.Seal.Span, n.Seal.Rows, n.Seal.Bytes)
	for _, t := range n.Tables {
		for i, f := range t.Fields {
			add("column", t.Name, i, f.Name, f.Type, f.Nullable)
		}
	}
	for _, s := range n.Sources {
		address := "any"
		if s.Address != nil {
			address = fmt.Sprintf("%x", s.Address[:])
		}
		add("source", s.Name, s.Template, address, s.Start, s.Called, s.AnySelector)
		for _, d := range slices.Concat(s.Events, s.Functions) {
			add("decode", d.Table.Name, d.Signature, layout(d.Inputs))
		}
	}
	for _, f := range n.Factories {
		add("factory", f.Watch.Name, f.Event.Signature, layout(f.Event.Inputs), f.Param, f.Template.Name, f.Start)
	}
	for _, c := range n.Samples {
		add("sample", c.Table.Name, c.Contract.Literal, fmt.Sprintf("%x", c.Calldata), c.Every, c.Start)
	}
	for _, derived := range n.Derived {
		if c := derived.Call; c != nil {
			add("call", c.Table.Name, c.On.Name, c.Function.Signature)
			for i, o := range append([]Operand{c.Contract}, c.Args...) {
				add("operand", c.Table.Name, i, o.Column, strconv.Quote(o.Literal))
			}
			continue
		}
		d := derived.Document
		add("document", d.Table.Name, d.On.Name, d.CIDColumn, fmt.Sprintf("%q %q", d.JSONKey, d.JSONMatch), d.Senders, d.MaxBytes, d.KeepContent)
		if d.Rows != nil {
			add("rows", d.Table.Name, d.Rows.Name, d.Keys, d.MaxRows)
		}
	}
	slices.Sort(facts)
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(slices.Compact(facts), ""))))
}

// layout spells out what a signature leaves out but rows depend on.
func layout(params []abi.Param) string {
	return strings.Join(names(params, func(p abi.Param) string {
		t := p.Type
		for t.Elem != nil {
			t = t.Elem
		}
		return fmt.Sprintf("%s/%t(%s)", p.Name, p.Indexed, layout(t.Fields))
	}), ",")
}
