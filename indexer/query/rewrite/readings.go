package rewrite

// reading is one way to hand a function the arguments whose meaning is not their SQL type.
// It returns the type that it would give an argument and the conversion, or nil to leave the argument alone.
type reading func(r *rewriter, arg value) (sqlType string, convert func(*operand))

// readings lists them in the order in which they are tried: a wide integer is a number
// if the function takes one, and text otherwise. A time is a number for as long as it can be.
var readings = []reading{asNumbers, asText, asIntegers("HUGEINT"), asIntegers(bigintType), asIntegers("INTEGER"), asTimes}

func asNumbers(r *rewriter, arg value) (string, func(*operand)) {
	if arg.meaning != Wide {
		return "", nil
	}
	return bignumType, r.toBig
}

func asText(r *rewriter, arg value) (string, func(*operand)) {
	switch arg.meaning {
	case Wide, Bool:
		return textType, r.toText
	case Big:
		return TextType(arg.sqlType()), r.toText
	}
	return "", nil
}

// asIntegers is for functions that take only a certain integer type. A value that does not fit is an error.
func asIntegers(sqlType string) reading {
	return func(r *rewriter, arg value) (string, func(*operand)) {
		if !arg.isWide() && arg.meaning != Seconds {
			return "", nil
		}
		return sqlType, func(o *operand) {
			if o.isWide() {
				r.toDigits(o)
			}
			r.wrapInCast(o.node, sqlType)
			o.value = ofType(sqlType)
		}
	}
}

func asTimes(r *rewriter, arg value) (string, func(*operand)) {
	if arg.meaning != Seconds {
		return "", nil
	}
	return timeType, r.toTime
}

func hasReadings(v value) bool {
	return v.meaning == Wide || v.meaning == Big || v.meaning == Seconds || v.meaning == Bool
}

// anyCall converts the arguments of any function by the first reading that DuckDB accepts.
// If it accepts none, the call is left for DuckDB to report.
func (r *rewriter) anyCall(c *call) value {
	if anyOperand(c.args, hasReadings) {
		p := c.probe()
		for _, read := range readings {
			if r.try(read, p, c.args) {
				break
			}
		}
	}
	return r.resultOf(c.probe())
}

// try applies a reading if DuckDB accepts the call with it, and reports whether it did.
func (r *rewriter) try(read reading, p probe, args []*operand) bool {
	types := p.argumentTypes()
	conversions := map[int]func(*operand){}
	for i, arg := range args {
		sqlType, convert := read(r, arg.value)
		if convert != nil {
			types[i] = sqlType
			conversions[i] = convert
		}
	}

	if _, isAccepted := r.describe(p, types); !isAccepted {
		return false
	}
	for i, convert := range conversions {
		convert(args[i])
	}
	return true
}
