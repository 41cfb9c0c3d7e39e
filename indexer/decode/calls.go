package decode

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"github.com/ethereum/go-ethereum/common"

	"github.com/mynah-indexer/mynah/indexer/abi"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// Question is a call that a row of a [[calls]] table waits for.
type Question struct {
	evm.Call
	// Row is the source row of a per-row call.
	Row int

	// returns decodes the result. It is nil if the table has no typed columns.
	returns *Params
}

func compileReturns(c *nest.Call) *Params {
	if len(c.Returns) == 0 {
		return nil
	}
	return Compile(&abi.Entry{Inputs: c.Returns})
}

// SampleQuestions returns a sampled call's questions for a range of blocks.
func SampleQuestions(c *nest.Call, from, to uint64) []Question {
	contract := common.HexToAddress(c.Contract.Literal)
	calldata := string(c.Calldata)
	returns := compileReturns(c)

	var questions []Question
	first := (max(from, c.Start) + c.Every - 1) / c.Every * c.Every
	for block := first; block <= to; block += c.Every {
		questions = append(questions, Question{Call: evm.Call{Block: block, To: contract, Data: calldata}, returns: returns})
	}
	return questions
}

// RowQuestions returns a per-row call's questions for the rows of its source.
func RowQuestions(c *nest.Call, source *rows.Table) ([]Question, error) {
	operands := append([]nest.Operand{c.Contract}, c.Args...)
	values := make([]string, len(operands))
	returns := compileReturns(c)

	var questions []Question
	for row, block := range source.Blocks() {
		if !fillOperands(values, operands, source, row) {
			continue
		}

		calldata, err := c.Function.EncodeCall(values[1:])
		if err != nil {
			return nil, fmt.Errorf("the call %s cannot be made for a row of block %d: %w; give its signature a type that fits the column", c.Table.Name, block, err)
		}
		call := evm.Call{Block: block, To: common.HexToAddress(values[0]), Data: string(calldata)}
		questions = append(questions, Question{Call: call, Row: row, returns: returns})
	}
	return questions, nil
}

// fillOperands spells out each operand for a row. It reports false if one of them is NULL.
func fillOperands(values []string, operands []nest.Operand, source *rows.Table, row int) bool {
	for i, operand := range operands {
		if operand.Column < 0 {
			values[i] = operand.Literal
			continue
		}

		column := &source.Columns[operand.Column]
		if column.IsNull(row) {
			return false
		}
		values[i] = column.Format(source.Fields[operand.Column].Type, row)
	}
	return true
}

// AddRowCall appends the row of a per-row call.
func AddRowCall(table, source *rows.Table, q Question, result evm.CallResult) {
	addCall(copyPosition(table, source, q.Row), q, result)
}

// AddSample appends the row of a sampled call.
func AddSample(n *nest.Nest, table *rows.Table, block *evm.Block, q Question, result evm.CallResult) {
	addCall(addBlockPosition(table, n.Timestamps, block.Number, &block.Hash, block.Time), q, result)
}

func addCall(c []rows.Column, q Question, result evm.CallResult) {
	c[0].AddHex(q.To[:])
	c[1].AddHex([]byte(q.Data))
	addBytes(&c[2], result.Data)
	c[3].AddBool(result.Reverted)
	if q.returns != nil {
		addReturns(c[4:], q.returns, result)
	}
}

// addReturns fills a call's typed columns, and the reason that follows them.
func addReturns(c []rows.Column, returns *Params, result evm.CallResult) {
	values := c[:len(c)-1]
	reason := &c[len(c)-1]

	flaws, err := decodeReturns(values, returns, result)
	switch {
	case err != nil:
		for i := range values {
			values[i].Truncate(reason.Len())
			values[i].AddNull()
		}
		reason.AddString(err.Error())
	case flaws.InvalidUTF8:
		reason.AddString(errUTF8.Error())
	default:
		reason.AddNull()
	}
}

func decodeReturns(values []rows.Column, returns *Params, result evm.CallResult) (Flaws, error) {
	if result.Reverted {
		return Flaws{}, errReverted
	}
	if len(result.Data) == 0 {
		return Flaws{}, errNoResult
	}

	if len(values) == 1 && returns.params[0].abiType.Kind == abi.String {
		if text, isText := wordAsText(result.Data); isText {
			values[0].AddText(text)
			return Flaws{}, nil
		}
	}

	// An event's topic vouches for its types, but a function's selector says nothing of what it returns.
	flaws, err := returns.Decode(nil, result.Data, values)
	if err == nil && flaws.DirtyAddress {
		return flaws, errRange
	}
	return flaws, err
}

// wordAsText reads the bytes32 in which early tokens return their name and symbol: text, padded with zeros.
func wordAsText(data []byte) (text []byte, ok bool) {
	text = bytes.TrimRight(data, "\x00")
	return text, len(data) == wordSize && utf8.Valid(text) && bytes.IndexByte(text, 0) < 0
}
