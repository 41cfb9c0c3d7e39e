package duck

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/big"
	"slices"

	"github.com/duckdb/duckdb-go/v2"

	"github.com/mynah-indexer/mynah/indexer/query/exact"
)

// Opaque names a function of a text that is only ever planned. It fails when it is run,
// so DuckDB cannot work out its value in advance and leaves the call in the plan.
const Opaque = "opaque_text"

// textFunction is an SQL function from texts to a text, which gives NULL if any argument is NULL.
type textFunction struct {
	arity int
	// start returns the computation. It is called for each chunk of rows, so that the computation may keep buffers.
	start func() func(args []string) (string, error)
}

// registerFunctions makes the functions of package exact available on a connection.
func registerFunctions(connection *sql.Conn) error {
	functions := map[string]textFunction{Opaque: opaqueFunction()}
	for name, operator := range exact.Operators {
		functions[name] = operatorFunction(operator)
	}
	for name, key := range exact.Keys {
		functions[name] = keyFunction(key)
	}

	for name, function := range functions {
		if err := duckdb.RegisterScalarUDF(connection, name, function); err != nil {
			return err
		}
	}
	return nil
}

func opaqueFunction() textFunction {
	fail := func([]string) (string, error) { return "", errors.New(Opaque + " cannot be run") }
	return textFunction{arity: 1, start: func() func([]string) (string, error) { return fail }}
}

func keyFunction(key func(string) string) textFunction {
	compute := func(args []string) (string, error) { return key(args[0]), nil } //nolint:unparam // Other functions fail.
	return textFunction{arity: 1, start: func() func([]string) (string, error) { return compute }}
}

func operatorFunction(operator exact.Operator) textFunction {
	start := func() func([]string) (string, error) {
		var operands [2]big.Int
		var result big.Int
		var buffer []byte

		return func(args []string) (string, error) {
			for i, arg := range args {
				buffer = append(buffer[:0], arg...)
				if !exact.ParseInteger(&operands[i], buffer) {
					return "", fmt.Errorf("%.100q is not an integer", arg)
				}
			}
			if err := operator(&result, &operands[0], &operands[1]); err != nil {
				return "", err
			}
			return result.String(), nil
		}
	}
	return textFunction{arity: 2, start: start}
}

func (f textFunction) Config() duckdb.ScalarFuncConfig {
	text, _ := duckdb.NewTypeInfo(duckdb.TYPE_VARCHAR) // only nested types can fail
	return duckdb.ScalarFuncConfig{InputTypeInfos: slices.Repeat([]duckdb.TypeInfo{text}, f.arity), ResultTypeInfo: text}
}

func (f textFunction) Executor() duckdb.ScalarFuncExecutor {
	return duckdb.ScalarFuncExecutor{ChunkContextExecutor: f.runChunk}
}

func (f textFunction) runChunk(_ context.Context, chunk *duckdb.ChunkIteratorState) error {
	compute := f.start()
	args := make([]string, f.arity)

	// The iterator skips the rows that have a NULL.
	for row, err := range chunk.Rows() {
		if err != nil {
			return err
		}
		for i := range args {
			args[i], _ = (*row.GetValuePtr(i)).(string)
		}

		result, err := compute(args)
		if err != nil {
			return err
		}
		if err := row.SetResult(result); err != nil {
			return err
		}
	}
	return nil
}
