package reference

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
)

var (
	fixedEventColumns = slices.Concat(logColumns, []string{"address"})
	fixedCallColumns  = slices.Concat(transactionColumns, []string{"address", "tx_from", "success"})
)

// entry is an event or a function of an ABI.
type entry struct {
	name      string
	signature string
	hash      string
	indexed   string // the positions of the indexed parameters
	table     string
	params    []param
	topics    valueGroup
	data      valueGroup
}

type param struct {
	name   string
	column string
	kind   kind
}

type abiItem struct {
	Type      string     `json:"type"`
	Name      string     `json:"name"`
	Anonymous bool       `json:"anonymous"`
	Inputs    []abiParam `json:"inputs"`
}

// parseEntries reads an ABI's items of one type, "event" or "function".
func parseEntries(abiFile, itemType, tablePrefix string, fixedColumns []string) ([]*entry, error) {
	var items []abiItem
	if err := json.Unmarshal([]byte(abiFile), &items); err != nil {
		return nil, err
	}
	var entries []*entry
	for _, item := range items {
		if cmp.Or(item.Type, "function") != itemType || item.Anonymous {
			continue
		}
		e, err := newEntry(item, fixedColumns)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(entries, func(seen *entry) bool { return seen.hash == e.hash && seen.indexed == e.indexed }) {
			entries = append(entries, e)
		}
	}
	for _, e := range entries {
		e.table = tablePrefix + e.nameAmong(entries)
	}
	return entries, nil
}

func newEntry(item abiItem, fixedColumns []string) (*entry, error) {
	inputs, err := tupleOf(item.Inputs)
	if err != nil {
		return nil, err
	}
	e := &entry{name: item.Name, signature: item.Name + inputs.canonical}
	e.hash = signatureHash(e.signature)
	wanted := make([]wantedName, len(item.Inputs))
	for i, input := range item.Inputs {
		t := inputs.fields[i]
		wanted[i] = wantedName{cmp.Or(input.Name, "arg"+strconv.Itoa(i)), t.kind == kindInteger && t.size > 64}
		if input.Indexed && (t.dynamic || t.isComposite()) {
			wanted[i].name += "_hash"
			inputs.fields[i] = &valueType{kind: kindFixedBytes, size: wordSize, headSize: wordSize}
		}
	}
	for i, column := range freeNames(fixedColumns, wanted) {
		group := &e.data
		if item.Inputs[i].Indexed && item.Type == "event" {
			group = &e.topics
			e.indexed += strconv.Itoa(i)
		}
		group.types = append(group.types, inputs.fields[i])
		group.columns = append(group.columns, column)
		e.params = append(e.params, param{item.Inputs[i].Name, column, inputs.fields[i].kind})
	}
	if e.topics.arguments, err = gethArguments(e.topics.types); err != nil {
		return nil, err
	}
	e.data.arguments, err = gethArguments(e.data.types)
	return e, err
}

func (e *entry) nameAmong(entries []*entry) string {
	name := snake(e.name)
	var overload, indexing string
	for _, other := range entries {
		if other == e || snake(other.name) != name {
			continue
		}
		overload = "_" + e.hash[2:6]
		if other.hash == e.hash {
			indexing = "_i" + e.indexed
		}
	}
	return name + overload + indexing
}

func (e *entry) answersTo(nameOrSignature string) bool {
	return nameOrSignature == e.name || canonicalSignature(nameOrSignature) == e.signature
}

func (e *entry) selector() string {
	return e.hash[:selectorLength]
}

func (e *entry) bytesColumns() []string {
	var columns []string
	for _, p := range e.params {
		if p.kind == kindBytes || p.kind == kindFixedBytes {
			columns = append(columns, p.column)
		}
	}
	return columns
}

// decode takes hex text: the topics after the first, and the data or the input after its selector.
func (e *entry) decode(topics []string, data string) (decoded, bool) {
	if len(topics) != len(e.topics.types) {
		return decoded{}, false
	}
	words := make([]byte, 0, wordSize*len(topics))
	for _, topic := range topics {
		word, err := hexBytes(topic)
		if err != nil || len(word) != wordSize {
			return decoded{}, false
		}
		words = append(words, word...)
	}
	body, err := hexBytes(data)
	d := decoded{row: make(Row, len(e.params)+len(fixedCallColumns))}
	ok := err == nil && d.read(&e.topics, words) && d.read(&e.data, body)
	return d, ok
}
