package abi

import (
	"fmt"
	"regexp"
	"strings"
)

var (
	signaturePattern = regexp.MustCompile(`^\s*(?:function\s+|event\s+)?([A-Za-z_$][\w$]*)\s*\((.*)\)\s*$`)
	namePattern      = regexp.MustCompile(`^[A-Za-z_$][\w$]*$`)
)

// ParseSignature reads a signature as people write one, such as
// "balanceOf(address)" or "swap((uint a, bool b)[] steps)".
func ParseSignature(text string) (*Entry, error) {
	m := signaturePattern.FindStringSubmatch(text)
	if m == nil {
		return nil, fmt.Errorf("%q is not a signature such as \"balanceOf(address)\"", text)
	}
	inputs, err := splitParams(m[2], 0)
	if err != nil {
		return nil, fmt.Errorf("signature %q: %w", text, err)
	}
	return newEntry(entryJSON{Name: m[1], Inputs: inputs})
}

func splitParams(list string, depth int) ([]paramJSON, error) {
	if strings.TrimSpace(list) == "" {
		return nil, nil
	}
	if depth > maxDepth {
		return nil, fmt.Errorf("a type is nested more than %d deep", maxDepth)
	}
	var params []paramJSON
	open, start := 0, 0
	for i, c := range list + "," {
		switch {
		case c == '(':
			open++
		case c == ')':
			open--
		case c == ',' && open == 0:
			p, err := splitParam(strings.TrimSpace(list[start:i]), depth)
			if err != nil {
				return nil, err
			}
			params, start = append(params, p), i+1
		}
	}
	if open != 0 {
		return nil, fmt.Errorf("unbalanced parentheses in %q", list)
	}
	return params, nil
}

func splitParam(text string, depth int) (p paramJSON, err error) {
	if open, end := strings.IndexByte(text, '('), strings.LastIndexByte(text, ')'); open >= 0 && end > open {
		if p.Components, err = splitParams(text[open+1:end], depth+1); err != nil {
			return p, err
		}
		text = "tuple" + text[end+1:]
	}
	for i, word := range strings.Fields(text) {
		switch {
		case i == 0:
			p.Type = word
		case word == "indexed":
			p.Indexed = true
		default:
			p.Name = word
		}
	}
	return p, nil
}
