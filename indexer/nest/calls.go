package nest

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ethereum/go-ethereum/common/hexutil"

	"github.com/mynah-indexer/mynah/indexer/abi"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

const defaultEvery = 1000

// callConfig is a [[calls]] entry.
type callConfig struct {
	Name           string  `toml:"name"`
	Contract       string  `toml:"contract,omitempty"`
	Calldata       string  `toml:"calldata,omitempty"`
	Every          *uint64 `toml:"every"`
	Start          *uint64 `toml:"start"`
	On             string  `toml:"on,omitempty"`
	ContractColumn string  `toml:"contract_column,omitempty"`
	Signature      string  `toml:"signature,omitempty"`
	Args           []any   `toml:"args,omitempty"`
}

// Call is a table of contract calls. It is sampled if On is nil, and else has a call for each row of On.
type Call struct {
	Table    *rows.Schema
	Contract Operand
	// Returns, if the signature gives it, is decoded into the columns after reverted.
	Returns []abi.Param

	// A sampled call sends Calldata at each block from Start on whose number is a multiple of Every.
	Calldata []byte
	Every    uint64
	Start    uint64

	// A call for each row builds its calldata from Function and Args.
	On       *rows.Schema
	Function *abi.Entry
	Args     []Operand
}

// AnswerColumns names the columns that come from the node's answer: result, and all after it.
func (c *Call) AnswerColumns() []string {
	return names(c.Table.Fields[c.Table.Index("result"):], func(f rows.Field) string { return f.Name })
}

// Operand is a column of the row at hand or, if Column is negative, a literal.
type Operand struct {
	Column  int
	Literal string
}

func literalOperand(text string) Operand { return Operand{Column: -1, Literal: text} }

func (b *builder) loadCalls() {
	for i, c := range b.config.Calls {
		place := at("calls", i)
		b.requireIdentifier(place, "name", c.Name)
		if c.On == "" {
			b.addSample(place, c)
			continue
		}

		add := func(on *rows.Schema) { b.addRowCall(place, c, on) }
		b.pending = append(b.pending, pendingTable{place: place, on: c.On, add: add})
	}
}

func (b *builder) addSample(place string, c callConfig) {
	if c.ContractColumn != "" {
		b.failf(place, "contract_column needs `on`, the table whose rows to call for; a sampled call takes contract")
		return
	}
	if (c.Calldata == "") == (c.Signature == "") || c.Calldata != "" && len(c.Args) > 0 {
		b.failf(place, "give either calldata, or a signature with its args")
		return
	}
	if !b.require(place, "contract", c.Contract) {
		return
	}

	call := &Call{
		Contract: b.callTarget(place+".contract", c.Contract),
		Every:    b.bounded(place, "every", c.Every, defaultEvery, maxCount),
	}
	if c.Start != nil {
		call.Start = *c.Start
		b.nest.starts = append(b.nest.starts, call.Start)
	}

	if c.Signature != "" {
		call.Calldata, call.Returns = b.encodeSample(place, c)
	} else {
		calldata, err := hexutil.Decode(c.Calldata)
		if err != nil {
			b.failf(place+".calldata", "calldata must be 0x and pairs of hex digits: %v", err)
		}
		call.Calldata = calldata
	}

	call.Table = b.callTable(place, c.Name, b.blockFields(), call.Returns)
	b.nest.Samples = append(b.nest.Samples, call)
}

// encodeSample builds the calldata of a sampled call from its signature and its literal arguments.
func (b *builder) encodeSample(place string, c callConfig) (calldata []byte, returns []abi.Param) {
	function, args := b.callFunction(place, c, nil)
	if function == nil || b.file.Err() != nil {
		return nil, nil
	}

	calldata, err := function.EncodeCall(names(args, func(o Operand) string { return o.Literal }))
	if err != nil {
		b.failf(place+".args", "%v", err)
	}
	return calldata, function.Outputs
}

func (b *builder) addRowCall(place string, c callConfig, on *rows.Schema) {
	call := &Call{On: on}
	switch {
	case c.Calldata != "" || c.Every != nil || c.Start != nil:
		b.failf(place, "calldata, every and start are for sampled calls; with `on`, give signature and args")
	case (c.Contract == "") == (c.ContractColumn == ""):
		b.failf(place, "give either contract or contract_column")
	case c.Contract != "":
		call.Contract = b.callTarget(place+".contract", c.Contract)
	default:
		call.Contract.Column = b.column(place+".contract_column", on, c.ContractColumn, rows.Address)
	}

	call.Function, call.Args = b.callFunction(place, c, on)
	if call.Function != nil {
		call.Returns = call.Function.Outputs
	}

	call.Table = b.callTable(place, c.Name, PositionFields(on), call.Returns)
	b.nest.Derived = append(b.nest.Derived, Derived{Call: call})
}

