package reference

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ethereum/go-ethereum/accounts/abi"
)

const (
	wordSize    = 32
	maxNesting  = 32
	maxHeadSize = 16 << 20
)

type kind int

const (
	kindAddress kind = iota
	kindBool
	kindInteger
	kindFixedPoint
	kindFixedBytes
	kindBytes
	kindString
	kindSlice
	kindArray
	kindTuple
)

// abiParam is a parameter as an ABI file spells it.
type abiParam struct {
	Name       string     `json:"name"`
	Type       string     `json:"type"`
	Indexed    bool       `json:"indexed"`
	Components []abiParam `json:"components"`
}

// valueType keeps what go-ethereum's types refuse or do not check.
type valueType struct {
	kind      kind
	canonical string
	// size is the bits of a number, the bytes of a bytesN or the elements of an array.
	size     int
	decimals int
	signed   bool
	dynamic  bool
	headSize int
	// nesting counts the arrays and tuples on the longest way down to a plain value.
	nesting int
	// impossible marks a type that has a spelling, but that no compiler makes.
	impossible bool

	element *valueType
	fields  []*valueType
	// names are those of the fields, with arg and its position for one that has none.
	// asObject says that they are the keys of the tuple's JSON.
	names    []string
	asObject bool
}

var (
	arrayType = regexp.MustCompile(`^(.+)(\[\d{0,8}\])$`)
	sizedType = regexp.MustCompile(`^(u?int|u?fixed|bytes)(\d{1,3})(?:x(\d{1,2}))?$`)

	typeAliases = map[string]string{"uint": "uint256", "int": "int256", "byte": "bytes1", "fixed": "fixed128x18", "ufixed": "ufixed128x18"}
)

func (r rules) parseType(name string, components []abiParam) (t *valueType, err error) {
	array := arrayType.FindStringSubmatch(name)
	switch {
	case array != nil:
		t, err = r.arrayOf(array[1], array[2], components)
	case name == "tuple":
		t, err = r.tupleOf(components)
	default:
		t, err = elementaryType(cmp.Or(typeAliases[name], name))
	}

	if err == nil && (t.nesting > maxNesting || t.headSize > maxHeadSize) {
		return nil, fmt.Errorf("type %q is too large", name)
	}
	return t, err
}

func elementaryType(name string) (*valueType, error) {
	t := &valueType{canonical: name, headSize: wordSize}
	switch name {
	case "address":
		t.kind = kindAddress
	case "bool":
		t.kind = kindBool
	case "string":
		t.kind = kindString
		t.dynamic = true
	case "bytes":
		t.kind = kindBytes
		t.dynamic = true
	case "function":
		t.kind = kindFixedBytes
		t.size = 24
	default:
		if !t.readSize() {
			return nil, fmt.Errorf("unknown type %q", name)
		}
	}
	return t, nil
}

// readSize fills in a type such as uint64 from its name, and reports whether there is such a type.
func (t *valueType) readSize() bool {
	match := sizedType.FindStringSubmatch(t.canonical)
	if match == nil {
		return false
	}

	t.signed = t.canonical[0] != 'u'
	t.size, _ = strconv.Atoi(match[2])
	t.decimals, _ = strconv.Atoi(match[3])
	t.impossible = match[2][0] == '0' || strings.HasPrefix(match[3], "0")

	wholeBytes := t.size >= 8 && t.size <= 256 && t.size%8 == 0
	switch strings.TrimPrefix(match[1], "u") {
	case "int":
		t.kind = kindInteger
		return wholeBytes && t.decimals == 0
	case "fixed":
		t.kind = kindFixedPoint
		return wholeBytes && t.decimals >= 1 && t.decimals <= 80
	default:
		t.kind = kindFixedBytes
		return t.size >= 1 && t.size <= wordSize && t.decimals == 0
	}
}

func (r rules) arrayOf(elementName, brackets string, components []abiParam) (*valueType, error) {
	element, err := r.parseType(elementName, components)
	if err != nil {
		return nil, err
	}

	t := &valueType{
		kind:       kindSlice,
		canonical:  element.canonical + brackets,
		dynamic:    true,
		headSize:   wordSize,
		nesting:    element.nesting + 1,
		impossible: element.impossible || brackets[1] == '0',
		element:    element,
	}
	if brackets == "[]" {
		return t, nil
	}

	t.kind = kindArray
	t.size, _ = strconv.Atoi(strings.Trim(brackets, "[]"))
	t.dynamic = element.dynamic
	if !t.dynamic {
		t.headSize = t.size * element.headSize
	}
	return t, nil
}

// tupleOf also serves for a list of parameters.
func (r rules) tupleOf(components []abiParam) (*valueType, error) {
	t := &valueType{kind: kindTuple, impossible: len(components) == 0, asObject: len(components) > 0}
	var spelled []string
	for i, component := range components {
		field, err := r.parseType(component.Type, component.Components)
		if err != nil {
			return nil, err
		}

		repeated := slices.Contains(t.names, component.Name) && !r.original()
		t.asObject = t.asObject && component.Name != "" && !repeated
		t.names = append(t.names, cmp.Or(component.Name, "arg"+strconv.Itoa(i)))

		t.fields = append(t.fields, field)
		t.dynamic = t.dynamic || field.dynamic
		t.impossible = t.impossible || field.impossible
		t.nesting = max(t.nesting, field.nesting+1)
		t.headSize += field.headSize
		spelled = append(spelled, field.canonical)
	}

	if t.dynamic {
		t.headSize = wordSize
	}
	t.canonical = "(" + strings.Join(spelled, ",") + ")"
	return t, nil
}

func (t *valueType) isComposite() bool {
	return t.kind == kindSlice || t.kind == kindArray || t.kind == kindTuple
}

func (t *valueType) isWide() bool { return t.kind == kindInteger && t.size > 64 }

func (t *valueType) holdsBytes() bool { return t.kind == kindBytes || t.kind == kindFixedBytes }

func (t *valueType) member(i int) *valueType {
	if t.kind == kindTuple {
		return t.fields[i]
	}
	return t.element
}

// standIn is a type of the same layout that go-ethereum accepts. Numbers,
// addresses and bytesN take a whole word, so that the bits outside them can be checked.
func (t *valueType) standIn(name string) abi.ArgumentMarshaling {
	out := abi.ArgumentMarshaling{Name: name, Type: t.canonical}
	switch t.kind {
	case kindInteger, kindFixedPoint:
		out.Type = "uint256"
		if t.signed {
			out.Type = "int256"
		}
	case kindAddress, kindFixedBytes:
		out.Type = "bytes32"
	case kindSlice, kindArray:
		out = t.element.standIn(name)
		out.Type += strings.TrimPrefix(t.canonical, t.element.canonical)
	case kindTuple:
		out.Type = "tuple"
		for i, field := range t.fields {
			out.Components = append(out.Components, field.standIn("F"+strconv.Itoa(i)))
		}
	case kindBool, kindBytes, kindString:
	}
	return out
}

func gethArgument(t *valueType) (abi.Argument, error) {
	standIn := t.standIn("")
	gethType, err := abi.NewType(standIn.Type, "", standIn.Components)
	if err != nil {
		return abi.Argument{}, fmt.Errorf("type %s: %w", t.canonical, err)
	}
	return abi.Argument{Type: gethType}, nil
}
