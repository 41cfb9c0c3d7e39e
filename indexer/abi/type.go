// Package abi reads contract ABI files into types and signatures.
//
// It does not use go-ethereum's abi package, which is the independent
// reference that the indexer's output is checked against.
package abi

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Kind is the family of an ABI type.
type Kind uint8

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

// Limits on a type, far above what compilers emit.
const (
	maxDepth    = 32
	maxHeadSize = 16 << 20
)

// Type is an ABI type.
type Type struct {
	Kind Kind
	// Size is the bits of an integer, the bytes of FixedBytes or the length of an Array.
	Size int
	// Decimals is above zero for a fixed-point number, whose Kind is Uint or Int.
	Decimals int
	Elem     *Type
	Fields   []Param
	Dynamic  bool
	// HeadSize is the bytes that the type takes where it stands: 32 if it is dynamic.
	HeadSize int
	name     string
}

// String returns the type as it is spelled in a signature.
func (t *Type) String() string { return t.name }

// IsWord reports whether a value is a single word, and so is kept whole in a topic.
func (t *Type) IsWord() bool { return t.Kind <= FixedBytes }

// Param is a parameter or a tuple's field.
type Param struct {
	Name    string
	Type    *Type
	Indexed bool
}

type paramJSON struct {
	Name       string      `json:"name"`
	Type       string      `json:"type"`
	Indexed    bool        `json:"indexed"`
	Components []paramJSON `json:"components"`
}

func parseParams(list []paramJSON, depth int) ([]Param, error) {
	params := make([]Param, len(list))
	for i, p := range list {
		t, err := parseType(p.Type, p.Components, depth)
		if err != nil {
			return nil, err
		}
		params[i] = Param{Name: p.Name, Type: t, Indexed: p.Indexed}
	}
	return params, nil
}

var (
	arrayPattern  = regexp.MustCompile(`^(.+)\[(\d{0,8})\]$`)
	scalarPattern = regexp.MustCompile(`^([a-z]+?)(\d{1,3})?(?:x(\d{1,2}))?$`)
)

func parseType(name string, components []paramJSON, depth int) (*Type, error) {
	if depth > maxDepth {
		return nil, fmt.Errorf("a type is nested more than %d deep", maxDepth)
	}
	var t *Type
	if m := arrayPattern.FindStringSubmatch(name); m != nil {
		elem, err := parseType(m[1], components, depth+1)
		if err != nil {
			return nil, err
		}
		t = &Type{Kind: Slice, Elem: elem, Dynamic: true, name: elem.name + "[" + m[2] + "]"}
		if m[2] != "" {
			t.Size, _ = strconv.Atoi(m[2]) // the pattern admits only digits
			t.Kind, t.Dynamic, t.HeadSize = Array, elem.Dynamic, t.Size*elem.HeadSize
		}
	} else if name == "tuple" {
		fields, err := parseParams(components, depth+1)
		if err != nil {
			return nil, err
		}
		t = &Type{Kind: Tuple, Fields: fields, name: typeList(fields)}
		for _, f := range fields {
			t.Dynamic = t.Dynamic || f.Type.Dynamic
			t.HeadSize += f.Type.HeadSize
		}
	} else if t = parseScalar(name); t == nil {
		return nil, fmt.Errorf("%q is not an ABI type", name)
	}
	if t.Dynamic || t.IsWord() {
		t.HeadSize = 32
	}
	if t.HeadSize > maxHeadSize {
		return nil, fmt.Errorf("type %s takes more than %d MiB", name, maxHeadSize>>20)
	}
	return t, nil
}

func parseScalar(name string) *Type {
	switch name {
	case "address":
		return &Type{Kind: Address, name: name}
	case "bool":
		return &Type{Kind: Bool, name: name}
	case "string":
		return &Type{Kind: String, Dynamic: true, name: name}
	case "bytes":
		return &Type{Kind: Bytes, Dynamic: true, name: name}
	case "function":
		return &Type{Kind: FixedBytes, Size: 24, name: name}
	}
	aliases := map[string]string{"uint": "uint256", "int": "int256", "byte": "bytes1", "fixed": "fixed128x18", "ufixed": "ufixed128x18"}
	name = cmp.Or(aliases[name], name)
	m := scalarPattern.FindStringSubmatch(name)
	if m == nil {
		return nil
	}
	t := &Type{name: name}
	t.Size, _ = strconv.Atoi(m[2]) // absent is zero, which is refused below
	t.Decimals, _ = strconv.Atoi(m[3])
	kind, known := map[string]Kind{"uint": Uint, "int": Int, "ufixed": Uint, "fixed": Int, "bytes": FixedBytes}[m[1]]
	t.Kind = kind
	sizeOK := t.Size%8 == 0 && t.Size <= 256
	if kind == FixedBytes {
		sizeOK = t.Size <= 32
	}
	if !known || t.Size == 0 || !sizeOK || t.Decimals > 80 || strings.HasSuffix(m[1], "fixed") != (t.Decimals > 0) {
		return nil
	}
	return t
}

func typeList(params []Param) string {
	names := make([]string, len(params))
	for i, p := range params {
		names[i] = p.Type.name
	}
	return "(" + strings.Join(names, ",") + ")"
}