// callTarget takes an address, or the alias of a contract that has exactly one.
func (b *builder) callTarget(place, contract string) Operand {
	if !identifierPattern.MatchString(contract) {
		return addressOperand(b.address(place, contract))
	}

	s := b.findSource(place, "contract", contract, func(s *Source) bool { return len(s.Addresses) > 0 })
	if s == nil {
		return Operand{}
	}
	if len(s.Addresses) > 1 {
		b.failf(place, "contract %s has %d addresses; give one of them, or call for each row of a table with contract_column", s.Name, len(s.Addresses))
	}
	return addressOperand(s.Addresses[0])
}

func addressOperand(address evm.Address) Operand { return literalOperand(hexutil.Encode(address[:])) }

// callFunction reads a call's signature and arguments. on is nil for a sampled call. After a mistake the function may be nil.
func (b *builder) callFunction(place string, c callConfig, on *rows.Schema) (*abi.Entry, []Operand) {
	function, err := abi.ParseSignature(c.Signature)
	if err != nil {
		b.failf(place+".signature", "%v", err)
		return nil, nil
	}
	if err := abi.Defect(function.Outputs); err != nil {
		b.failf(place+".signature", "%v", err)
	}
	if len(c.Args) != len(function.Inputs) {
		b.failf(place+".args", "%s takes %d arguments, but args has %d", function.Signature, len(function.Inputs), len(c.Args))
		return nil, nil
	}

	var args []Operand
	for i, value := range c.Args {
		place := at(place+".args", i)
		args = append(args, b.argument(place, on, b.literal(place, value), function.Inputs[i].Type))
	}
	return function, args
}

func (b *builder) argument(place string, on *rows.Schema, arg string, t *abi.Type) Operand {
	switch {
	case !t.CanEncode():
		b.failf(place, "an argument of type %s cannot be built; use integers, addresses, bools, bytes and strings", t)

	case !strings.HasPrefix(arg, "{"):
		if _, err := t.Encode(arg); err != nil {
			b.failf(place, "%v; a column is written in braces, as \"{to}\"", err)
		}

	case on == nil:
		b.failf(place, "the column %s needs `on`, the table whose rows to call for", arg)

	case t.Kind == abi.Uint || t.Kind == abi.Int:
		return Operand{Column: b.column(place, on, arg, rows.Wide, rows.Uint, rows.Int)}

	default:
		return Operand{Column: b.column(place, on, arg, ColumnType(t))}
	}
	return literalOperand(arg)
}

func (b *builder) callTable(place, name string, position []rows.Field, returns []abi.Param) *rows.Schema {
	own := []rows.Field{
		field("address", rows.Address),
		field("calldata", rows.Hex),
		nullable("result", rows.Hex),
		field("reverted", rows.Bool),
	}
	if len(returns) == 0 {
		return b.addTable(place, name, position, own...)
	}

	values := make([]rows.Field, len(returns))
	for i, p := range returns {
		values[i] = nullable(returnName(returns, i), ColumnType(p.Type))
	}
	reason := []rows.Field{nullable("reason", rows.String)}
	avoidCollisions(values, slices.Concat(position, own, reason))
	return b.addTable(place, name, position, slices.Concat(own, values, reason)...)
}

func returnName(returns []abi.Param, i int) string {
	switch {
	case returns[i].Name != "":
		return returns[i].Name
	case len(returns) == 1:
		return "value"
	default:
		return "value" + strconv.Itoa(i)
	}
}

// rowCalls returns the calls that are made for each row of another table.
func (n *Nest) rowCalls() []*Call {
	var calls []*Call
	for _, derived := range n.Derived {
		if derived.Call != nil {
			calls = append(calls, derived.Call)
		}
	}
	return calls
}

func identifyCalls(n *Nest, f *facts) {
	for _, c := range n.Samples {
		f.add("sample", c.Table.Name, c.Contract.Literal, fmt.Sprintf("%x", c.Calldata), c.Every, c.Start)
	}

	for _, c := range n.rowCalls() {
		f.add("call", c.Table.Name, c.On.Name, c.Function.Signature)
		for i, operand := range append([]Operand{c.Contract}, c.Args...) {
			f.add("operand", c.Table.Name, i, operand.Column, strconv.Quote(operand.Literal))
		}
	}

	for _, c := range slices.Concat(n.Samples, n.rowCalls()) {
		if len(c.Returns) > 0 {
			f.add("returns", c.Table.Name, abi.TypeList(c.Returns), layout(c.Returns))
		}
	}
}

func describeCalls(n *Nest) []Description {
	var all []Description
	for _, c := range n.Samples {
		all = append(all, Description{
			Name:   c.Table.Name,
			Origin: c.Contract.Literal,
			Blocks: describeBlocks(c.Start, NoEnd),
			Reads:  fmt.Sprintf("call %#x%s every %d blocks", c.Calldata, c.describeReturns(), c.Every),
		})
	}

	for _, c := range n.rowCalls() {
		all = append(all, Description{
			Name:   c.Table.Name,
			Origin: "rows of " + c.On.Name,
			Reads:  "call " + c.Function.Signature + c.describeReturns(),
		})
	}
	return all
}

func (c *Call) describeReturns() string {
	if len(c.Returns) == 0 {
		return ""
	}
	return " returns " + abi.TypeList(c.Returns)
}
