package reference

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

const (
	callGas      = "0x2faf080"
	defaultEvery = 1000
)

// ethCall is a [[calls]] entry.
type ethCall struct {
	table    string
	every    uint64
	start    uint64
	calldata string
	encoder  *encoder // nil if calldata is given
	inputs   []string // the contract, then the arguments: literals, or columns in braces
}

func newEthCall(n *nest, c callEntry) (call *ethCall, err error) {
	call = &ethCall{
		table:    c.Name,
		every:    cmp.Or(c.Every, defaultEvery),
		start:    c.Start,
		calldata: strings.ToLower(c.Calldata),
		inputs:   []string{n.addressOf(c.Contract)},
	}
	if c.ContractColumn != "" {
		call.inputs[0] = "{" + strings.Trim(c.ContractColumn, "{}") + "}"
	}
	for _, arg := range c.Args {
		call.inputs = append(call.inputs, fmt.Sprint(arg))
	}
	if c.Signature != "" {
		call.encoder, err = newEncoder(c.Signature)
	}
	return call, err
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
	return c.addFor(b, b.stamp(Row{}, header.Hash, header.Timestamp.value()), shape{position: blockColumns})
}

func (c *ethCall) addFor(b *blockRows, origin Row, originShape shape) error {
	inputs, err := fillColumns(c.inputs, origin)
	if err != nil || inputs == nil {
		return err
	}
	address, calldata := strings.ToLower(inputs[0]), c.calldata
	if c.encoder != nil {
		if calldata, err = c.encoder.calldata(inputs[1:]); err != nil {
			return fmt.Errorf("%s: %w", c.table, err)
		}
	}
	result, err := b.ethCall(address, calldata)
	if err != nil {
		return err
	}
	row := b.positionOf(origin, originShape.position)
	row["address"], row["calldata"] = &address, &calldata
	row["result"], row["reverted"] = result, new(strconv.FormatBool(result == nil))
	b.add(c.table, row)
	return nil
}

// fillColumns replaces each column in braces by its value. It gives nil if one is NULL.
func fillColumns(inputs []string, origin Row) ([]string, error) {
	filled := make([]string, len(inputs))
	for i, input := range inputs {
		filled[i] = input
		if !strings.HasPrefix(input, "{") || !strings.HasSuffix(input, "}") {
			continue
		}
		value, found := origin[input[1:len(input)-1]]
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
