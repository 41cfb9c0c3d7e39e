package reference

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// topLevelCalls picks the transactions that give call rows.
type topLevelCalls struct {
	targets   []*emitter
	selectors map[string]bool // nil lets every call through
}

type receipt struct {
	Status quantity `json:"status"`
}

func newTopLevelCalls(extract extractEntry, emitters []*emitter) topLevelCalls {
	var calls topLevelCalls
	if !extract.TopLevelCalls {
		return calls
	}
	for _, e := range emitters {
		if slices.Contains(extract.Contracts, e.name) || (len(extract.Contracts) == 0 && e.address != "") {
			calls.targets = append(calls.targets, e)
		}
	}
	if len(extract.Selectors) > 0 {
		calls.selectors = map[string]bool{}
	}
	for _, listed := range extract.Selectors {
		calls.allow(listed)
	}
	return calls
}

func (c *topLevelCalls) allow(listed string) {
	switch {
	case strings.HasPrefix(strings.ToLower(listed), "0x"):
		c.selectors[strings.ToLower(listed)] = true
	case strings.Contains(listed, "("):
		c.selectors[signatureHash(canonicalSignature(listed))[:selectorLength]] = true
	default:
		for _, target := range c.targets {
			for _, function := range target.functions {
				if function.name == listed {
					c.selectors[function.selector()] = true
				}
			}
		}
	}
}

func (c *topLevelCalls) functionsFor(block uint64, to, selector string) (functions []*entry, wanted bool) {
	if c.selectors != nil && !c.selectors[selector] {
		return nil, false
	}
	for _, target := range c.targets {
		if !target.covers(to, block) {
			continue
		}
		wanted = true
		for _, function := range target.functions {
			if function.selector() == selector {
				functions = append(functions, function)
			}
		}
	}
	return functions, wanted
}

func (c *topLevelCalls) addCall(b *blockRows, tx *transaction, add func(table string, row Row)) error {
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
		row["address"], row["success"] = to, success
		add(table, row)
	}
	if !decodeAll(functions, nil, input[len(selector):], addCall) {
		addCall("calls_raw", Row{"input": &input})
	}
	return nil
}
