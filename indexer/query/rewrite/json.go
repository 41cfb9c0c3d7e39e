package rewrite

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/abi"
)

// Arrays and tuples are stored as JSON, in which integers are strings. This file follows a
// value's ABI type through the functions that take JSON apart, and makes each integer a BIGNUM.

var (
	extractingFunctions = setOf("->>", "json_extract", "json_extract_path", "json_extract_string", "json_extract_path_text", "json_value")
	// reshapingFunctions give the same parts in another form.
	reshapingFunctions = setOf("json", "from_json", "from_json_strict", "json_transform", "json_transform_strict",
		"array_slice", "list_slice", "list_reverse", "array_reverse", "list_filter", "array_filter", "filter")
	indexingFunctions = setOf("unnest", "unlist", "array_extract", "list_extract", "list_element", "struct_extract", "list_first", "list_last")
	listOrdering      = regexp.MustCompile(`^(list|array)_(sort|reverse_sort|grade_up|min|max|median|aggr|aggregate)$`)

	// pathStep matches one step of a JSONPath or a JSON pointer.
	pathStep = regexp.MustCompile(`\."([^"]*)"|[./]([^./\[]+)|\[([^\]]*)\]`)
)

// arrow rewrites json -> path, which DuckDB parses as a lambda.
func (r *rewriter) arrow(n node, in *scope) value {
	// a -> b ->> c is parsed as a -> (b ->> c), but DuckDB reads it from left to right.
	if right := n.Child("expr"); functionName(right) == "->>" {
		paths := argumentsOf(right)
		r.wrap(n, func(first node) node {
			first["expr"] = paths[0]
			return operatorNode("->>", first, paths[1])
		})
		return r.expression(n, in)
	}

	args := r.operands([]node{n.Child("lhs"), n.Child("expr")}, in)
	result := ofType(jsonType)
	if args[0].meaning != JSON && args[0].meaning != Element {
		return result
	}

	result = r.later(functionProbe("json_extract", args...))
	return r.partOfJSON(n, result, follow(args[0].abi, args[1]))
}

// jsonCall rewrites a call whose first argument is JSON, and reports whether the function is one that takes JSON apart.
func (r *rewriter) jsonCall(c *call) (value, bool) {
	whole := c.args[0]
	isListFunction := strings.HasPrefix(c.name, "list_") || indexingFunctions[c.name] && c.name != "struct_extract"
	if isListFunction {
		r.jsonToList(whole)
	}

	switch {
	case whole.meaning == Big:
		return value{}, false
	case extractingFunctions[c.name] && len(c.args) == 2:
		return r.partOfJSON(c.node, r.later(c.probe()), follow(whole.abi, c.args[1])), true
	case reshapingFunctions[c.name]:
		return r.partOfJSON(c.node, r.later(c.probe()), whole.abi), true
	case indexingFunctions[c.name]:
		return r.partOfJSON(c.node, r.later(c.probe()), step(whole.abi, c.args[len(c.args)-1].spelling)), true
	case listOrdering.MatchString(c.name) && whole.abi == nil && whole.sqlType() == textType+"[]":
		r.refuse(c.node, "%s would order this JSON's numbers as text; cast the list to BIGNUM[] if it holds integers", c.name)
	}
	return value{}, false
}

// jsonToList makes a list of a JSON array that is given to a function on lists.
func (r *rewriter) jsonToList(o *operand) {
	if o.meaning != JSON || o.abi == nil || o.abi.Elem == nil || o.sqlType() != textType && o.sqlType() != jsonType {
		return
	}
	r.wrap(o.node, func(array node) node { return callNode("json_extract_string", array, stringNode("$[*]")) })
	o.value = r.partOfJSON(o.node, ofType(textType+"[]"), o.abi)
}

// elementOf returns what is known of the elements of a list.
func (r *rewriter) elementOf(list *operand) value {
	element := r.resultOf(functionProbe("unnest", list)).asColumn()
	if list.meaning == JSON {
		element.meaning = JSON
		element.abi = step(list.abi, "")
	}
	return element
}

