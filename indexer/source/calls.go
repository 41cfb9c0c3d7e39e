package source

import (
	"cmp"
	"encoding/hex"
	"fmt"

	"github.com/mynah-indexer/mynah/indexer/decode"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/rpc"
)

// callSources makes the tables of contract calls: those sampled every so many blocks, and those made for each row of another table.
func callSources(n *nest.Nest, _ decode.Family) []*Source {
	var sources []*Source
	for _, call := range n.Samples {
		sources = append(sources, sampledCall(call))
	}
	for _, derived := range n.Derived {
		if derived.Call != nil {
			sources = append(sources, perRowCall(derived.Call))
		}
	}
	return sources
}

func sampledCall(call *nest.Call) *Source {
	return &Source{
		Tables:     []*rows.Schema{call.Table},
		ReadsState: true,
		Headers: func(from, to uint64) []uint64 {
			var numbers []uint64
			for _, q := range decode.SampleQuestions(call, from, to) {
				numbers = append(numbers, q.Block)
			}
			return numbers
		},
		Fetch: func(w *Window) error { return addSamples(w, call) },
		Doubt: func(d *Doubts) { doubtResults(d, call) },
	}
}

func perRowCall(call *nest.Call) *Source {
	return &Source{
		Tables:     []*rows.Schema{call.Table},
		Input:      call.On,
		ReadsState: true,
		Fetch:      func(w *Window) error { return addRowCalls(w, call) },
		Doubt: func(d *Doubts) {
			operands := []int{call.Contract.Column}
			for _, arg := range call.Args {
				operands = append(operands, arg.Column)
			}
			if d.touches(call.On, operands...) {
				d.Add(call.Table, fromDoubtful)
			}
			doubtResults(d, call)
		},
	}
}

// CallProver makes a window's contract calls, and proves those that it can.
type CallProver interface {
	Calls(calls []evm.Call) ([]evm.CallResult, error)
	// Use notes that a call's result has become a row of a table.
	Use(table string, call evm.Call)
}

// CallStanding counts the rows of a table of calls whose results are proven, and those that are only recorded.
type CallStanding struct {
	Proven   uint64 `json:"proven"`
	Recorded uint64 `json:"recorded,omitempty"`
	// FirstDoubt says why the first of the recorded ones is not proven.
	FirstDoubt string `json:"first_doubt,omitempty"`
}

// Plus adds the rows of later blocks.
func (s CallStanding) Plus(later CallStanding) CallStanding {
	return CallStanding{
		Proven:     s.Proven + later.Proven,
		Recorded:   s.Recorded + later.Recorded,
		FirstDoubt: cmp.Or(s.FirstDoubt, later.FirstDoubt),
	}
}

// doubtResults marks a table's results unless every one of them is known to be proven.
func doubtResults(d *Doubts, call *nest.Call) {
	count := d.Rows[call.Table.Name]
	standing := d.Calls[call.Table.Name]

	switch {
	case standing.Recorded > 0:
		reason := fmt.Sprintf("the result of an eth_call in %d of %d rows; %s", standing.Recorded, count, standing.FirstDoubt)
		d.Add(call.Table, reason, call.AnswerColumns()...)
	case standing.Proven < count:
		d.Add(call.Table, "the result of an eth_call", call.AnswerColumns()...)
	}
}

func addSamples(w *Window, call *nest.Call) error {
	var questions []decode.Question
	for _, q := range decode.SampleQuestions(call, w.From, w.To) {
		// A null round has no block, and so no sample.
		if rpc.FindBlock(w.Blocks, q.Block) != nil {
			questions = append(questions, q)
		}
	}
	if err := w.ask(call.Table, questions); err != nil {
		return err
	}

	for _, q := range questions {
		decode.AddSample(w.Nest, w.Table(call.Table), rpc.FindBlock(w.Blocks, q.Block), q, w.callResults[q.Call])
	}
	return nil
}

func addRowCalls(w *Window, call *nest.Call) error {
	input := w.Table(call.On)
	questions, err := decode.RowQuestions(call, input)
	if err != nil {
		return err
	}
	if err := w.ask(call.Table, questions); err != nil {
		return err
	}

	for _, q := range questions {
		decode.AddRowCall(w.Table(call.Table), input, q, w.callResults[q.Call])
	}
	return nil
}

// ask makes the calls that the window has no result for yet, each once. Every question will give a row of the table.
func (w *Window) ask(table *rows.Schema, questions []decode.Question) error {
	if w.callResults == nil {
		w.callResults = map[evm.Call]evm.CallResult{}
	}

	var calls []evm.Call
	for _, q := range questions {
		if _, asked := w.callResults[q.Call]; !asked {
			w.callResults[q.Call] = evm.CallResult{}
			calls = append(calls, q.Call)
		}
	}

	results, err := w.makeCalls(calls)
	if err != nil {
		return err
	}
	for i, call := range calls {
		w.callResults[call] = results[i]
	}

	// One result can stand in many rows.
	size := 0
	for _, q := range questions {
		size += hex.EncodedLen(len(w.callResults[q.Call].Data))
	}
	if size > w.Budget() {
		return rpc.ErrOverBudget
	}

	if w.CallProver != nil {
		for _, q := range questions {
			w.CallProver.Use(table.Name, q.Call)
		}
	}
	return nil
}

func (w *Window) makeCalls(calls []evm.Call) ([]evm.CallResult, error) {
	if w.CallProver != nil {
		return w.CallProver.Calls(calls)
	}

	fetched, err := w.State.Calls(calls, w.Budget())
	return fetched.Values, err
}
