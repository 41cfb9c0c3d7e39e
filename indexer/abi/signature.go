package abi

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// ParseSignature reads a signature as people write one, such as
// "balanceOf(address)" or "swap((uint a, bool b)[] steps) view returns (uint out)".
func ParseSignature(text string) (*Entry, error) {
	var scope structScope
	d, err := scope.parseDeclaration(text)
	if err != nil {
		return nil, err
	}

	var p parser
	entry, err := p.newEntry(d.entry)
	if err != nil {
		return nil, fmt.Errorf("signature %.200q: %w", text, err)
	}
	entry.Outputs, err = p.parseNamedParams(d.outputs)
	if err != nil {
		return nil, fmt.Errorf("signature %.200q: %w", text, err)
	}
	return entry, nil
}

// declaration is a signature taken apart. Its types have not been checked yet.
type declaration struct {
	entry   entryJSON
	outputs []paramJSON
}

var (
	// headPattern is what stands before the parameters.
	headPattern = regexp.MustCompile(`^\s*(?:(function|event|error)\s+)?([A-Za-z_$][\w$]*)\s*$`)
	// tailPattern is what may follow them: modifiers, a returns clause, and the gas that ethers writes.
	tailPattern = regexp.MustCompile(`(?s)^((?:\s*\b(?:anonymous|constant|external|nonpayable|override|payable|public|pure|view|virtual)\b)*)` +
		`\s*(?:returns\s*\((.*)\))?\s*(?:@\d+)?\s*;?\s*$`)
)

// typeModifiers may stand between a parameter's type and its name.
var typeModifiers = []string{"calldata", "memory", "payable", "storage"}

func (s *structScope) parseDeclaration(text string) (declaration, error) {
	before, inside, after, found := cutParentheses(text)
	head := headPattern.FindStringSubmatch(before)
	tail := tailPattern.FindStringSubmatch(after)
	if !found || head == nil || tail == nil {
		return declaration{}, fmt.Errorf("%.200q is not a signature such as \"balanceOf(address)\"", text)
	}

	inputs, inputsErr := s.parseList(inside, 0)
	outputs, outputsErr := s.parseList(tail[2], 0)
	if err := errors.Join(inputsErr, outputsErr); err != nil {
		return declaration{}, fmt.Errorf("signature %.200q: %w", text, err)
	}

	entry := entryJSON{
		Type:      head[1],
		Name:      head[2],
		Inputs:    inputs,
		Anonymous: strings.Contains(tail[1], "anonymous"),
	}
	return declaration{entry: entry, outputs: outputs}, nil
}

// cutParentheses splits text around its first opening parenthesis and the one that closes it.
func cutParentheses(text string) (before, inside, after string, found bool) {
	before, rest, _ := strings.Cut(text, "(")
	open := 1
	for i, c := range rest {
		switch c {
		case '(':
			open++
		case ')':
			open--
		}
		if open == 0 {
			return before, rest[:i], rest[i+1:], true
		}
	}
	return "", "", "", false
}

// parseList reads parameters that are set apart by commas.
func (s *structScope) parseList(list string, depth int) ([]paramJSON, error) {
	params := []paramJSON{}
	if strings.TrimSpace(list) == "" {
		return params, nil
	}
	if depth > maxDepth {
		return nil, errTooDeep
	}

	open := 0
	start := 0
	for i, c := range list + "," {
		switch {
		case c == '(':
			open++
		case c == ')':
			open--
		case c == ',' && open == 0:
			param, err := s.parseParam(list[start:i], depth)
			if err != nil {
				return nil, err
			}
			params = append(params, param)
			start = i + 1
		}
	}
	if open != 0 {
		return nil, fmt.Errorf("unbalanced parentheses in %.200q", list)
	}
	return params, nil
}

// parseParam reads one parameter, such as "address indexed to" or "tuple(uint a, bool b)[] steps".
func (s *structScope) parseParam(text string, depth int) (paramJSON, error) {
	var param paramJSON
	if _, inside, after, isTuple := cutParentheses(text); isTuple {
		components, err := s.parseList(inside, depth+1)
		if err != nil {
			return param, err
		}
		param.Components = components
		text = "tuple" + after
	}

	for i, word := range strings.Fields(text) {
		switch {
		case i == 0:
			param.Type = word
		case word == "indexed":
			param.Indexed = true
		case !slices.Contains(typeModifiers, word):
			param.Name = word
		}
	}
	return s.expandStruct(param, depth)
}
