package reference

import (
	"fmt"
	"maps"
	"slices"
)

// shape is what a table made from another needs to know of it. Names alone
// would not do: a parameter may be called success or log_index.
type shape struct {
	position     []string
	bytesColumns []string
	// A row is a reverted call if revertColumn holds revertValue.
	revertColumn, revertValue string
}

func (s shape) isRevertedCall(row Row) bool {
	value := row[s.revertColumn]
	return value != nil && *value == s.revertValue
}

func topLevelCallShape(bytesColumns []string) shape {
	return shape{transactionColumns, bytesColumns, "success", "false"}
}

func ethCallShape(position []string) shape {
	return shape{position, []string{"calldata", "result"}, "reverted", "true"}
}

// derivation makes rows out of each row of another table.
type derivation struct {
	on      string
	onShape shape
	addFor  func(b *blockRows, origin Row, originShape shape) error
	makes   func(position []string) map[string]shape
}

func callDerivation(on string, call *ethCall) derivation {
	return derivation{on: on, addFor: call.addFor, makes: func(position []string) map[string]shape {
		return map[string]shape{call.table: ethCallShape(position)}
	}}
}

func ipfsDerivation(e *ipfsEntry) derivation {
	return derivation{on: e.On, addFor: e.addFor, makes: func(position []string) map[string]shape {
		made := map[string]shape{e.Name: {position: position}}
		if e.Rows != nil {
			made[e.Rows.Table] = shape{position: position}
		}
		return made
	}}
}

// chainShapes describes the tables that come straight from the chain.
func (p *plan) chainShapes() map[string]shape {
	shapes := map[string]shape{
		"blocks":       {position: blockColumns},
		"transactions": {position: transactionColumns, bytesColumns: []string{"input"}},
		"logs_raw":     {position: logColumns, bytesColumns: []string{"data"}},
		"calls_raw":    topLevelCallShape([]string{"input"}),
	}
	for _, e := range p.emitters {
		for _, event := range e.allEvents {
			shapes[event.table] = shape{position: logColumns, bytesColumns: event.bytesColumns()}
		}
	}
	for _, e := range p.topLevel.targets {
		for _, function := range e.functions {
			shapes[function.table] = topLevelCallShape(function.bytesColumns())
		}
	}
	for _, call := range p.samples {
		shapes[call.table] = ethCallShape(blockColumns)
	}
	return shapes
}

// orderDerivations puts each after the one that makes its source table.
func orderDerivations(pending []derivation, shapes map[string]shape) ([]derivation, error) {
	var ordered []derivation
	for len(pending) > 0 {
		at := slices.IndexFunc(pending, func(d derivation) bool { return shapes[d.on].position != nil })
		if at < 0 {
			return nil, fmt.Errorf("no table %q", pending[0].on)
		}
		ready := pending[at]
		ready.onShape = shapes[ready.on]
		maps.Copy(shapes, ready.makes(ready.onShape.position))
		ordered, pending = append(ordered, ready), slices.Delete(pending, at, at+1)
	}
	return ordered, nil
}
