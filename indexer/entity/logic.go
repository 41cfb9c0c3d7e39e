package entity

// outcomes says for which results of comparing two values a comparison is true.
type outcomes struct {
	less, equal, greater bool
	// nullIsValue says that NULL equals NULL and differs from all else, instead of making the result NULL.
	nullIsValue bool
}

var comparisons = map[string]outcomes{
	"COMPARE_EQUAL":                {equal: true},
	"COMPARE_NOTEQUAL":             {less: true, greater: true},
	"COMPARE_LESSTHAN":             {less: true},
	"COMPARE_GREATERTHAN":          {greater: true},
	"COMPARE_LESSTHANOREQUALTO":    {less: true, equal: true},
	"COMPARE_GREATERTHANOREQUALTO": {greater: true, equal: true},
	"COMPARE_NOT_DISTINCT_FROM":    {equal: true, nullIsValue: true},
	"COMPARE_DISTINCT_FROM":        {less: true, greater: true, nullIsValue: true},
}

func (o outcomes) admits(order int) bool {
	return order < 0 && o.less || order == 0 && o.equal || order > 0 && o.greater
}

func comparison(operation string, a, b expr) expr {
	wanted := comparisons[operation]
	a.exact()
	if wanted.less != wanted.greater {
		a.ordered()
		b.ordered()
	}

	return expr{kind: booleanKind, eval: func() *value {
		x := a.eval()
		y := b.eval()
		switch {
		case !x.null && !y.null:
			return truth(wanted.admits(a.kind.compare(x, y)))
		case wanted.nullIsValue:
			return truth((x.null == y.null) == wanted.equal)
		}
		return null
	}}
}

func compareWithEach(operation string, a expr, others []expr) []expr {
	tests := make([]expr, len(others))
	for i, other := range others {
		tests[i] = comparison(operation, a, other)
	}
	return tests
}

func anyOf(tests []expr) expr { return junction(true, tests) }

func allOf(tests []expr) expr { return junction(false, tests) }

// junction is an OR, which one true decides, or an AND, which one false does.
func junction(decisive bool, tests []expr) expr {
	return expr{kind: booleanKind, eval: func() *value {
		result := truth(!decisive)
		for _, test := range tests {
			v := test.eval()
			switch {
			case v.null:
				result = null
			case v.isTrue() == decisive:
				return v
			}
		}
		return result
	}}
}
