package rewrite

import (
	"maps"
	"slices"
	"strings"
)

// call is a function, an aggregate, a window function or an operator that works like one.
type call struct {
	node node
	name string
	// args holds the arguments. For a lambda it holds the body.
	args []*operand
}

// These sets name the functions that need more than the trial of types in anyCall.
var (
	lambdaFunctions = setOf("list_transform", "list_apply", "apply", "array_transform", "array_apply",
		"list_filter", "filter", "array_filter", "list_reduce", "reduce", "array_reduce")
	// pickingFunctions return one of the values of their first argument.
	pickingFunctions = setOf("min", "max", "first", "last", "any_value", "arbitrary", "mode", "quantile_disc",
		"first_value", "last_value", "nth_value", "lag", "lead", "nullif", "greatest", "least",
		"arg_min", "arg_max", "argmin", "argmax", "min_by", "max_by", "arg_min_null", "arg_max_null")
	// unifyingFunctions bring all their arguments to one type.
	unifyingFunctions = setOf("greatest", "least", "nullif", "list_value", "list_pack", "array_value")
	// rankingFunctions put their second argument in order.
	rankingFunctions = setOf("arg_min", "arg_max", "argmin", "argmax", "min_by", "max_by", "arg_min_null", "arg_max_null")
	// spellingFunctions accept a BIGNUM, but should treat a wide column as the text that it is stored as.
	spellingFunctions = setOf("hash", "hex", "to_hex", "bin", "to_binary", "typeof", "concat", "concat_ws", "||", "format", "printf",
		"string_agg", "group_concat", "listagg")
	// jsonBuilders would write a BIGNUM as a bare number, which most readers round.
	jsonBuilders = setOf("to_json", "json_quote", "json_array", "json_object", "json_group_array", "json_group_object", "array_to_json", "row_to_json")
	// searchingFunctions look for their second argument in their first, which is a list or a text.
	searchingFunctions = setOf("contains", "list_contains", "array_contains", "list_has", "array_has",
		"list_position", "array_position", "list_indexof", "array_indexof",
		"~~", "!~~", "starts_with", "^@", "prefix", "ends_with", "suffix", "strpos", "instr", "position")
	roundingFunctions = setOf("round", "floor", "ceil", "ceiling", "trunc")
)

func argumentsOf(call node) []node {
	var args []node
	for _, argument := range call.List("arguments") {
		args = append(args, argument.Child("expression"))
	}
	return args
}

// function rewrites a call and the clauses that an aggregate or a window function may have.
func (r *rewriter) function(n node, in *scope) value {
	c := &call{node: n, name: functionName(n)}
	if searchingFunctions[c.name] && r.searchInLiteralList(n, in) {
		return r.later(probe{expression: callNode(c.name, callNode("list_value", integerNode("0")), integerNode("0"))})
	}

	inner := in.insideCall(c.name)
	for i, arg := range argumentsOf(n) {
		if i > 0 && lambdaFunctions[c.name] && arg.Text("class") == "LAMBDA" {
			c.args = append(c.args, r.lambda(arg, c, inner))
		} else {
			c.args = append(c.args, r.operand(arg, inner))
		}
	}

	r.operands([]node{n.Child("filter"), n.Child("filter_expr")}, inner)
	r.operands(n.List("partitions"), inner)
	for _, order := range slices.Concat(n.Child("order_bys").List("orders"), n.List("arg_orders")) {
		r.toSortable(r.operand(order.Child("expression"), inner))
	}
	r.windowOrder(n, inner)

	return r.namedCall(c)
}

func (r *rewriter) windowOrder(n node, in *scope) {
	bounds := r.operands([]node{n.Child("start_expr"), n.Child("end_expr")}, in)
	isInterval := func(v value) bool { return v.sqlType() == "INTERVAL" }

	for _, order := range n.List("orders") {
		key := r.operand(order.Child("expression"), in)
		if key.meaning == Seconds && anyOperand(bounds, isInterval) {
			r.toTime(key)
		}
		r.toSortable(key)
	}
}

