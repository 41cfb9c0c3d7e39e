package reference

import (
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/ethereum/go-ethereum/crypto"
)

// selectorLength counts "0x" and eight hex digits.
const selectorLength = 10

// parseSignature reads text such as "swap(uint, (address,bool)[])".
func parseSignature(signature string) (name string, params *valueType, err error) {
	open, end := strings.IndexByte(signature, '('), strings.LastIndexByte(signature, ')')
	if open < 0 || end < open {
		return "", nil, fmt.Errorf("%q is not a signature", signature)
	}
	params, err = tupleOf(splitParams(signature[open+1 : end]))
	return strings.TrimSpace(signature[:open]), params, err
}

func splitParams(list string) []abiParam {
	if strings.TrimSpace(list) == "" {
		return nil
	}
	var params []abiParam
	depth, start := 0, 0
	for i, c := range list + "," {
		switch {
		case c == '(':
			depth++
		case c == ')':
			depth--
		case c == ',' && depth == 0:
			params = append(params, spelledParam(strings.TrimSpace(list[start:i])))
			start = i + 1
		}
	}
	return params
}

func spelledParam(spelled string) abiParam {
	var param abiParam
	if end := strings.LastIndexByte(spelled, ')'); end > 0 && spelled[0] == '(' {
		param.Components = splitParams(spelled[1:end])
		spelled = "tuple" + spelled[end+1:]
	}
	param.Type, _, _ = strings.Cut(spelled, " ")
	return param
}

// canonicalSignature leaves a bare name as it is.
func canonicalSignature(nameOrSignature string) string {
	name, params, err := parseSignature(nameOrSignature)
	if err != nil {
		return nameOrSignature
	}
	return name + params.canonical
}

func signatureHash(signature string) string {
	return hexText(crypto.Keccak256([]byte(signature)))
}

func hexText(data []byte) string {
	return "0x" + hex.EncodeToString(data)
}

func hexBytes(digits string) ([]byte, error) {
	return hex.DecodeString(strings.TrimPrefix(digits, "0x"))
}
