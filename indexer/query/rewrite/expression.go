package rewrite

// operand rewrites an expression, and returns it with what is known of it.
func (r *rewriter) operand(n node, in *scope) *operand {
	return &operand{node: n, value: r.expression(n, in)}
}

func (r *rewriter) operands(nodes []node, in *scope) []*operand {
	operands := make([]*operand, len(nodes))
	for i, n := range nodes {
		operands[i] = r.operand(n, in)
	}
	return operands
}

// expression rewrites an expression, which may be absent.
func (r *rewriter) expression(n node, in *scope) value {
	switch n.Text("class") {
	case "CONSTANT":
		return r.literal(n)
	case "PARAMETER":
		return r.parameter(n)
	case "COLUMN_REF":
		return r.columnReference(n, in)
	case "POSITIONAL_REFERENCE":
		return in.atPosition(int(n.Number("index")) - 1)
	case "FUNCTION", "WINDOW":
		return r.function(n, in)
	case "OPERATOR":
		return r.operator(n, in)
	case "CAST":
		return r.cast(n, r.operand(n.Child("child"), in))
	case "CASE":
		return r.choice(n, in)
	case "SUBQUERY":
		return r.subquery(n, in)
	case "LAMBDA":
		// Outside the functions that take a lambda, the arrow is JSON's.
		return r.arrow(n, in)
	case "COMPARISON":
		r.compare(n.Text("type"), r.operands([]node{n.Child("left"), n.Child("right")}, in))
		return ofType(booleanType)
	case "BETWEEN":
		r.compare(n.Text("type"), r.operands([]node{n.Child("input"), n.Child("lower"), n.Child("upper")}, in))
		return ofType(booleanType)
	case "CONJUNCTION":
		r.operands(n.List("children"), in)
		return ofType(booleanType)
	case "COLLATE":
		r.expression(n.Child("child"), in)
		return ofType(textType)
	}
	return value{}
}

func (r *rewriter) operator(n node, in *scope) value {
	children := r.operands(n.List("children"), in)

	switch kind := n.Text("type"); kind {
	case "COMPARE_IN", "COMPARE_NOT_IN":
		r.compare(kind, children)
		return ofType(booleanType)
	case "OPERATOR_NOT", "OPERATOR_IS_NULL", "OPERATOR_IS_NOT_NULL":
		return ofType(booleanType)
	case "GROUPING_FUNCTION":
		return ofType(bigintType)
	case "OPERATOR_TRY":
		return children[0].asColumn()
	case "OPERATOR_COALESCE":
		return r.unify(children)
	case "ARRAY_CONSTRUCTOR":
		return r.namedCall(&call{node: n, name: "list_value", args: children})
	case "ARRAY_EXTRACT":
		return r.namedCall(&call{node: n, name: "array_extract", args: children})
	case "ARRAY_SLICE":
		return r.namedCall(&call{node: n, name: "array_slice", args: children})
	case "STRUCT_EXTRACT":
		return r.namedCall(&call{node: n, name: "struct_extract", args: children})
	}
	return value{}
}

func (r *rewriter) choice(n node, in *scope) value {
	var results []*operand
	for _, check := range n.List("case_checks") {
		r.expression(check.Child("when_expr"), in)
		results = append(results, r.operand(check.Child("then_expr"), in))
	}
	results = append(results, r.operand(n.Child("else_expr"), in))
	return r.unify(results)
}

func (r *rewriter) subquery(n node, in *scope) value {
	query := n.Child("subquery").Child("node")
	result := r.query(query, in)
	outputs := result.outputs()

	switch n.Text("subquery_type") {
	case "SCALAR":
		if len(outputs) != 1 {
			return value{}
		}
		return outputs[0].asColumn()
	case "ANY":
		r.compareWithRows(n, outputs, in)
		r.convertOutputs(query, result, outputs)
	}
	return ofType(booleanType)
}

// compareWithRows rewrites x IN (SELECT …) and its kin, where x may be a row of several values.
func (r *rewriter) compareWithRows(n node, outputs []*operand, in *scope) {
	left := []node{n.Child("child")}
	if len(outputs) > 1 && functionName(left[0]) == "row" {
		left = argumentsOf(left[0])
	}

	for i, o := range r.operands(left, in) {
		if len(outputs) == len(left) {
			r.compare(n.Text("comparison_type"), []*operand{o, outputs[i]})
		} else {
			r.promote(o)
		}
	}
}
