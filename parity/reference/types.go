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

const wordSize = 32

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
	size      int // bits of a number, bytes of a bytesN, elements of an array
	decimals  int
	signed    bool
	dynamic   bool
	headSize  int
	element   *valueType
	fields    []*valueType
	keys      []string // nil unless the tuple is written as an object
}

var sizedType = regexp.MustCompile(`^(u?int|u?fixed|bytes)(\d*)(?:x(\d+))?$`)

var typeAliases = map[string]string{
	"uint": "uint256", "int": "int256", "byte": "bytes1", "fixed": "fixed128x18", "ufixed": "ufixed128x18",
}

func parseType(name string, components []abiParam) (*valueType, error) {
	if open := strings.LastIndexByte(name, '['); open >= 0 {
		element, err := parseType(name[:open], components)
		if err != nil {
			return nil, err
		}
		return arrayOf(element, name[open:])
	}
	if name == "tuple" {
		return tupleOf(components)
	}
	return elementaryType(cmp.Or(typeAliases[name], name))
}

func elementaryType(name string) (*valueType, error) {
	t := &valueType{canonical: name, headSize: wordSize}
	switch name {
	case "address":
		t.kind = kindAddress
	case "bool":
		t.kind = kindBool
	case "string":
		t.kind, t.dynamic = kindString, true
	case "bytes":
		t.kind, t.dynamic = kindBytes, true
	case "function":
		t.kind, t.size = kindFixedBytes, 24
	default:
		match := sizedType.FindStringSubmatch(name)
		if match == nil {
			return nil, fmt.Errorf("unknown type %q", name)
		}
		t.kind = map[string]kind{"int": kindInteger, "fixed": kindFixedPoint, "bytes": kindFixedBytes}[strings.TrimPrefix(match[1], "u")]
		t.signed = name[0] != 'u'
		t.size, _ = strconv.Atoi(match[2])
		t.decimals, _ = strconv.Atoi(match[3])
	}
	return t, nil
}

func arrayOf(element *valueType, brackets string) (*valueType, error) {
	t := &valueType{kind: kindSlice, canonical: element.canonical + brackets, dynamic: true, headSize: wordSize, element: element}
	if brackets == "[]" {
		return t, nil
	}
	size, err := strconv.Atoi(strings.Trim(brackets, "[]"))
	if err != nil {
		return nil, fmt.Errorf("type %s: %w", t.canonical, err)
	}
	t.kind, t.size, t.dynamic = kindArray, size, element.dynamic
	if !t.dynamic {
		t.headSize = size * element.headSize
	}
	return t, nil
}

func tupleOf(components []abiParam) (*valueType, error) {
	t := &valueType{kind: kindTuple}
	var spelled []string
	for _, component := range components {
		field, err := parseType(component.Type, component.Components)
		if err != nil {
			return nil, err
		}
		t.fields = append(t.fields, field)
		t.dynamic = t.dynamic || field.dynamic
		t.headSize += field.headSize
		spelled = append(spelled, field.canonical)
		if component.Name != "" && !slices.Contains(t.keys, component.Name) {
			t.keys = append(t.keys, component.Name)
		}
	}
	if len(t.keys) < len(t.fields) {
		t.keys = nil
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

func (t *valueType) member(i int) *valueType {
	if t.kind == kindTuple {
		return t.fields[i]
	}
	return t.element
}

// standIn is a type of the same layout that go-ethereum accepts. Numbers and
// bytesN take a whole word, so that the bits outside them can be checked.
func (t *valueType) standIn(name string) abi.ArgumentMarshaling {
	out := abi.ArgumentMarshaling{Name: name, Type: t.canonical}
	switch t.kind {
	case kindInteger, kindFixedPoint:
		out.Type = "uint256"
		if t.signed {
			out.Type = "int256"
		}
	case kindFixedBytes:
		out.Type = "bytes32"
	case kindSlice, kindArray:
		out = t.element.standIn(name)
		out.Type += strings.TrimPrefix(t.canonical, t.element.canonical)
	case kindTuple:
		out.Type = "tuple"
		for i, field := range t.fields {
			out.Components = append(out.Components, field.standIn("F"+strconv.Itoa(i)))
		}
	case kindAddress, kindBool, kindBytes, kindString:
	}
	return out
}

func gethArguments(types []*valueType) (abi.Arguments, error) {
	arguments := make(abi.Arguments, len(types))
	for i, t := range types {
		standIn := t.standIn("")
		gethType, err := abi.NewType(standIn.Type, "", standIn.Components)
		if err != nil {
			return nil, fmt.Errorf("type %s: %w", t.canonical, err)
		}
		arguments[i].Type = gethType
	}
	return arguments, nil
}
