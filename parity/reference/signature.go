package reference

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"github.com/ethereum/go-ethereum/crypto"
)

// selectorLength counts "0x" and eight hex digits.
const selectorLength = 10

// signature is text such as "function swap(uint amount, (address,bool)[]) view returns (uint)", taken apart.
type signature struct {
	canonical string
	// indexed is the positions of the parameters that are marked so.
	indexed string
	inputs  *valueType
	outputs []abiParam
}

func parseSignature(text string) (signature, error) {
	head, inputs, rest := firstList(text)
	words := strings.Fields(head)
	if len(words) == 0 || head == text {
		return signature{}, fmt.Errorf("%q is not a signature", text)
	}

	types, err := rules(0).tupleOf(inputs)
	if err != nil {
		return signature{}, err
	}

	_, outputs, _ := firstList(rest)
	name := words[len(words)-1]
	return signature{canonical: name + types.canonical, indexed: indexedPositions(inputs), inputs: types, outputs: outputs}, nil
}

func (s signature) selector() string { return signatureHash(s.canonical)[:selectorLength] }

func indexedPositions(params []abiParam) string {
	positions := ""
	for i, param := range params {
		if param.Indexed {
			positions += strconv.Itoa(i)
		}
	}
	return positions
}

// firstList reads the first list of parameters in parentheses, and returns the text around it too.
func firstList(text string) (before string, params []abiParam, after string) {
	before, rest, _ := strings.Cut(text, "(")
	depth := 0
	start := 0
	for i, c := range rest {
		if depth == 0 && (c == ',' || c == ')') && strings.TrimSpace(rest[start:i]) != "" {
			params = append(params, spelledParam(rest[start:i]))
			start = i + 1
		}

		switch c {
		case '(':
			depth++
		case ')':
			depth--
		}
		if depth < 0 {
			return before, params, rest[i+1:]
		}
	}
	return text, nil, ""
}

func spelledParam(spelled string) abiParam {
	var param abiParam
	if strings.Contains(spelled, "(") {
		var after string
		_, param.Components, after = firstList(spelled)
		spelled = "tuple" + after
	}

	words := strings.Fields(spelled)
	param.Type = words[0]
	for _, word := range words[1:] {
		switch word {
		case "indexed":
			param.Indexed = true
		case "calldata", "memory", "payable", "storage":
		default:
			param.Name = word
		}
	}
	return param
}

func signatureHash(signature string) string {
	return hexText(crypto.Keccak256([]byte(signature)))
}

func hexText(data []byte) string {
	return "0x" + hex.EncodeToString(data)
}

func hexBytes(digits string) ([]byte, error) {
	return hex.DecodeString(strings.TrimPrefix(strings.ToLower(digits), "0x"))
}