// searchInLiteralList rewrites x IN [a, b] as the comparison that it is. It reports whether the call was that.
func (r *rewriter) searchInLiteralList(n node, in *scope) bool {
	args := argumentsOf(n)
	if len(args) != 2 || functionName(args[0]) != "list_value" {
		return false
	}
	r.compare("COMPARE_IN", r.operands(append(argumentsOf(args[0]), args[1]), in))
	return true
}

// lambda rewrites the body of a lambda, whose parameters stand for the elements of the call's first argument.
func (r *rewriter) lambda(n node, c *call, in *scope) *operand {
	list := c.args[0]
	r.jsonToList(list)
	element := r.elementOf(list)

	parameters := []node{n.Child("lhs")}
	if functionName(parameters[0]) == "row" {
		parameters = argumentsOf(parameters[0])
	}

	// A reduction has the result so far and an element. After those comes the position in the list.
	elements := 1
	if strings.HasSuffix(c.name, "reduce") {
		elements = 2
	}
	var own relation
	for i, parameter := range parameters {
		known := ofType(bigintType)
		if i < elements {
			known = element
		}
		own.columns = append(own.columns, column{name: lastName(parameter), value: known})
	}

	body := r.operand(n.Child("expr"), &scope{parent: in, sources: []source{{relation: own}}})
	r.promote(body)
	return body
}

// namedCall applies the rules for particular functions, and then anyCall.
func (r *rewriter) namedCall(c *call) value {
	if len(c.args) == 0 {
		// An empty list also stands for the bound that a slice leaves out, and must stay as it is in a probe.
		result := r.later(c.probe())
		result.isClosed = c.name == "list_value"
		return result
	}

	first := c.args[0]
	switch {
	case operatorNames[c.name] != "" && len(c.args) <= 2:
		return r.arithmetic(c, operatorNames[c.name])
	case (c.name == "sum" || c.name == "avg") && first.ordersByKey():
		r.refuseTextArithmetic(c)
	case c.name == "count" || c.name == "approx_count_distinct":
		return ofType(bigintType)
	case c.name == "if" && len(c.args) == 3:
		return r.unify(c.args[1:])
	case roundingFunctions[c.name] && first.isWide() && keepsIntegers(c.args[1:]):
		r.replace(c.node, first.node)
		return first.asColumn()
	case first.meaning == JSON || first.meaning == Element:
		if result, isDone := r.jsonCall(c); isDone {
			return result
		}
	}

	// picked describes the values among which the function picks, if it is one that does.
	picked := first.asColumn()
	switch {
	case unifyingFunctions[c.name]:
		picked = r.unify(c.args)
	case (c.name == "lag" || c.name == "lead") && len(c.args) == 3:
		picked = r.unify([]*operand{first, c.args[2]})
	default:
		r.prepareArguments(c)
	}
	result := r.anyCall(c)

	// With a count, min and its kin return a list of the values.
	givesList := len(c.args) == 3 && rankingFunctions[c.name] || len(c.args) == 2 && (c.name == "min" || c.name == "max")
	isInteger := picked.meaning == Wide || picked.meaning == Big || picked.meaning == Narrow
	if pickingFunctions[c.name] && !givesList && !isInteger && result.meaning == Ordinary {
		result.meaning = picked.meaning
		result.abi = picked.abi
	}
	return result
}

// keepsIntegers reports whether rounding to the given places leaves an integer as it is.
func keepsIntegers(places []*operand) bool {
	return allOperands(places, func(v value) bool { return v.isWhole() && v.constant.Sign() >= 0 })
}

func (r *rewriter) prepareArguments(c *call) {
	first := c.args[0]
	switch {
	case (c.name == "min" || c.name == "max") && first.ordersByKey():
		r.extremeByKey(c)
	case rankingFunctions[c.name] && len(c.args) > 1:
		r.toSortable(c.args[1])
		r.breakTies(c)
	case c.name == "avg" || c.name == "mean" || c.name == "median":
		// DuckDB's median of a BIGNUM is the lower of the middle two, and of any other integer their mean.
		r.toDouble(first)
	case c.name == "sum" && first.meaning == Narrow && first.sqlType() == "UHUGEINT":
		// DuckDB would add these up in floating point.
		r.toBig(first)
	case searchingFunctions[c.name] && len(c.args) == 2:
		r.prepareSearch(first, c.args[1])
	case spellingFunctions[c.name]:
		r.argumentsToText(c, means(Wide))
	case jsonBuilders[c.name]:
		r.argumentsToText(c, func(v value) bool { return v.meaning == Wide || v.meaning == Big })
	case !pickingFunctions[c.name] && first.meaning == Ordinary && !first.isLiteral:
		r.keepSpelling(c)
	}
}

