package reference

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// topLevelCalls lists the emitters whose transactions give rows of calldata.
type topLevelCalls []callTarget

type callTarget struct {
	emitter *emitter
	// functions are those that have a table. anySelector says that other calls are kept raw.
	functions   []*entry
	anySelector bool
}

type receipt struct {
	Status quantity `json:"status"`
}

func newTopLevelCalls(extract extractEntry, emitters []*emitter) topLevelCalls {
	if !extract.TopLevelCalls {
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

func (c topLevelCalls) addCall(b *blockRows, tx *transaction, add func(table string, row Row)) error {
	to := addressOrNull(tx.To)
	if to == nil {
		return nil
	}

	input := cmp.Or(strings.ToLower(tx.Input), "0x")
	selector := input[:min(len(input), selectorLength)]
	functions, wanted := c.functionsFor(b.number, *to, selector)
	if !wanted {
		return nil
	}

	outcome, err := ask[receipt](b.source, "eth_getTransactionReceipt", strings.ToLower(tx.Hash))
	if err != nil {
		return err
	}
	var success *string
	if outcome.Status != "" {
		success = new(strconv.FormatBool(outcome.Status != "0"))
	}

	addCall := func(table string, row Row) {
		row["address"] = to
		row["success"] = success
		add(table, row)
	}
	if !decodeAll(functions, nil, input[len(selector):], addCall) {
		addCall("calls_raw", Row{"input": &input})
	}
	return nil
}
