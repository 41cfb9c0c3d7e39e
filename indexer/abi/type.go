package abi

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Kind is the family of an ABI type.
type Kind uint8

// The kinds up to FixedBytes take one word, and those up to String hold no other value.
const (
	Uint Kind = iota
	Int
	Address
	Bool
	FixedBytes
	Bytes
	String
	Array // of fixed length
	Slice
	Tuple
)

// WordSize is the unit of the ABI's encoding, in bytes.
const WordSize = 32

// Limits on a type, far above what compilers emit.
const (
	maxDepth    = 32
	maxHeadSize = 16 << 20
	maxDecimals = 80
)

var errTooDeep = fmt.Errorf("a type is nested more than %d deep", maxDepth)

// Type is an ABI type.
type Type struct {
	Kind Kind
	// Size is the bits of an integer, the bytes of FixedBytes or the length of an Array.
	Size int
	// Decimals is above zero for a fixed-point number, whose Kind is Uint or Int.
	Decimals int
	// Elem is the type of the elements of an Array or a Slice.
	Elem *Type
	// Fields are those of a Tuple. Keyed says that its JSON is an object and not an array.
	Fields []Param
	Keyed  bool
	// Dynamic says that a value lies behind an offset.
	Dynamic bool
	// HeadSize is the bytes that a value takes where it stands: one word if it is dynamic.
	HeadSize int

	name   string
	defect error
}

// String returns the type as it is spelled in a signature.
func (t *Type) String() string { return t.name }

// IsWord reports whether a value is a single word, and so is kept whole in a topic.
func (t *Type) IsWord() bool { return t.Kind <= FixedBytes }

// Innermost returns the type inside any number of arrays: address for address[][2].
func (t *Type) Innermost() *Type {
	for t.Elem != nil {
		t = t.Elem
	}
	return t
}

// RepeatsFieldName reports whether the type is a tuple whose fields all have names, two of them the same.
func (t *Type) RepeatsFieldName() bool {
	names := map[string]bool{}
	for _, field := range t.Fields {
		names[field.Name] = true
	}
	return !names[""] && len(names) < len(t.Fields)
}

// Param is a parameter or a tuple's field.
type Param struct {
	Name    string
	Type    *Type
	Indexed bool
}

// TypeList spells the parameters' types as a signature does, in parentheses.
func TypeList(params []Param) string {
	names := make([]string, len(params))
	for i, p := range params {
		names[i] = p.Type.name
	}
	return "(" + strings.Join(names, ",") + ")"
}

type paramJSON struct {
	Name       string      `json:"name"`
	Type       string      `json:"type"`
	Indexed    bool        `json:"indexed,omitempty"`
	Components []paramJSON `json:"components,omitempty"`
}

func (p parser) parseParams(list []paramJSON, depth int) ([]Param, error) {
	params := make([]Param, len(list))
	for i, raw := range list {
		t, err := p.parseType(raw.Type, raw.Components, depth)
		if err != nil {
			return nil, err
		}
		params[i] = Param{Name: raw.Name, Type: t, Indexed: raw.Indexed}
	}
	return params, nil
}

var (
	arrayPattern  = regexp.MustCompile(`^(.+)\[(\d{0,8})\]$`)
	scalarPattern = regexp.MustCompile(`^([a-z]+?)(\d{1,3})?(?:x(\d{1,2}))?$`)
)

func (p parser) parseType(name string, components []paramJSON, depth int) (*Type, error) {
	if depth > maxDepth {
		return nil, errTooDeep
	}

	var t *Type
	var err error
	array := arrayPattern.FindStringSubmatch(name)
	switch {
	case array != nil:
		t, err = p.parseArray(array[1], array[2], components, depth)
	case name == "tuple":
		t, err = p.parseTuple(components, depth)
	default:
		t, err = parseScalar(name)
	}
	if err != nil {
		return nil, err
	}

	if t.Dynamic || t.IsWord() {
		t.HeadSize = WordSize
	}
	if t.HeadSize > maxHeadSize {
		return nil, fmt.Errorf("type %s takes more than %d MiB", name, maxHeadSize>>20)
	}
	return t, nil
}

