// Package decode turns chain data into rows, with decoders compiled from the
// nest's ABIs. It neither fetches nor stores.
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
)

// Params decodes the parameters of one event or function.
type Params struct {
	steps    []step
	topics   int
	headSize int
}

type step struct {
	t      *abi.Type
	column rows.Type
	topic  int // or -1 for a parameter in the data
	offset int
}

// hashType is what is left of an indexed string, bytes, array or tuple.
var hashType = &abi.Type{Kind: abi.FixedBytes, Size: 32, HeadSize: 32}

// Compile works out where each parameter lies and how it is stored.
func Compile(e *abi.Entry) *Params {
	p := &Params{}
	if !e.Anonymous {
		p.topics = 1
	}
	for _, in := range e.Inputs {
		s := step{t: in.Type, topic: -1, offset: p.headSize}
		if in.Indexed {
			s.topic = p.topics
			p.topics++
			if !s.t.IsWord() {
				s.t = hashType
			}
		} else {
			p.headSize += s.t.HeadSize
		}
		s.column = nest.ColumnType(s.t)
		p.steps = append(p.steps, s)
	}
	return p
}

// Fields describes the columns that Decode fills, without their names.
func (p *Params) Fields() []rows.Field {
	fields := make([]rows.Field, len(p.steps))
	for i, s := range p.steps {
		fields[i].Type = s.column
	}
	return fields
}

// Flaws is what was wrong with values that were decoded all the same.
type Flaws struct {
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
	// Offsets may point at the same bytes again and again; this bounds the output.
	r := reader{budget: 16*len(data) + 4096}
	for i := range p.steps {
		s, c := &p.steps[i], &columns[i]
		var value []byte
		var err error
		if s.topic >= 0 {
			value = topics[s.topic][:]
		} else if value, err = locate(s.t, data, s.offset); err != nil {
			return Flaws{}, err
		}
		if err := r.store(s, value, c); err != nil {
			return Flaws{}, err
		}
	}
	return r.Flaws, nil
}
