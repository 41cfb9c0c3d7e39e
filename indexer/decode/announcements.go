package decode

import (
	"github.com/mynah-indexer/mynah/indexer/abi"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// Announced returns the children that a factory's event announces in the logs.
// The event counts only if all of it decodes.
func (f Family) Announced(factory *nest.Factory, logs []evm.Log) []Child {
	watched := f.emittersOf(factory.Watch)
	params := Compile(factory.Event)
	holder := &params.params[factory.Param]
	scratch := rows.NewTable(rows.NewSchema("", params.Fields()))

	var found []Child
	for i := range logs {
		log := &logs[i]
		if log.Topics[0] != factory.Event.ID || log.Block < factory.Start || !watched.has(&log.Address, log.Block) || !factory.Filters.Keeps(log) {
			continue
		}

		topics := log.Topics[:log.NumTopics]
		_, err := params.Decode(topics, log.Data, scratch.Columns)
		scratch.Truncate(0)
		if err != nil {
			continue
		}

		value, _ := holder.find(topics, log.Data)
		found = appendChildren(found, log.Block, holder.abiType, value, factory.Fields)
	}
	return found
}

// appendChildren appends the addresses that lie in a value, along the given
// fields of its tuples. The value has been decoded once, so no offset in it can be wrong.
func appendChildren(found []Child, block uint64, t *abi.Type, value []byte, fields []int) []Child {
	switch t.Kind {
	case abi.Tuple:
		offset := 0
		for _, earlier := range t.Fields[:fields[0]] {
			offset += earlier.Type.HeadSize
		}
		field := t.Fields[fields[0]].Type
		inner, _ := locate(field, value, offset)
		return appendChildren(found, block, field, inner, fields[1:])

	case abi.Array, abi.Slice:
		length, frame, _ := elementsOf(t, value)
		for i := range length {
			element, _ := locate(t.Elem, frame, i*t.Elem.HeadSize)
			found = appendChildren(found, block, t.Elem, element, fields)
		}
		return found

	default:
		return append(found, Child{Address: evm.Address(value[addressStart:wordSize]), Block: block})
	}
}
