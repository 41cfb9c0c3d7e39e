package reference

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	callGas      = "0x2faf080"
	defaultEvery = 1000
)

var fixedResultColumns = []string{"address", "calldata", "result", "reverted", "reason"}

// ethCall is a [[calls]] entry.
type ethCall struct {
	table string
	every uint64
	start uint64
	// calldata is given, or else built from function.
	calldata string
	function signature
	// inputs are the contract and then the arguments: literals, or columns in braces.
	inputs []string
	// position and returns are set by place.
	position []string
	returns  valueGroup
}

func newEthCall(n *nest, c callEntry) (call *ethCall, err error) {
	contract := n.addressOf(c.Contract)
	if c.ContractColumn != "" {
		contract = "{" + c.ContractColumn + "}"
	}

	call = &ethCall{
		table:    c.Name,
		every:    cmp.Or(c.Every, defaultEvery),
		start:    c.Start,
		calldata: strings.ToLower(c.Calldata),
		inputs:   append([]string{contract}, valuesOf(c.Args)...),
	}
	if c.Signature != "" {
		call.function, err = parseSignature(c.Signature)
	}
	return call, err
}

// place names the typed columns, which depends on the position columns before them. It returns the table's shape.
func (c *ethCall) place(position []string) (map[string]shape, error) {
	c.position = position
	outputs := c.function.outputs
	types, err := rules(0).tupleOf(outputs)
	if err != nil {
		return nil, err
	}

	wanted := make([]wantedName, len(outputs))
	for i, output := range outputs {
		unnamed := "value" + strconv.Itoa(i)
		if len(outputs) == 1 {
			unnamed = "value"
		}
		wanted[i] = wantedName{name: cmp.Or(output.Name, unnamed), wide: types.fields[i].isWide()}
	}
	for i, column := range freeNames(slices.Concat(position, fixedResultColumns), wanted) {
		if err := c.returns.add(types.fields[i], column); err != nil {
			return nil, err
		}
	}

	bytesColumns := append(c.returns.bytesColumns(), "calldata", "result")
	return map[string]shape{c.table: {position: position, bytesColumns: bytesColumns}}, nil
}

// nextSample is the first sampled block from the given one on.
func (c *ethCall) nextSample(block uint64) uint64 {
	block = max(block, c.start)
	return block + (c.every-block%c.every)%c.every
}

func (c *ethCall) addSample(b *blockRows) error {
	if c.nextSample(b.number) != b.number {
		return nil
	}

	header, err := b.header()
	if err != nil {
		return err
	}
	return c.addFor(b, b.stamp(Row{}, header.Hash, header.Timestamp.value()), shape{})
}

func (c *ethCall) addFor(b *blockRows, origin Row, _ shape) error {
	inputs, err := fillColumns(c.inputs, origin)
	if err != nil || inputs == nil {
		return err
	}

	address := inputs[0]
	calldata := c.calldata
	if calldata == "" {
		arguments, err := pack(c.function.inputs.fields, inputs[1:])
		if err != nil {
			return fmt.Errorf("%s: %w", c.table, err)
		}
		calldata = c.function.selector() + strings.TrimPrefix(hexText(arguments), "0x")
	}

	result, err := b.ethCall(address, calldata)
	if err != nil {
		return err
	}

	row := positionOf(origin, c.position)
	row["address"] = &address
	row["calldata"] = &calldata
	row["result"] = result
	row["reverted"] = new(strconv.FormatBool(result == nil))
	values := c.typedValues(result)
	for _, column := range c.returns.columns {
		row[column] = values[column]
	}
	b.add(c.table, row)
	return nil
}

// typedValues decodes a result. It gives nil for a revert, and for a result that does not fit.
func (c *ethCall) typedValues(result *string) Row {
	if result == nil {
		return nil
	}
	data, err := hexBytes(*result)
	if err != nil || len(data) == 0 {
		return nil
	}

	// One word where one string is expected is a bytes32 with text in it.
	if len(data) == wordSize && len(c.returns.types) == 1 && c.returns.types[0].kind == kindString {
		text, padding, _ := bytes.Cut(data, []byte{0})
		if allZero(padding) && utf8.Valid(text) {
			return Row{c.returns.columns[0]: new(string(text))}
		}
	}

	d := decoded{row: Row{}}
	if !d.read(&c.returns, data) || d.dirtyAddress {
		return nil
	}
	return d.row
}

// fillColumns replaces each column in braces by its value. It gives nil if one is NULL.
func fillColumns(inputs []string, origin Row) ([]string, error) {
	filled := slices.Clone(inputs)
	for i, input := range inputs {
		if !strings.HasPrefix(input, "{") {
			continue
		}

		value, found := origin[strings.Trim(input, "{}")]
		if !found {
			return nil, fmt.Errorf("no column %s", input)
		}
		if value == nil {
			return nil, nil
		}
		filled[i] = *value
	}
	return filled, nil
}

// ethCall gives nil for a revert.
func (b *blockRows) ethCall(address, calldata string) (*string, error) {
	key := [2]string{address, calldata}
	if result, known := b.callResults[key]; known {
		return result, nil
	}

	request := map[string]string{"to": address, "data": calldata, "gas": callGas}
	result, err := ask[string](b.source, "eth_call", request, hexNumber(b.number))
	if err != nil && !errors.Is(err, ErrReverted) {
		return nil, err
	}

	if result != nil {
		*result = strings.ToLower(*result)
	}
	b.callResults[key] = result
	return result, nil
}
