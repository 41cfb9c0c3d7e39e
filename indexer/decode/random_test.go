package decode_test

import (
	"encoding/json"
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/math"
	"github.com/pelletier/go-toml/v2"

	"github.com/mynah-indexer/mynah/indexer/abi"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// dice makes random nests and random data for them. It draws from small pools, so that names, addresses and values collide often.
type dice struct{ *rand.Rand }

type object = map[string]any

func pick[T any](d dice, values ...T) T { return values[d.IntN(len(values))] }

func (d dice) chance(percent int) bool { return d.IntN(100) < percent }

func (d dice) address() evm.Address { return common.BytesToAddress([]byte{0xab, byte(d.IntN(4))}) }

// spelledAddress writes an address in any of the ways that nest.toml allows.
func (d dice) spelledAddress() string {
	address := d.address().Hex()
	return pick(d, address, strings.ToLower(address), address[2:], " "+address)
}

func (d dice) name() string {
	return pick(d, "a", "a", "A", "b", "c", "", "", "a_big", "address", "success", "log_index", "tx_from", "reason", "value", "arg1", "$x")
}

func (d dice) params(most, depth int) []object {
	params := []object{}
	for range d.IntN(most + 1) {
		kind := pick(d, "address", "address", "address", "string", "string", "bytes", "bool", "uint8", "uint64", "uint", "int24", "int256",
			"bytes4", "bytes32", "byte", "function", "fixed64x2", "tuple", "tuple")
		if d.chance(1) {
			kind = pick(d, "Lib.Side", "uint7", "uint08", "bytes33", "uint8[0]", "fixed8", "")
		}
		for d.chance(20) {
			kind += pick(d, "[]", "[]", "[1]", "[2]")
		}

		param := object{"name": d.name(), "type": kind, "indexed": depth == 0 && d.chance(35)}
		if strings.HasPrefix(kind, "tuple") && !d.chance(2) {
			param["components"] = append(d.params(2-min(depth, 2), depth+1), object{"name": d.name(), "type": pick(d, "address", "string")})
		}
		params = append(params, param)
	}
	return params
}

func (d dice) abiFile() string {
	var entries []object
	for range 1 + d.IntN(4) {
		entry := object{
			"type":      pick(d, "event", "event", "event", "Event", "function", "function", "error"),
			"name":      pick(d, "Made", "Made", "Paid", "paid", "QoS"),
			"inputs":    d.params(4, 0),
			"anonymous": d.chance(5),
		}
		entries = append(entries, entry)

		// A twin has the same types, and others of them indexed.
		if d.chance(15) {
			var inputs []object
			for _, input := range entry["inputs"].([]object) {
				inputs = append(inputs, object{"name": d.name(), "type": input["type"], "components": input["components"], "indexed": d.chance(40)})
			}
			entries = append(entries, object{"type": entry["type"], "name": entry["name"], "inputs": inputs})
		}
	}
	text, _ := json.Marshal(entries)
	return string(text)
}

// nestBuilder grows a nest a key at a time, and keeps each key with which the nest still loads.
type nestBuilder struct {
	dice
	files  nest.Bundle
	config object
	nest   *nest.Nest
}

func (b *nestBuilder) try(table object, key string, value any) {
	before, had := table[key]
	table[key] = value

	text, _ := toml.Marshal(b.config)
	b.files["nest.toml"] = string(text)
	loaded, err := nest.Load(b.files)
	switch {
	case err == nil:
		b.nest = loaded
	case had:
		table[key] = before
	default:
		delete(table, key)
	}
}

func (b *nestBuilder) tryEntry(list string, entry object) {
	entries, _ := b.config[list].([]object)
	b.try(b.config, list, append(slices.Clone(entries), entry))
}

// randomNest returns nil if nothing that it tried loads.
func (d dice) randomNest() *nest.Nest {
	b := &nestBuilder{dice: d, files: nest.Bundle{"a.json": d.abiFile(), "b.json": d.abiFile()}}
	b.config = object{"nest": object{"name": "n", "chain": "c", "chain_id": 5, "block_timestamps": d.chance(70)}}
	for _, alias := range []string{"c", "d", "e"} {
		b.tryEntry("contracts", b.contract(alias))
	}
	if b.nest == nil {
		return nil
	}

	for tries := 0; tries < 4 && b.config["templates"] == nil; tries++ {
		b.tryFactory()
	}
	b.try(b.config, "extract", b.extract())
	for i := range 3 {
		b.tryEntry("calls", b.call(fmt.Sprint("call", i)))
		b.tryEntry("ipfs", b.documents(fmt.Sprint("documents", i)))
	}
	return b.nest
}

// entry picks an event or a function of a file, or makes one up.
func (b *nestBuilder) entry(file string, isEvent bool) *abi.Entry {
	parsed, _ := abi.Parse([]byte(b.files[file]))
	entries := parsed.Functions
	if isEvent {
		entries = parsed.Events
	}
	if len(entries) == 0 {
		return &abi.Entry{Name: "None", Signature: "None()"}
	}
	return pick(b.dice, entries...)
}

func (d dice) spelledEntry(e *abi.Entry) string {
	return pick(d, e.Name, e.Signature, e.Declaration(), "event "+e.Declaration())
}

func (b *nestBuilder) contract(alias string) object {
	file := pick(b.dice, "a.json", "b.json")
	contract := object{"alias": alias, "abi": pick[any](b.dice, file, file, []string{"a.json", "b.json"}), "start_block": b.IntN(3)}
	if b.chance(80) {
		contract["address"] = pick[any](b.dice, b.spelledAddress(), []string{b.spelledAddress(), b.spelledAddress()})
	}
	if b.chance(25) {
		contract["end_block"] = 2
	}

	switch b.IntN(3) {
	case 0:
		contract["events"] = []string{b.spelledEntry(b.entry(file, true))}
	case 1:
		contract["filters"] = []object{b.filter(b.entry(file, true)), b.filter(b.entry(file, true))}
	}
	return contract
}

func (d dice) filter(event *abi.Entry) object {
	args := object{}
	for _, p := range event.Inputs {
		if p.Indexed && p.Name != "" && p.Type.CanEncode() && d.chance(80) {
			args[p.Name] = pick[any](d, d.literal(p.Type), []any{d.literal(p.Type), d.literal(p.Type)})
		}
	}
	return object{"event": d.spelledEntry(event), "args": args}
}

func (d dice) literal(t *abi.Type) any {
	switch t.Kind {
	case abi.Address:
		return d.address().Hex()
	case abi.Bool:
		return pick[any](d, true, "false", "T")
	case abi.String:
		return pick(d, "", "x")
	case abi.Bytes:
		return pick(d, "0x", "0X78")
	case abi.FixedBytes:
		return "0x" + strings.Repeat(pick(d, "00", "01"), t.Size)
	default:
		return pick[any](d, 0, 1, "1", "0x1", "-1")
	}
}

func (b *nestBuilder) tryFactory() {
	watch := pick(b.dice, "c", "d", "t")
	event := b.entry(pick(b.dice, "a.json", "b.json"), true)
	if len(event.Inputs) == 0 {
		return
	}

	var way []string
	for fields := event.Inputs; len(fields) > 0; {
		i := b.IntN(len(fields))
		way = append(way, fields[i].Name)
		if fields[i].Name == "" {
			way[len(way)-1] = fmt.Sprint("arg", i)
		}
		fields = fields[i].Type.Innermost().Fields
	}

	factory := func(watch string) object {
		return object{"watch": watch, "event": b.spelledEntry(event), "child_param": strings.Join(way, "."), "template": "t", "start": b.IntN(2)}
	}
	b.config["factories"] = []object{factory("c"), factory(watch)}
	b.try(b.config, "templates", []object{{"name": "t", "abi": pick(b.dice, "a.json", "b.json")}})
	if b.config["templates"] == nil {
		delete(b.config, "factories")
	}
}

func (b *nestBuilder) extract() object {
	extract := object{"top_level_calls": b.chance(70), "blocks": b.chance(20), "transactions": b.chance(20)}
	if b.chance(30) {
		extract["contracts"] = []string{pick(b.dice, "c", "d", "t")}
	}
	if b.chance(40) {
		f := b.entry(pick(b.dice, "a.json", "b.json"), false)
		extract["selectors"] = []string{pick(b.dice, f.Name, "function "+f.Signature, fmt.Sprintf("%#X", f.ID[:4]), fmt.Sprintf("%x", f.ID[:4]))}
	}
	return extract
}

// column picks a column that has one of the types, from any table. It prefers those that hold parameters.
func (b *nestBuilder) column(types ...rows.Type) (table, column string) {
	candidates := [][2]string{{b.nest.Tables[0].Name, "block_hash"}}
	for _, on := range b.nest.Tables {
		for _, f := range on.Fields[len(nest.PositionFields(on)):] {
			// The reference does not know the words of a reason.
			if !slices.Contains(types, f.Type) || f.Name == "reason" {
				continue
			}

			weight := 1
			if strings.Contains(on.Name, "__") {
				weight = 8
			}
			candidates = append(candidates, slices.Repeat([][2]string{{on.Name, f.Name}}, weight)...)
		}
	}

	chosen := pick(b.dice, candidates...)
	return pick(b.dice, chosen[0], strings.ToUpper(chosen[0])), chosen[1]
}

func (b *nestBuilder) call(name string) object {
	returns := pick(b.dice, "", " returns (string)", " view returns (uint8 a, address)", " returns (bytes reason, (bool a, int24 a)[] value)", " returns (uint, uint value0_big)")
	call := object{"name": name, "contract": pick(b.dice, "c", b.address().Hex()), "signature": name + "(int24,bool)" + returns, "args": []any{-1, "T"}}
	if b.chance(40) {
		call["every"] = 1 + b.IntN(2)
		return call
	}

	table, column := b.column(rows.Address)
	call["on"] = table
	call["signature"] = name + "(address)" + returns
	call["args"] = []any{"{" + column + "}"}
	if b.chance(50) {
		delete(call, "contract")
		call["contract_column"] = pick(b.dice, column, "{"+column+"}")
	}
	return call
}

func (b *nestBuilder) documents(name string) object {
	table, column := b.column(rows.String, rows.Hex)
	documents := object{"name": name, "on": table, "cid_column": column}
	if b.chance(30) {
		documents["cid_json_path"] = "hash"
		documents["json_match"] = pick(b.dice, object{}, object{"topic": "x"})
	}
	if b.chance(10) {
		documents["senders"] = []string{b.spelledAddress()}
	}
	if b.chance(50) {
		columns := []object{{"name": pick(b.dice, "a", "cid", "tx_hash"), "type": "string"}}
		documents["rows"] = object{"table": name + "_rows", "max_rows": 2, "columns": columns}
	}
	return documents
}

const someCID = "bafybeigdyrzt5sfp7udm7hu76uh7y26nf3efuylqabf3oclgtqy55fbzdi"

// text is often a reference to a document, or nearly one.
func (d dice) text() string {
	if d.chance(40) {
		return pick(d, "", "x", "x", "\xff", "a\x00\"")
	}

	padding := func() string { return pick(d, "", "", "", " ", "\r\n", "\x00\x00", "\u00a0", "\ufeff") }
	reference := pick(d, "", "ipfs://", "IPFS://ipfs/", "/ipfs/", "https://g.example/a/ipfs/", "https://g.example//ipfs/", "ar://") + someCID
	if d.chance(10) {
		reference = "Https://" + someCID + ".ipfs.g.example"
	}
	reference = padding() + reference + pick(d, "", "", "/a%20b//c/", "%2Fa", "/%ff", "/%", "?x#y") + padding()
	if d.chance(70) {
		return reference
	}

	wrapped, _ := json.Marshal(object{"hash": reference, "topic": pick(d, "x", "y")})
	return padding() + string(wrapped) + padding()
}

func word(n int) []byte { return math.U256Bytes(big.NewInt(int64(n))) }

// value encodes a random value of a type.
func (d dice) value(t *abi.Type) []byte {
	switch t.Kind {
	case abi.Address:
		return common.LeftPadBytes(d.address().Bytes(), 32)
	case abi.FixedBytes:
		return common.RightPadBytes(slices.Repeat([]byte{byte(d.IntN(2))}, t.Size), 32)
	case abi.Int:
		return word(d.IntN(3) - 1)
	case abi.String, abi.Bytes:
		text := d.text()
		return append(word(len(text)), common.RightPadBytes([]byte(text), (len(text)+31)/32*32)...)
	case abi.Tuple:
		return d.sequence(t.Fields)
	case abi.Array:
		return d.sequence(slices.Repeat([]abi.Param{{Type: t.Elem}}, t.Size))
	case abi.Slice:
		length := d.IntN(3)
		return append(word(length), d.sequence(slices.Repeat([]abi.Param{{Type: t.Elem}}, length))...)
	default:
		return word(d.IntN(2))
	}
}

// sequence encodes random values of the parameters that are not indexed.
func (d dice) sequence(params []abi.Param) []byte {
	params = slices.DeleteFunc(slices.Clone(params), func(p abi.Param) bool { return p.Indexed })
	headSize := 0
	for _, p := range params {
		headSize += p.Type.HeadSize
	}

	head := []byte{}
	var tail []byte
	for _, p := range params {
		if p.Type.Dynamic {
			head = append(head, word(headSize+len(tail))...)
			tail = append(tail, d.value(p.Type)...)
		} else {
			head = append(head, d.value(p.Type)...)
		}
	}
	return append(head, tail...)
}

// data is a sequence that is now and then damaged.
func (d dice) data(params []abi.Param) []byte {
	data := d.sequence(params)
	switch {
	case len(data) == 0 || d.chance(75):
	case d.chance(30):
		data = data[:d.IntN(len(data))]
	default:
		data[d.IntN(len(data)/32)*32+pick(d, 0, 30, 31, 31)] = pick[byte](d, 0, 1, 32, 64, 255)
	}
	return data
}

func (d dice) topics(event *abi.Entry) []evm.Hash {
	topics := []evm.Hash{event.ID}
	for _, p := range event.Inputs {
		switch {
		case !p.Indexed:
		case p.Type.IsWord():
			topics = append(topics, evm.Hash(d.value(p.Type)))
		case p.Type.CanEncode():
			topic, _ := p.Type.Topic(fmt.Sprint(d.literal(p.Type)))
			topics = append(topics, topic)
		default:
			topics = append(topics, evm.Hash{1})
		}
	}
	if d.chance(5) {
		topics = topics[:1+d.IntN(len(topics))]
	}
	return topics
}