// extremeByKey makes min(x) into arg_min(x, key of x), and likewise max.
func (r *rewriter) extremeByKey(c *call) {
	key := &operand{node: c.args[0].node.Clone(), value: c.args[0].value}
	r.toKey(key)

	c.name = "arg_" + c.name
	c.args = slices.Insert(c.args, 1, key)
	setFunctionName(c.node, c.name)
	c.node["arguments"] = slices.Insert(c.node.Items("arguments"), 1, argumentList([]node{key.node})...)
	r.breakTies(c)
}

// breakTies makes arg_max(x, k) rank by (k, x), if the options ask for that. Rows in which k is NULL stay out.
func (r *rewriter) breakTies(c *call) {
	if !r.options.BreakTies {
		return
	}

	picked := &operand{node: c.args[0].node.Clone(), value: c.args[0].value}
	r.promote(picked)
	if picked.meaning == Decimal {
		r.toText(picked)
	}

	key := c.args[1]
	pair := r.resultOf(functionProbe("row", key, picked))
	r.wrap(key.node, func(inner node) node {
		return choiceNode(isNotNullNode(inner.Clone()), callNode("row", inner, picked.node), nullNode())
	})
	key.value = pair.asColumn()
}

func (r *rewriter) prepareSearch(haystack, needle *operand) {
	switch {
	case haystack.meaning == Hex && needle.isLiteral:
		r.respell(needle.node, strings.ToLower(needle.spelling))
	case haystack.meaning == Big && needle.isWhole() && !needle.isLiteral:
		r.toBig(needle)
	case needle.meaning == Hex && haystack.meaning == Ordinary && haystack.sqlType() == textType:
		r.wrapInCall(haystack.node, "lower")
	case needle.meaning == Hex && haystack.meaning == Ordinary && haystack.sqlType() == textType+"[]":
		lower := node{"class": "LAMBDA", "type": "LAMBDA", "syntax_type": "LAMBDA_KEYWORD", "lhs": columnNode("hex"), "expr": callNode("lower", columnNode("hex"))}
		r.wrap(haystack.node, func(list node) node { return callNode("list_transform", list, lower) })
	}
}

// keepSpelling gives a hex literal its own letter case again where it is used to edit other text, as by replace.
func (r *rewriter) keepSpelling(c *call) {
	for _, arg := range c.args[1:] {
		if arg.isLiteral && arg.meaning == Hex && c.args[0].sqlType() == textType {
			r.respell(arg.node, arg.spelling)
		}
	}
}

func (r *rewriter) argumentsToText(c *call, test func(value) bool) {
	for _, arg := range c.args {
		if test(arg.value) {
			r.toText(arg)
		}
	}
}

// probe returns a probe of the call, without the clauses that do not bear on its type.
func (c *call) probe() probe {
	return newProbe(c.args, func(args []node) node {
		n := maps.Clone(c.node)
		if n.Text("class") == "OPERATOR" {
			n["children"] = anyList(args)
			return n
		}

		for _, clause := range []string{"filter", "filter_expr", "partitions", "orders", "arg_orders", "start_expr", "end_expr"} {
			delete(n, clause)
		}
		if n.Text("class") == "WINDOW" {
			n["start"] = "UNBOUNDED_PRECEDING"
			n["end"] = "CURRENT_ROW_RANGE"
		} else {
			n["order_bys"] = node{"type": "ORDER_MODIFIER"}
		}

		arguments := []any{}
		for i, argument := range c.node.List("arguments") {
			expression := args[i]
			if original := argument.Child("expression"); lambdaFunctions[c.name] && i > 0 && original.Text("class") == "LAMBDA" {
				expression = maps.Clone(original)
				expression["expr"] = args[i]
			}
			arguments = append(arguments, node{"name": argument.Text("name"), "expression": expression})
		}
		n["arguments"] = arguments
		return n
	})
}
