package reference

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
)

// Rows works out every table's rows for the blocks from..to and passes them on a block at a
// time, in block order. Blocks without rows are left out.
//
// files is the bundle of a nest that is known to be valid: "nest.toml", with its
// addresses written out, and one plain ABI array for each contract and template.
// children, if it is not nil, lists by template the children announced before from, which are then not sought.
func Rows(files map[string]string, source Source, from, to uint64, children map[string][]string, emit func(block uint64, tables map[string][]Row) error) error {
	p, err := newPlan(files)
	if err != nil {
		return err
	}

	start := from
	if children == nil {
		start = discoveryStart(p.factories, from)
	}
	for _, f := range p.factories {
		for _, child := range children[f.template.name] {
			f.template.addresses[child] = true
		}
	}

	w := walk{plan: p, source: source, emit: emit, next: from}
	if p.readsLogs() {
		if err := source.Logs(start, to, w.takeLogs); err != nil {
			return err
		}
	}
	return w.catchUp(min(to, math.MaxUint64-1) + 1)
}

// walk merges the blocks that have logs with those that have rows without any.
type walk struct {
	plan   *plan
	source Source
	emit   func(block uint64, tables map[string][]Row) error
	next   uint64 // the first block whose rows are still to come
}

func (w *walk) takeLogs(block uint64, raws []json.RawMessage) error {
	// Earlier blocks go first, so that they do not see this block's children.
	if err := w.catchUp(block); err != nil {
		return err
	}

	logs, err := parseLogs(raws)
	if err != nil {
		return fmt.Errorf("block %d: %w", block, err)
	}

	discover(w.plan.factories, block, logs)
	if block < w.next {
		return nil
	}
	return w.visit(block, logs)
}

// catchUp visits the blocks before end that have no logs.
func (w *walk) catchUp(end uint64) error {
	for {
		block := w.plan.nextWithoutLogs(w.next)
		if block >= end {
			return nil
		}
		if err := w.visit(block, nil); err != nil {
			return err
		}
	}
}

func (w *walk) visit(block uint64, logs []*chainLog) error {
	w.next = block + 1
	b := &blockRows{
		source:      w.source,
		number:      block,
		timestamps:  w.plan.timestamps,
		tables:      map[string][]Row{},
		logged:      map[string]bool{},
		callResults: map[[2]string]*string{},
	}

	err := w.plan.fill(b, logs)
	if errors.Is(err, ErrNullRound) && len(logs) == 0 {
		return nil
	}
	if err != nil {
		return fmt.Errorf("block %d: %w", block, err)
	}
	if len(b.tables) == 0 {
		return nil
	}
	return w.emit(block, b.tables)
}
