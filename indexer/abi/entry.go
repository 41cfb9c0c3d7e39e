package abi

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/ethereum/go-ethereum/crypto"

	"github.com/mynah-indexer/mynah/indexer/evm"
)

// Entry is an event or a function.
type Entry struct {
	Name   string
	Inputs []Param
	// Outputs is set only by ParseSignature, from a returns clause.
	Outputs   []Param
	Anonymous bool
	Signature string
	// ID is an event's first topic. A function's selector is its first four bytes.
	ID evm.Hash
	// Defect, if set, says why no compiler can have made this signature. Its ID
	// would then match nothing on the chain, and its table would stay empty.
	Defect error
}

// Topics returns the number of topics in a log of this event.
func (e *Entry) Topics() int {
	topics := 1
	if e.Anonymous {
		topics = 0
	}
	for _, p := range e.Inputs {
		if p.Indexed {
			topics++
		}
	}
	return topics
}

// IndexedPositions returns the positions of the indexed parameters, written end to end.
func (e *Entry) IndexedPositions() string {
	var positions strings.Builder
	for i, p := range e.Inputs {
		if p.Indexed {
			positions.WriteString(strconv.Itoa(i))
		}
	}
	return positions.String()
}

// Declaration returns the signature with its indexed parameters marked, which
// tells apart events that share a signature.
func (e *Entry) Declaration() string {
	params := make([]string, len(e.Inputs))
	for i, p := range e.Inputs {
		params[i] = p.Type.name
		if p.Indexed {
			params[i] += " indexed"
		}
	}
	return e.Name + "(" + strings.Join(params, ",") + ")"
}

type entryJSON struct {
	Type      string      `json:"type"`
	Name      string      `json:"name"`
	Inputs    []paramJSON `json:"inputs"`
	Anonymous bool        `json:"anonymous,omitempty"`
}

var namePattern = regexp.MustCompile(`^[A-Za-z_$][\w$]*$`)

func (p parser) newEntry(raw entryJSON) (*Entry, error) {
	if !namePattern.MatchString(raw.Name) {
		return nil, fmt.Errorf("%.80q is not a Solidity name", raw.Name)
	}
	inputs, err := p.parseNamedParams(raw.Inputs)
	if err != nil {
		return nil, err
	}

	e := &Entry{Name: raw.Name, Inputs: inputs, Anonymous: raw.Anonymous, Signature: raw.Name + TypeList(inputs)}
	e.ID = crypto.Keccak256Hash([]byte(e.Signature))

	// A call has no topics, whatever its ABI says.
	if raw.Type == "function" && !p.version1 {
		e.Anonymous = false
		for i := range inputs {
			inputs[i].Indexed = false
		}
	}
	if e.Topics() > 4 {
		return nil, errors.New("it has more indexed parameters than a log has topics")
	}

	if !p.version1 {
		e.Defect = Defect(inputs)
	}
	return e, nil
}

// parseNamedParams reads parameters whose names become those of columns.
func (p parser) parseNamedParams(list []paramJSON) ([]Param, error) {
	for _, param := range list {
		if param.Name != "" && !namePattern.MatchString(param.Name) {
			return nil, fmt.Errorf("parameter %.80q is not a Solidity name", param.Name)
		}
	}
	return p.parseParams(list, 0)
}

// Defect returns the first reason why no compiler can have made the parameters, or nil.
func Defect(params []Param) error {
	var first error
	for _, p := range params {
		first = cmp.Or(first, p.Type.defect)
	}
	return first
}
