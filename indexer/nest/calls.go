package nest

import (
	"slices"
	"strings"

	"github.com/ethereum/go-ethereum/common/hexutil"

	"github.com/mynah-indexer/mynah/indexer/abi"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/userfile"
)

// Call is a [[calls]] entry: sampled if On is nil, else made for each row of On.
type Call struct {
	Table    *rows.Schema
	Contract Operand

	Calldata     []byte
	Every, Start uint64

	On       *rows.Schema
	Function *abi.Entry
	Args     []Operand
}

// Operand is a column of the row at hand or, if Column is negative, a literal.
type Operand struct {
	Column  int
	Literal string
}

// callsAndDocuments adds each source once the table that it reads exists.
func (b *builder) callsAndDocuments() {
	type waiting struct {
		place, on string
		add       func(on *rows.Schema)
	}
	var queue []waiting
	for i, c := range b.config.Calls {
		place := at("calls", i)
		if b.identifier(place, "name", c.Name); c.On == "" {
			b.addSample(place, c)
		} else {
			queue = append(queue, waiting{place, c.On, func(on *rows.Schema) { b.addRowCall(place, c, on) }})
		}
	}
	for i, d := range b.config.IPFS {
		place := at("ipfs", i)
		if b.identifier(place, "name", d.Name); b.require(place, "on", d.On) {
			queue = append(queue, waiting{place, d.On, func(on *rows.Schema) { b.addDocument(place, d, on) }})
		}
	}
	for range len(queue) {
		queue = slices.DeleteFunc(queue, func(w waiting) bool {
			on := b.tables[strings.ToLower(w.on)]
			if on != nil {
				w.add(on)
			}
			return on != nil
		})
	}
	for _, w := range queue {
		known := names(b.Tables, func(t *rows.Schema) string { return t.Name })
		b.Failf(w.place+".on", "unknown table %q%s", w.on, userfile.Suggest(w.on, known))
	}
}

func (b *builder) callTable(place, name string, position []rows.Field) *rows.Schema {
	return b.addTable(place, name, position, field("address", rows.Address),
		field("calldata", rows.Hex), nullable("result", rows.Hex), field("reverted", rows.Bool))
}

// callTarget takes an address, or the alias of a contract that has one.
func (b *builder) callTarget(place, contract string) Operand {
	var address evm.Address
	if !identifier.MatchString(contract) {
		address = b.address(place, contract)
	} else if s := b.findSource(place, "contract", contract, func(s *Source) bool { return s.Address != nil }); s != nil {
		address = *s.Address
	}
	return Operand{Column: -1, Literal: hexutil.Encode(address[:])}
}

func (b *builder) addSample(place string, c callConfig) {
	if c.ContractColumn != "" || c.Signature != "" || len(c.Args) > 0 {
		b.Failf(place, "contract_column, signature and args need `on`, the table whose rows to call for; a sampled call takes calldata")
		return
	}
	if !b.require(place, "contract", c.Contract) || !b.require(place, "calldata", c.Calldata) {
		return
	}
	call := &Call{Contract: b.callTarget(place+".contract", c.Contract), Every: b.bounded(place, "every", c.Every, 1000, 1<<62)}
	var err error
	if call.Calldata, err = hexutil.Decode(c.Calldata); err != nil {
		b.Failf(place+".calldata", "calldata must be 0x and pairs of hex digits: %v", err)
	}
	if c.Start != nil {
		call.Start = *c.Start
	}
	call.Table = b.callTable(place, c.Name, b.blockFields())
	b.Samples = append(b.Samples, call)
}

func (b *builder) addRowCall(place string, c callConfig, on *rows.Schema) {
	call := &Call{On: on, Table: b.callTable(place, c.Name, PositionFields(on))}
	b.Derived = append(b.Derived, Derived{Call: call})
	switch {
	case c.Calldata != "" || c.Every != nil || c.Start != nil:
		b.Failf(place, "calldata, every and start are for sampled calls; with `on`, give signature and args")
	case (c.Contract == "") == (c.ContractColumn == ""):
		b.Failf(place, "give either contract or contract_column")
	case c.Contract != "":
		call.Contract = b.callTarget(place+".contract", c.Contract)
	default:
		call.Contract.Column = b.column(place+".contract_column", on, c.ContractColumn, rows.Address)
	}
	var err error
	if call.Function, err = abi.ParseSignature(c.Signature); err != nil {
		b.Failf(place+".signature", "%v", err)
		return
	}
	if len(c.Args) != len(call.Function.Inputs) {
		b.Failf(place+".args", "%s takes %d arguments, but args has %d", call.Function.Signature, len(call.Function.Inputs), len(c.Args))
		return
	}
	for i, arg := range c.Args {
		call.Args = append(call.Args, b.argument(at(place+".args", i), on, arg, call.Function.Inputs[i].Type))
	}
}

func (b *builder) argument(place string, on *rows.Schema, arg string, t *abi.Type) Operand {
	switch {
	case !t.CanEncode():
		b.Failf(place, "an argument of type %s cannot be built; use integers, addresses, bools, bytes and strings", t)
	case !strings.HasPrefix(arg, "{"):
		if _, err := t.Encode(arg); err != nil {
			b.Failf(place, "%v; a column is written in braces, as \"{to}\"", err)
		}
	case t.Kind == abi.Uint || t.Kind == abi.Int:
		return Operand{Column: b.column(place, on, arg, rows.Wide, rows.Uint, rows.Int)}
	default:
		return Operand{Column: b.column(place, on, arg, ColumnType(t))}
	}
	return Operand{Column: -1, Literal: arg}
}

// column resolves a column, with or without braces, that has one of the types.
func (b *builder) column(place string, table *rows.Schema, name string, types ...rows.Type) int {
	name = strings.Trim(name, "{}")
	i := table.Index(name)
	if i < 0 {
		known := names(table.Fields, func(f rows.Field) string { return f.Name })
		b.Failf(place, "unknown column %q of %s%s", name, table.Name, userfile.Suggest(name, known))
	} else if !slices.Contains(types, table.Fields[i].Type) {
		b.Failf(place, "column %q of %s holds %s, but %s is needed here", name, table.Name, table.Fields[i].Type, types[0])
	}
	return i
}
