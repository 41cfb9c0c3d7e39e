package abi

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// maxStructUses bounds what a few structs that each use the next twice could expand to.
const maxStructUses = 100_000

var structPattern = regexp.MustCompile(`(?s)^\s*struct\s+([A-Za-z_$][\w$]*)\s*\{(.*?)[;\s]*\}\s*;?\s*$`)

// structScope holds the structs that a list of signatures declares, as viem allows.
type structScope struct {
	// fields has each struct's fields, written as a list of parameters.
	fields map[string]string
	uses   int
}

// expandSignatures turns the strings in an ABI array, which ethers and viem call
// a human-readable ABI, into entries. An array with no string is returned as it is.
func expandSignatures(array json.RawMessage) (json.RawMessage, error) {
	var items []any
	if err := json.Unmarshal(array, &items); err != nil {
		return nil, err
	}

	// A struct may be declared after its first use.
	scope := structScope{fields: map[string]string{}}
	hasText := false
	items = slices.DeleteFunc(items, func(item any) bool {
		text, isText := item.(string)
		hasText = hasText || isText

		match := structPattern.FindStringSubmatch(text)
		if match != nil {
			scope.fields[match[1]] = strings.ReplaceAll(match[2], ";", ",")
		}
		return match != nil
	})
	if !hasText {
		return array, nil
	}

	for i, item := range items {
		text, isText := item.(string)
		if !isText {
			continue
		}
		entry, err := scope.parseEntry(text)
		if err != nil {
			return nil, err
		}
		items[i] = entry
	}
	return json.Marshal(items)
}

func (s *structScope) parseEntry(text string) (entryJSON, error) {
	d, err := s.parseDeclaration(text)
	if err != nil {
		return entryJSON{}, err
	}

	entry := d.entry
	switch {
	case entry.Type != "":
	case slices.Contains([]string{"constructor", "fallback", "receive"}, entry.Name):
		entry.Type = entry.Name
	case slices.ContainsFunc(entry.Inputs, func(p paramJSON) bool { return p.Indexed }):
		return entryJSON{}, fmt.Errorf("%.200q has indexed parameters, so write \"event\" before it", text)
	default:
		entry.Type = "function"
	}
	return entry, nil
}

// expandStruct replaces a struct's name in a parameter's type by a tuple of its fields.
func (s *structScope) expandStruct(param paramJSON, depth int) (paramJSON, error) {
	name, _, _ := strings.Cut(param.Type, "[")
	fields, isStruct := s.fields[name]
	if !isStruct {
		return param, nil
	}

	s.uses++
	if s.uses > maxStructUses {
		return param, fmt.Errorf("the structs expand to more than %d tuples", maxStructUses)
	}

	components, err := s.parseList(fields, depth+1)
	param.Type = "tuple" + strings.TrimPrefix(param.Type, name)
	param.Components = components
	return param, err
}
