package rewrite

import (
	"cmp"
	"slices"
)

func (r *rewriter) join(n node, in *scope) relation {
	first := len(in.sources)
	left := r.from(n.Child("left"), in)
	middle := len(in.sources)
	right := r.from(n.Child("right"), in)
	r.expression(n.Child("condition"), in)

	// A column of USING appears once, where the left side has it.
	kind := n.Text("join_type")
	result := relation{columns: slices.Clone(left.columns), open: left.open || right.open}
	for _, c := range right.columns {
		isShared := n.Text("ref_type") == "NATURAL" || containsFold(n.Texts("using_columns"), c.name)
		i := left.index(c.name)
		if !isShared || i < 0 {
			result.columns = append(result.columns, c)
			continue
		}

		shared := &result.columns[i]
		pair := []*operand{{node: columnNode(c.name), value: shared.value}, {node: columnNode(c.name), value: c.value}}
		r.compareShared(n, c.name, pair)
		r.convertInSource(in.sources[first:middle], c.name, pair[0])
		r.convertInSource(in.sources[middle:], c.name, pair[1])

		shared.value = pair[0].value
		switch {
		case kind == "RIGHT":
			shared.value = pair[1].value
		case kind == "FULL" && pair[0].meaning != pair[1].meaning:
			shared.value = value{}
		}
		shared.expression = columnNode(c.name)
		in.joined.columns = slices.Insert(in.joined.columns, 0, *shared)
	}

	if kind == "SEMI" || kind == "ANTI" {
		in.sources = in.sources[:middle]
		return relation{columns: result.columns[:len(left.columns)], open: left.open}
	}
	return result
}

// compareShared is compare for a column of USING. The converted values can be selected, so they must still be the same numbers or addresses.
func (r *rewriter) compareShared(join node, name string, pair []*operand) {
	isOrdered := join.Text("ref_type") == "ASOF"
	switch {
	case anyOperand(pair, means(Hex)):
		r.compareHex(pair)
	case allOperands(pair, means(Wide)) && !isOrdered:
	case anyOperand(pair, value.isWide) && allOperands(pair, value.isInteger):
		r.toBig(pair[0])
		r.toBig(pair[1])
	case anyOperand(pair, value.isWide) && anyOperand(pair, value.hasFraction), isOrdered && anyOperand(pair, value.ordersByKey):
		r.refuse(join, "write this join with ON, so that %s is compared exactly", name)
	}
}

// convertInSource has the source of a column give it converted, if it has been.
func (r *rewriter) convertInSource(sources []source, name string, converted *operand) {
	if converted.node.Text("class") == "COLUMN_REF" {
		return
	}

	for _, from := range sources {
		i := from.index(name)
		if i < 0 {
			continue
		}
		from.columns[i].value = converted.value

		star := starNode()
		star["replace_list"] = []any{node{"key": name, "value": converted.node}}
		r.wrap(from.reference, func(inner node) node {
			// Names for its columns need a name for the table.
			inner["alias"] = cmp.Or(from.name, "source")
			return subqueryTable(selectNode(inner, star))
		})
		from.reference["alias"] = from.name
		return
	}
}