func (p parser) parseArray(element, length string, components []paramJSON, depth int) (*Type, error) {
	elem, err := p.parseType(element, components, depth+1)
	if err != nil {
		return nil, err
	}

	t := &Type{Kind: Slice, Elem: elem, Dynamic: true, name: elem.name + "[" + length + "]", defect: elem.defect}
	if length == "" {
		return t, nil
	}

	t.Kind = Array
	t.Size, _ = strconv.Atoi(length) // The pattern admits only digits.
	t.Dynamic = elem.Dynamic
	t.HeadSize = t.Size * elem.HeadSize
	if length[0] == '0' {
		t.defect = notAType(t.name)
	}
	return t, nil
}

func (p parser) parseTuple(components []paramJSON, depth int) (*Type, error) {
	fields, err := p.parseParams(components, depth+1)
	if err != nil {
		return nil, err
	}

	t := &Type{Kind: Tuple, Fields: fields, Keyed: true, name: TypeList(fields), defect: Defect(fields)}
	for _, field := range fields {
		t.Keyed = t.Keyed && field.Name != ""
		t.Dynamic = t.Dynamic || field.Type.Dynamic
		t.HeadSize += field.Type.HeadSize
	}

	if t.RepeatsFieldName() && !p.version1 {
		t.Keyed = false
	}
	// Tron's nodes serve ABIs without the components of tuples.
	if len(fields) == 0 {
		t.Keyed = false
		t.defect = errors.New("a tuple has no components")
	}
	return t, nil
}

var (
	typeAliases = map[string]string{"uint": "uint256", "int": "int256", "byte": "bytes1", "fixed": "fixed128x18", "ufixed": "ufixed128x18"}
	sizedKinds  = map[string]Kind{"uint": Uint, "int": Int, "ufixed": Uint, "fixed": Int, "bytes": FixedBytes}
)

func parseScalar(name string) (*Type, error) {
	switch name {
	case "address":
		return &Type{Kind: Address, name: name}, nil
	case "bool":
		return &Type{Kind: Bool, name: name}, nil
	case "string":
		return &Type{Kind: String, Dynamic: true, name: name}, nil
	case "bytes":
		return &Type{Kind: Bytes, Dynamic: true, name: name}, nil
	case "function":
		// It is an address followed by a selector.
		return &Type{Kind: FixedBytes, Size: 24, name: name}, nil
	}
	return parseSized(cmp.Or(typeAliases[name], name))
}

// parseSized reads a type with a size in its name, such as uint64, bytes4 or fixed128x18.
func parseSized(name string) (*Type, error) {
	match := scalarPattern.FindStringSubmatch(name)
	if match == nil {
		return nil, notAType(name)
	}
	family := match[1]
	kind, known := sizedKinds[family]

	// A number that is missing reads as zero.
	t := &Type{Kind: kind, name: name}
	t.Size, _ = strconv.Atoi(match[2])
	t.Decimals, _ = strconv.Atoi(match[3])

	sizeFits := t.Size%8 == 0 && t.Size <= 8*WordSize
	if kind == FixedBytes {
		sizeFits = t.Size <= WordSize
	}
	decimalsFit := t.Decimals <= maxDecimals && strings.HasSuffix(family, "fixed") == (t.Decimals > 0)
	if !known || t.Size == 0 || !sizeFits || !decimalsFit {
		return nil, notAType(name)
	}

	if strings.HasPrefix(match[2], "0") || strings.HasPrefix(match[3], "0") {
		t.defect = notAType(name)
	}
	return t, nil
}

func notAType(name string) error { return fmt.Errorf("%.80q is not an ABI type", name) }
