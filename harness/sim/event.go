package sim

import (
	"encoding/binary"
	"strings"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/holiman/uint256"
)

// eventType is an event's entry in an ABI.
type eventType struct {
	name   string
	params []param
	topic  common.Hash
}

type param struct {
	name    string
	kind    string
	indexed bool
}

func indexed(name, kind string) param { return param{name: name, kind: kind, indexed: true} }
func inData(name, kind string) param  { return param{name: name, kind: kind} }

func newEventType(name string, params ...param) *eventType {
	var kinds []string
	for _, p := range params {
		kinds = append(kinds, p.kind)
	}
	signature := name + "(" + strings.Join(kinds, ",") + ")"
	return &eventType{name: name, params: params, topic: crypto.Keccak256Hash([]byte(signature))}
}

// event is a log as a workload means it.
type event struct {
	kind    *eventType
	emitter common.Address
	args    []uint256.Int
	// table is where the workload's nest must put it. It is empty if the nest must not take it.
	table string

	// dirty sets bits above the first argument, which is an address.
	dirty bool
	// short leaves out the data.
	short bool
	// data, if set, is all of the log's data, and text is what a table should make of that.
	data []byte
	text string
}

func emit(kind *eventType, emitter common.Address, table string, args ...uint256.Int) event {
	return event{kind: kind, emitter: emitter, table: table, args: args}
}

// log encodes the event. The caller fills in its place within the block.
func (e event) log(block uint64) *types.Log {
	log := &types.Log{
		Address:        e.emitter,
		Topics:         append(make([]common.Hash, 0, 4), e.kind.topic),
		Data:           append([]byte{}, e.data...),
		BlockNumber:    block,
		BlockTimestamp: Time(block),
	}

	for i, arg := range e.args {
		word := arg.Bytes32()
		if e.dirty && i == 0 {
			word[3] = 0xd1
		}

		if e.kind.params[i].indexed {
			log.Topics = append(log.Topics, word)
		} else if !e.short {
			log.Data = append(log.Data, word[:]...)
		}
	}
	return log
}

// addValues spells out the arguments as a table should hold them.
func (e event) addValues(row Row) {
	for i, p := range e.kind.params {
		switch p.kind {
		case "string":
			row[p.name] = e.text
		case "address":
			address := e.args[i].Bytes20()
			row[p.name] = hexutil.Encode(address[:])
		default:
			row[p.name] = e.args[i].Dec()
		}
	}
}

// word is an address as an argument.
func word(address common.Address) (w uint256.Int) { return *w.SetBytes20(address[:]) }

// address makes up the nth address of a kind.
func (c *Chain) address(kind string, n uint64) common.Address {
	state := mix(c.Seed) ^ mix(n)
	for _, letter := range kind {
		state = mix(state + uint64(letter))
	}

	var raw [24]byte
	for offset := 0; offset < len(raw); offset += 8 {
		state = mix(state)
		binary.BigEndian.PutUint64(raw[offset:], state)
	}
	return common.Address(raw[:common.AddressLength])
}
