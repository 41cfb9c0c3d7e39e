// Package decode turns chain data into rows. It neither fetches nor stores.
//
// A decoder is compiled once from a nest's ABIs, and then appends straight to
// the columns of a batch. Each kind of rows has a file: events.go for logs,
// calldata.go and blocks.go for block bodies, calls.go for contract calls and
// documents.go for IPFS documents. params.go and value.go read the ABI's encoding.
//
// The data comes from strangers, so three things always hold:
//
//   - Nothing panics, and output is bounded by a multiple of the input.
//   - A row is whole or absent. An input that matches a table but does not decode
//     is kept raw, with a reason.
//   - Rows depend only on the input and the nest, not on the order of the nest's
//     entries or on how blocks were grouped. Even a reason's words are stored, so
//     any change to them needs a new nest.DecodingVersion.
package decode

import (
	"errors"

	"github.com/mynah-indexer/mynah/indexer/abi"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// These texts are stored in the reason column, so they are part of the decoding rules.
var (
	errTopics    = errors.New("wrong number of topics")
	errShort     = errors.New("data is too short")
	errOffset    = errors.New("offset or length points outside the data")
	errRange     = errors.New("value is outside its type")
	errExpansion = errors.New("data expands beyond the limit")
	errUTF8      = errors.New("string is not valid UTF-8")
	errSelector  = errors.New("no function has this selector")
	errReverted  = errors.New("the call reverted")
	errNoResult  = errors.New("the result is empty")
)

// Offsets may point at the same bytes again and again, so a row may take only
// maxExpansion times the size of its data, and expansionSlack bytes more.
const (
	maxExpansion   = 16
	expansionSlack = 4096
)

// Params decodes the parameters of one event or function.
type Params struct {
	params []param
	// topics is how many a log must have, and headSize how many bytes of data at least.
	topics   int
	headSize int
}

// param says where one parameter lies and how it is stored.
type param struct {
	abiType *abi.Type
	column  rows.Type
	// topic is its place among the topics, or inData if its head is at offset in the data.
	topic  int
	offset int
}

const inData = -1

// hashType is what is left of an indexed string, bytes, array or tuple.
var hashType = &abi.Type{Kind: abi.FixedBytes, Size: abi.WordSize, HeadSize: abi.WordSize}

// Compile works out where each parameter lies and how it is stored.
func Compile(e *abi.Entry) *Params {
	p := &Params{}
	if !e.Anonymous {
		p.topics = 1
	}

	for _, input := range e.Inputs {
		next := param{abiType: input.Type, topic: inData, offset: p.headSize}
		if input.Indexed {
			next.topic = p.topics
			p.topics++
		} else {
			p.headSize += input.Type.HeadSize
		}

		if input.Indexed && !input.Type.IsWord() {
			next.abiType = hashType
		}
		next.column = nest.ColumnType(next.abiType)
		p.params = append(p.params, next)
	}
	return p
}

// Fields describes the columns that Decode fills, without their names.
func (p *Params) Fields() []rows.Field {
	fields := make([]rows.Field, len(p.params))
	for i := range p.params {
		fields[i].Type = p.params[i].column
	}
	return fields
}

// Flaws is what was wrong with values that were decoded all the same.
type Flaws struct {
	// DirtyAddress says that a word had bits set above its address.
	DirtyAddress bool
	InvalidUTF8  bool
}

// Decode appends one value to each column. A function has no topics. After an
// error the columns hold part of a row, and the caller must truncate them.
func (p *Params) Decode(topics []evm.Hash, data []byte, columns []rows.Column) (Flaws, error) {
	if topics != nil && len(topics) != p.topics {
		return Flaws{}, errTopics
	}
	if len(data) < p.headSize {
		return Flaws{}, errShort
	}

	r := reader{budget: maxExpansion*len(data) + expansionSlack}
	for i := range p.params {
		value, err := p.params[i].find(topics, data)
		if err != nil {
			return Flaws{}, err
		}
		if err := r.store(&p.params[i], value, &columns[i]); err != nil {
			return Flaws{}, err
		}
	}
	return r.flaws, nil
}

// find returns the bytes from the start of the parameter's value onwards.
func (p *param) find(topics []evm.Hash, data []byte) ([]byte, error) {
	switch {
	case p.topic == inData:
		return locate(p.abiType, data, p.offset)
	case p.topic < len(topics):
		return topics[p.topic][:], nil
	default:
		return nil, errTopics
	}
}
