package decode

import (
	"fmt"

	"github.com/ethereum/go-ethereum/common"

	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// Question is a call that a row of a [[calls]] table waits for.
type Question struct {
	evm.Call
	// Row is the source row of a per-row call.
	Row int
}

// SampleQuestions returns a sampled call's questions for the blocks from to to.
func SampleQuestions(c *nest.Call, from, to uint64) (questions []Question) {
	for block := (max(from, c.Start) + c.Every - 1) / c.Every * c.Every; block <= to; block += c.Every {
		questions = append(questions, Question{Call: evm.Call{Block: block, To: common.HexToAddress(c.Contract.Literal), Data: string(c.Calldata)}})
	}
	return questions
}

// RowQuestions returns a per-row call's questions for the rows of its source.
func RowQuestions(c *nest.Call, source *rows.Table) (questions []Question, err error) {
	operands := append([]nest.Operand{c.Contract}, c.Args...)
	values := make([]string, len(operands))
rows:
	for row, block := range source.Blocks() {
		for i, o := range operands {
			if values[i] = o.Literal; o.Column < 0 {
				continue
			}
			if source.Columns[o.Column].IsNull(row) {
				continue rows
			}
			values[i] = source.Columns[o.Column].Format(source.Fields[o.Column].Type, row)
		}
		data, err := c.Function.EncodeCall(values[1:])
		if err != nil {
			return nil, fmt.Errorf("the call %s cannot be made for a row of block %d: %w; give its signature a type that fits the column", c.Table.Name, block, err)
		}
		questions = append(questions, Question{evm.Call{Block: block, To: common.HexToAddress(values[0]), Data: string(data)}, row})
	}
	return questions, nil
}

// copyPosition starts a row with the position of the row that it comes from, and returns the other columns.
func copyPosition(table, source *rows.Table, row int) []rows.Column {
	n := len(nest.PositionFields(source.Schema))
	for i := range n {
		table.Columns[i].AddFrom(&source.Columns[i], row, row+1)
	}
	return table.Columns[n:]
}

// AddRowCall appends the row of a per-row call.
func AddRowCall(table, source *rows.Table, q Question, result evm.CallResult) {
	addCall(copyPosition(table, source, q.Row), q, result)
}

// AddSample appends the row of a sampled call.
func AddSample(n *nest.Nest, table *rows.Table, block *evm.Block, q Question, result evm.CallResult) {
	addCall(blockPosition(table, n.Timestamps, block.Number, &block.Hash, block.Time), q, result)
}

func addCall(c []rows.Column, q Question, result evm.CallResult) {
	c[0].AddHex(q.To[:])
	c[1].AddHex([]byte(q.Data))
	addBytes(&c[2], result.Data)
	c[3].AddBool(result.Reverted)
}
