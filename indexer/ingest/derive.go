package ingest

import (
	"cmp"
	"context"
	"encoding/hex"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/decode"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/rpc"
)

// waitingDocuments is how many of a window's documents may be sought at once,
// most of them perhaps only waiting to be asked for again.
const waitingDocuments = 128

// derive adds the rows that take contract calls and documents, each table after its source.
func (a *assembly) derive() error {
	if len(a.nest.Samples)+len(a.nest.Derived) == 0 {
		return nil
	}
	answers := map[evm.Call]evm.CallResult{}
	for _, call := range a.nest.Samples {
		questions := decode.SampleQuestions(call, a.from, a.to)
		if err := a.ask(questions, answers); err != nil {
			return err
		}
		for _, q := range questions {
			i, _ := slices.BinarySearchFunc(a.blocks, q.Block, func(b evm.Block, number uint64) int { return cmp.Compare(b.Number, number) })
			decode.AddSample(a.nest, a.table(call.Table), &a.blocks[i], q, answers[q.Call])
		}
	}
	for _, derived := range a.nest.Derived {
		var err error
		if derived.Call != nil {
			err = a.addRowCalls(derived.Call, answers)
		} else {
			err = a.addDocuments(derived.Document)
		}
		if err != nil {
			return err
		}
	}
	a.loop.Offload(func(context.Context) { a.prehash() })
	return nil
}

func (a *assembly) table(schema *rows.Schema) *rows.Table {
	return a.batch.Tables[a.nest.TableIndex(schema)]
}

// ask makes the calls that have no answer yet, each once.
func (a *assembly) ask(questions []decode.Question, answers map[evm.Call]evm.CallResult) error {
	var calls []evm.Call
	for _, q := range questions {
		if _, asked := answers[q.Call]; !asked {
			answers[q.Call], calls = evm.CallResult{}, append(calls, q.Call)
		}
	}
	fetched, err := a.state.Calls(calls, a.budget())
	for i, call := range calls {
		answers[call] = fetched.Values[i]
	}
	size := 0
	for _, q := range questions { // one answer can stand in many rows
		size += hex.EncodedLen(len(answers[q.Call].Data))
	}
	if err == nil && size > a.budget() {
		return rpc.ErrOverBudget
	}
	return err
}

func (a *assembly) addRowCalls(call *nest.Call, answers map[evm.Call]evm.CallResult) error {
	questions, err := decode.RowQuestions(call, a.table(call.On))
	if err == nil {
		err = a.ask(questions, answers)
	}
	if err != nil {
		return err
	}
	for _, q := range questions {
		decode.AddRowCall(a.table(call.Table), a.table(call.On), q, answers[q.Call])
	}
	return nil
}

func (a *assembly) addDocuments(d *nest.Document) error {
	mentions := decode.Mentions(d, a.table(d.On))
	if len(mentions) == 0 {
		return nil
	}
	var distinct []decode.Mention
	uses := map[string]int{}
	for _, m := range mentions {
		if uses[m.Name.String()]++; uses[m.Name.String()] == 1 {
			distinct = append(distinct, m)
		}
	}
	parsed, held := map[string]decode.Parsed{}, a.batch.Size()
	err := a.loop.Each(len(distinct), waitingDocuments, func(i int) error {
		name := distinct[i].Name
		document, err := a.documents.Get(name, d.MaxBytes, func() bool { return held > a.budget() })
		var p decode.Parsed
		if err == nil {
			a.loop.Offload(func(context.Context) { p = decode.ParseDocument(d, document, a.elements[d.Rows].Get()) })
		}
		if parsed[name.String()], held = p, held+uses[name.String()]*p.Size(); held > a.budget() {
			return rpc.ErrOverBudget
		}
		return err
	})
	if err == nil {
		a.loop.Offload(func(context.Context) { a.addMentions(d, mentions, parsed, uses) })
	}
	return err
}

// addMentions appends the rows of documents that have been parsed. uses counts each one's mentions.
func (a *assembly) addMentions(d *nest.Document, mentions []decode.Mention, parsed map[string]decode.Parsed, uses map[string]int) {
	total := 0
	for name, p := range parsed {
		total += uses[name] * p.Count
	}
	for _, m := range mentions {
		name, p := m.Name.String(), parsed[m.Name.String()]
		uses[name]--
		if decode.AddDocument(a.nest, d, a.batch, m, p, uses[name] == 0); p.Count > 0 && a.table(d.Rows).Len() == p.Count && total > p.Count {
			a.table(d.Rows).Reserve(float64(total) / float64(p.Count))
		}
		if uses[name] == 0 && p.Elements != nil && p.Elements.Columns[len(nest.PositionFields(d.On))].Len() > 0 {
			a.elements[d.Rows].Put(p.Elements)
		}
	}
}
