package reference

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

var (
	fixedEventColumns = slices.Concat(logColumns, []string{"address"})
	fixedCallColumns  = slices.Concat(transactionColumns, []string{"address", "tx_from", "success"})
	fixedFrameColumns = slices.Concat(fixedCallColumns, []string{"trace_address", "call_type", "call_from", "call_value"})

	solidityName = regexp.MustCompile(`^[A-Za-z_$][A-Za-z0-9_$]*$`)
)

// entry is an event or a function of an ABI.
type entry struct {
	name      string
	signature string
	hash      string
	// indexed is the positions of the indexed parameters.
	indexed string
	table   string
	params  []param

	topics valueGroup
	data   valueGroup
}

type param struct {
	name      string
	column    string
	valueType *valueType
	// topic is the parameter's place among a log's topics, or 0 if it is in the data.
	topic int
}

type abiItem struct {
	Type      string     `json:"type"`
	Name      string     `json:"name"`
	Anonymous bool       `json:"anonymous"`
	Inputs    []abiParam `json:"inputs"`
}

// parseEntries reads those of an ABI's items of one type, "event" or "function", that can be decoded.
func (r rules) parseEntries(abiFile, itemType, tablePrefix string, fixedColumns []string) ([]*entry, error) {
	var items []abiItem
	if err := json.Unmarshal([]byte(abiFile), &items); err != nil {
		return nil, err
	}

	var entries []*entry
	for _, item := range items {
		if !r.original() {
			item.Type = strings.ToLower(item.Type)
		}
		if cmp.Or(item.Type, "function") != itemType || item.Anonymous && itemType == "event" {
			continue
		}

		e := r.newEntry(item, itemType == "event")
		if e != nil && !slices.ContainsFunc(entries, e.repeats) {
			entries = append(entries, e)
		}
	}

	// An entry that no compiler makes gets no table, but it still counts as an overload.
	var usable []*entry
	for _, e := range entries {
		if slices.ContainsFunc(e.params, func(p param) bool { return p.valueType.impossible }) {
			continue
		}
		e.table = tablePrefix + e.nameAmong(entries)
		if err := e.assignColumns(fixedColumns); err != nil {
			return nil, err
		}
		usable = append(usable, e)
	}
	return usable, nil
}

// newEntry returns nil for an item with a name or a type outside the standard.
func (r rules) newEntry(item abiItem, isEvent bool) *entry {
	inputs, err := r.tupleOf(item.Inputs)
	if err != nil || !solidityName.MatchString(item.Name) {
		return nil
	}

	e := &entry{name: item.Name, signature: item.Name + inputs.canonical}
	e.hash = signatureHash(e.signature)
	if isEvent {
		e.indexed = indexedPositions(item.Inputs)
	}

	topics := 0
	for i, input := range item.Inputs {
		p := param{name: inputs.names[i], valueType: inputs.fields[i]}
		if input.Indexed && isEvent {
			topics++
			p.topic = topics
		}
		if topics > 3 || !solidityName.MatchString(p.name) {
			return nil
		}
		e.params = append(e.params, p)
	}
	return e
}

func (e *entry) repeats(other *entry) bool { return other.hash == e.hash && other.indexed == e.indexed }

func (e *entry) assignColumns(fixedColumns []string) error {
	stored := make([]*valueType, len(e.params))
	wanted := make([]wantedName, len(e.params))
	for i, p := range e.params {
		stored[i] = p.valueType
		wanted[i] = wantedName{name: p.name, wide: p.valueType.isWide()}

		// A topic has room only for the hash of such a value.
		if p.topic > 0 && (p.valueType.dynamic || p.valueType.isComposite()) {
			stored[i] = &valueType{kind: kindFixedBytes, size: wordSize, headSize: wordSize}
			wanted[i].name += "_hash"
		}
	}

	for i, column := range freeNames(fixedColumns, wanted) {
		e.params[i].column = column
		group := &e.data
		if e.params[i].topic > 0 {
			group = &e.topics
		}
		if err := group.add(stored[i], column); err != nil {
			return err
		}
	}
	return nil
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

func (e *entry) selector() string {
	return e.hash[:selectorLength]
}

func (e *entry) bytesColumns() []string {
	return append(e.topics.bytesColumns(), e.data.bytesColumns()...)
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
