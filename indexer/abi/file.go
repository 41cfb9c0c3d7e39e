package abi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/ethereum/go-ethereum/crypto"

	"github.com/mynah-indexer/mynah/indexer/evm"
)

// ABI is the events and functions of a contract.
type ABI struct {
	Events    []*Entry
	Functions []*Entry
	// JSON is the bare ABI array, without the artifact that it came in.
	JSON json.RawMessage
}

// Entry is an event or a function.
type Entry struct {
	Name      string
	Inputs    []Param
	Anonymous bool
	Signature string
	// ID is an event's first topic; a function's selector is its first four bytes.
	ID evm.Hash
}

// Topics is the number of topics in a log of this event.
func (e *Entry) Topics() int {
	n := 1
	if e.Anonymous {
		n = 0
	}
	for _, p := range e.Inputs {
		if p.Indexed {
			n++
		}
	}
	return n
}

type entryJSON struct {
	Type      string      `json:"type"`
	Name      string      `json:"name"`
	Inputs    []paramJSON `json:"inputs"`
	Anonymous bool        `json:"anonymous"`
}

func newEntry(raw entryJSON) (*Entry, error) {
	if !namePattern.MatchString(raw.Name) {
		return nil, fmt.Errorf("%q is not a Solidity name", raw.Name)
	}
	inputs, err := parseParams(raw.Inputs, 0)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", raw.Name, err)
	}
	for _, p := range inputs {
		if p.Name != "" && !namePattern.MatchString(p.Name) {
			return nil, fmt.Errorf("%s: parameter %q is not a Solidity name", raw.Name, p.Name)
		}
	}
	e := &Entry{Name: raw.Name, Inputs: inputs, Anonymous: raw.Anonymous, Signature: raw.Name + typeList(inputs)}
	e.ID = crypto.Keccak256Hash([]byte(e.Signature))
	if e.Topics() > 4 {
		return nil, fmt.Errorf("%s has more indexed parameters than a log has topics", raw.Name)
	}
	return e, nil
}

// Parse reads a plain ABI array; a Hardhat, Foundry, Truffle, hardhat-deploy
// or Sourcify file; or an Etherscan answer.
func Parse(data []byte) (*ABI, error) {
	array, err := unwrap(data, 0)
	if err != nil {
		return nil, err
	}
	var entries []entryJSON
	if err := json.Unmarshal(array, &entries); err != nil {
		return nil, fmt.Errorf("the ABI is not a list of {\"type\", \"name\", \"inputs\"} objects: %w", err)
	}
	a := &ABI{JSON: array}
	for _, raw := range entries {
		list := &a.Functions
		if raw.Type == "event" {
			list = &a.Events
		} else if raw.Type != "function" && (raw.Type != "" || raw.Name == "") {
			continue
		}
		e, err := newEntry(raw)
		if err != nil && raw.Type == "event" {
			return nil, fmt.Errorf("event %w", err)
		}
		// A library's functions take types that no call can carry, such as "Set storage".
		if err == nil && !slices.ContainsFunc(*list, e.sameLayout) {
			*list = append(*list, e)
		}
	}
	return a, nil
}

// sameLayout finds the repeats that merged ABIs of proxies and facets contain.
func (e *Entry) sameLayout(other *Entry) bool {
	return e.ID == other.ID && e.Anonymous == other.Anonymous &&
		slices.EqualFunc(e.Inputs, other.Inputs, func(a, b Param) bool { return a.Indexed == b.Indexed })
}

var errNoABI = errors.New("found no ABI: give a plain ABI array, a Hardhat, Foundry, Truffle, " +
	"hardhat-deploy or Sourcify file, or an Etherscan answer")

// unwrap digs the ABI array out of the containers that tools put around it.
func unwrap(data []byte, depth int) (json.RawMessage, error) {
	var value json.RawMessage
	if err := json.Unmarshal(data, &value); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok && depth == 0 {
			return nil, fmt.Errorf("line %d: not valid JSON: %w", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
		}
		return nil, fmt.Errorf("it holds %.80q instead of an ABI", data)
	}
	var (
		text   string
		object map[string]json.RawMessage
		source []struct{ ABI json.RawMessage } // Etherscan's getsourcecode
	)
	switch {
	case depth > 4:
	case value[0] == '[':
		if json.Unmarshal(value, &source) == nil && len(source) == 1 && source[0].ABI != nil {
			return unwrap(source[0].ABI, depth+1)
		}
		return value, nil
	case value[0] == '"' && json.Unmarshal(value, &text) == nil:
		return unwrap([]byte(text), depth+1)
	case json.Unmarshal(value, &object) == nil:
		for _, key := range []string{"abi", "output", "result", "metadata"} {
			if inner, ok := object[key]; ok {
				return unwrap(inner, depth+1)
			}
		}
	}
	return nil, errNoABI
}
