package reference

import (
	"cmp"
	"slices"
	"strings"
)

// topLevelCalls lists the emitters whose calls give rows of calldata: transactions, or else frames at any depth.
type topLevelCalls []callTarget

type callTarget struct {
	emitter *emitter
	// functions are those that have a table. anySelector says that other calls are kept raw.
	functions   []*entry
	anySelector bool
}

func newTopLevelCalls(extract extractEntry, emitters []*emitter) topLevelCalls {
	if !extract.TopLevelCalls && !extract.InternalCalls {
		return nil
	}

	var targets topLevelCalls
	for _, e := range emitters {
		byDefault := len(extract.Contracts) == 0 && !e.isTemplate && len(e.addresses) > 0
		if !byDefault && !slices.Contains(extract.Contracts, e.name) {
			continue
		}

		target := callTarget{emitter: e, anySelector: len(extract.Selectors) == 0}
		for _, function := range e.functions {
			if target.anySelector || slices.ContainsFunc(extract.Selectors, function.isSelectedBy) {
				target.functions = append(target.functions, function)
			}
		}
		targets = append(targets, target)
	}
	return targets
}

// isSelectedBy takes a function's name, its signature, or its selector with or without 0x.
func (e *entry) isSelectedBy(listed string) bool {
	if written, err := parseSignature(listed); err == nil {
		return written.canonical == e.signature
	}
	digits := strings.ToLower(listed)
	return listed == e.name || digits == e.selector() || "0x"+digits == e.selector()
}

func (c topLevelCalls) functionsFor(block uint64, to, selector string) (functions []*entry, wanted bool) {
	for _, target := range c {
		if !target.emitter.covers(to, block) {
			continue
		}

		wanted = wanted || target.anySelector
		for _, function := range target.functions {
			if function.selector() == selector {
				functions = append(functions, function)
			}
		}
	}
	return functions, wanted || len(functions) > 0
}

// addCall adds the rows of a transaction that is sent to one of the targets.
func (c topLevelCalls) addCall(b *blockRows, tx *transaction, blockHash string, add func(table string, row Row)) error {
	to := addressOrNull(tx.To)
	if to == nil {
		return nil
	}
	input := cmp.Or(strings.ToLower(tx.Input), "0x")
	if _, wanted := c.functionsFor(b.number, *to, selectorOf(input)); !wanted {
		return nil
	}

	outcome, err := b.receiptOf(tx, blockHash)
	if err != nil {
		return err
	}
	c.addRows(b.number, *to, input, func(table string, row Row) {
		row["tx_from"] = addressOrNull(tx.From)
		row["success"] = outcome.success()
		add(table, row)
	})
	return nil
}

// addRows decodes a call, if it is wanted.
func (c topLevelCalls) addRows(block uint64, to, input string, add func(table string, row Row)) {
	selector := selectorOf(input)
	functions, wanted := c.functionsFor(block, to, selector)
	addCall := func(table string, row Row) {
		row["address"] = &to
		add(table, row)
	}

	if wanted && !decodeAll(functions, nil, input[len(selector):], addCall) {
		addCall("calls_raw", Row{"input": &input})
	}
}

func selectorOf(input string) string { return input[:min(len(input), selectorLength)] }
