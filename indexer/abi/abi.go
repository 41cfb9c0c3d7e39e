// Package abi reads contract ABIs into types and signatures.
//
// An ABI is a list of entries. Only events and functions matter here. Real
// files often hold entries that cannot be decoded, such as a library's function
// that takes an enum by its name. Such an entry does not spoil the file: it is
// kept with the reason, and package nest refuses it only if the nest needs it.
//
// This package does not use go-ethereum's abi package, which is the independent
// reference that the indexer's output is checked against.
package abi

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// ABI is the events and functions of a contract.
type ABI struct {
	Events    []*Entry
	Functions []*Entry
	// Unreadable lists the entries for which no signature could be worked out.
	Unreadable []Unreadable
	// JSON is the bare array of entries, without the artifact that it came in.
	JSON json.RawMessage
}

// Unreadable is an entry with a name or a type outside the standard.
type Unreadable struct {
	// Type is the entry's own word for what it is, such as "event".
	Type string
	Name string
	Err  error
}

// Parse reads a plain ABI array; a list of signatures; a Hardhat, Foundry,
// Truffle, hardhat-deploy, Sourcify or Tron file; or an Etherscan answer.
func Parse(data []byte) (*ABI, error) { return parser{}.parse(data) }

// ParseVersion1 is Parse as version 1 of the decoding rules had it, which stored
// tapes and datasets still need. It finds no defects, takes an entry's type only
// in lower case, and writes a tuple as an object even if a field's name repeats.
func ParseVersion1(data []byte) (*ABI, error) { return parser{version1: true}.parse(data) }

type parser struct {
	version1 bool
}

func (p parser) parse(data []byte) (*ABI, error) {
	array, err := unwrap(data, 0)
	if err != nil {
		return nil, err
	}
	array, err = expandSignatures(array)
	if err != nil {
		return nil, err
	}

	var entries []entryJSON
	if err := json.Unmarshal(array, &entries); err != nil {
		return nil, fmt.Errorf(`the ABI is not a list of {"type", "name", "inputs"} objects: %w`, err)
	}

	a := &ABI{JSON: array}
	for _, raw := range entries {
		p.addEntry(a, raw)
	}
	a.Events = withoutRepeats(a.Events)
	a.Functions = withoutRepeats(a.Functions)
	return a, nil
}

func (p parser) addEntry(a *ABI, raw entryJSON) {
	if !p.version1 {
		raw.Type = strings.ToLower(raw.Type)
	}
	// Early compilers left out the type of a function.
	if raw.Type == "" && raw.Name != "" {
		raw.Type = "function"
	}

	var list *[]*Entry
	switch raw.Type {
	case "event":
		list = &a.Events
	case "function":
		list = &a.Functions
	case "", "constructor", "error", "fallback", "receive":
		return
	default:
		err := fmt.Errorf("%.40q is not a type of entry", raw.Type)
		a.Unreadable = append(a.Unreadable, Unreadable{Type: raw.Type, Name: raw.Name, Err: err})
		return
	}

	entry, err := p.newEntry(raw)
	if err != nil {
		a.Unreadable = append(a.Unreadable, Unreadable{Type: raw.Type, Name: raw.Name, Err: err})
		return
	}
	*list = append(*list, entry)
}

// Merge joins several ABIs of one contract, such as a proxy's and those of its
// implementations. Of entries that differ only in their names for parameters, the first is kept.
func Merge(parts ...*ABI) *ABI {
	if len(parts) == 1 {
		return parts[0]
	}

	merged := &ABI{}
	var arrays []string
	for _, part := range parts {
		merged.Events = append(merged.Events, part.Events...)
		merged.Functions = append(merged.Functions, part.Functions...)
		merged.Unreadable = append(merged.Unreadable, part.Unreadable...)

		inside := strings.TrimSpace(string(part.JSON[1 : len(part.JSON)-1]))
		if inside != "" {
			arrays = append(arrays, inside)
		}
	}

	merged.Events = withoutRepeats(merged.Events)
	merged.Functions = withoutRepeats(merged.Functions)
	merged.JSON = json.RawMessage("[" + strings.Join(arrays, ",") + "]")
	return merged
}

// withoutRepeats drops the copies that merged ABIs of proxies and facets contain.
func withoutRepeats(entries []*Entry) []*Entry {
	type layout struct {
		signature, indexed string
		anonymous          bool
	}
	seen := map[layout]bool{}
	return slices.DeleteFunc(entries, func(e *Entry) bool {
		key := layout{signature: e.Signature, indexed: e.IndexedPositions(), anonymous: e.Anonymous}
		repeated := seen[key]
		seen[key] = true
		return repeated
	})
}