// partOfJSON describes an expression that gives a part of some JSON. If the part is an integer
// or a list of integers, it makes the expression give BIGNUMs. The ABI type may be nil.
func (r *rewriter) partOfJSON(n node, result value, t *abi.Type) value {
	sqlType := result.sqlType()
	if !strings.Contains(sqlType, textType) && !strings.Contains(sqlType, jsonType) {
		return ofType(sqlType)
	}

	// Go down through the lists of the SQL type and the arrays of the ABI type together.
	leafType, leaf := sqlType, t
	for strings.HasSuffix(leafType, "[]") && leaf != nil && leaf.Elem != nil {
		leafType = strings.TrimSuffix(leafType, "[]")
		leaf = leaf.Elem
	}

	o := &operand{node: n, value: typed(JSON, sqlType)}
	o.abi = t
	isLeaf := leafType == textType || leafType == jsonType
	switch {
	case !isLeaf:
	case leaf == nil:
		o.meaning = Element
	case (leaf.Kind == abi.Uint || leaf.Kind == abi.Int) && leaf.Decimals == 0:
		r.integersToBig(o, leafType)
	case leaf.Elem != nil || leaf.Fields != nil || leaf != t:
	case leaf.Kind == abi.Uint || leaf.Kind == abi.Int:
		o.value = typed(Decimal, sqlType)
	case leaf.Kind == abi.String || leaf.Kind == abi.Bool || sqlType == jsonType:
		o.value = ofType(sqlType)
	default:
		o.value = typed(Hex, sqlType)
	}
	return o.value
}

// integersToBig converts an integer, or nested lists of them, from text or JSON to BIGNUM.
func (r *rewriter) integersToBig(o *operand, leafType string) {
	lists := strings.TrimPrefix(o.sqlType(), leafType)
	if leafType == jsonType {
		// As JSON, an integer still has its quotes.
		depth := len(lists) / len("[]")
		structure := strings.Repeat("[", depth) + `"VARCHAR"` + strings.Repeat("]", depth)
		r.wrap(o.node, func(inner node) node { return callNode("from_json", callNode("to_json", inner), stringNode(structure)) })
	}
	r.castTo(o, bignumType+lists)
}

// jsonColumn describes a column or a lambda's parameter that may be an integer which is still JSON.
func (r *rewriter) jsonColumn(n node, v value) value {
	// A table's own column has an origin, and is a whole array or tuple.
	if v.meaning != JSON || v.origin != "" {
		return v
	}
	return r.partOfJSON(n, v, v.abi)
}

// step returns the type of an array's elements or of a tuple's field, or nil if it is not known.
func step(t *abi.Type, key string) *abi.Type {
	if t == nil {
		return nil
	}
	for i, field := range t.Fields {
		if strings.EqualFold(field.Name, key) && key != "" || strconv.Itoa(i) == key {
			return field.Type
		}
	}
	return t.Elem
}

// follow returns the type of what a path selects, or nil if it is not known.
func follow(t *abi.Type, path *operand) *abi.Type {
	switch {
	case path.isWhole() && !path.isLiteral:
		return step(t, path.constant.RatString())
	case !path.isLiteral && path.hasIntegerType():
		return step(t, "")
	case !path.isLiteral:
		return nil
	case !strings.HasPrefix(path.spelling, "$") && !strings.HasPrefix(path.spelling, "/"):
		return step(t, path.spelling)
	}

	hasWildcard := false
	for _, parts := range pathStep.FindAllStringSubmatch(path.spelling, -1) {
		key := parts[1] + parts[2] + parts[3]
		hasWildcard = hasWildcard || key == "*"
		t = step(t, key)
	}
	if hasWildcard && t != nil {
		return &abi.Type{Kind: abi.Array, Elem: t}
	}
	return t
}

// jsonEachColumns describes what json_each gives for a value.
func jsonEachColumns(whole value) relation {
	member := typed(JSON, jsonType)
	member.abi = step(whole.abi, "")
	if whole.meaning != JSON {
		member = ofType(jsonType)
	}

	text, number := ofType(textType), ofType("UBIGINT")
	return relation{columns: []column{
		{name: "key", value: text},
		{name: "value", value: member},
		{name: "type", value: text},
		{name: "atom", value: member},
		{name: "id", value: number},
		{name: "parent", value: number},
		{name: "fullkey", value: text},
		{name: "path", value: text},
	}}
}
