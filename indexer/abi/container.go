package abi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// maxContainers is how deep an ABI may lie inside other JSON.
const maxContainers = 4

// containerKeys are the keys under which tools keep an ABI, or something that holds one.
var containerKeys = []string{"abi", "output", "result", "metadata", "entrys"}

var errNoABI = errors.New("found no ABI: give a plain ABI array, a list of signatures, a Hardhat, Foundry, Truffle, " +
	"hardhat-deploy or Sourcify file, or an Etherscan answer")

// unwrap digs the ABI array out of the containers that tools put around it.
func unwrap(data []byte, depth int) (json.RawMessage, error) {
	var value json.RawMessage
	if err := json.Unmarshal(data, &value); err != nil {
		syntax, isSyntax := errors.AsType[*json.SyntaxError](err)
		if isSyntax && depth == 0 {
			line := 1 + bytes.Count(data[:syntax.Offset], []byte("\n"))
			return nil, fmt.Errorf("line %d: not valid JSON: %w", line, err)
		}
		return nil, fmt.Errorf("it holds %.80q instead of an ABI", data)
	}
	if depth > maxContainers {
		return nil, errNoABI
	}

	inner := contentOf(value)
	switch {
	case inner != nil:
		return unwrap(inner, depth+1)
	case value[0] == '[':
		return value, nil
	default:
		return nil, errNoABI
	}
}

// contentOf returns what a container holds, or nil if the value is no container.
func contentOf(value json.RawMessage) []byte {
	switch value[0] {
	case '[':
		// Etherscan's getsourcecode answers with a list of one contract.
		var contracts []struct{ ABI json.RawMessage }
		if json.Unmarshal(value, &contracts) == nil && len(contracts) == 1 {
			return contracts[0].ABI
		}

	case '"':
		var text string
		if json.Unmarshal(value, &text) == nil {
			return []byte(text)
		}

	case '{':
		var object map[string]json.RawMessage
		if json.Unmarshal(value, &object) != nil {
			return nil
		}
		for _, key := range containerKeys {
			if inner, found := object[key]; found {
				return inner
			}
		}
	}
	return nil
}
