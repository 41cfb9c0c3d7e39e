package tapes

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-faster/jx"
)

// Call is one JSON-RPC call.
type Call struct {
	ID     json.RawMessage `json:"id,omitempty"`
	Method string          `json:"method"`
	Params json.RawMessage `json:"params"`
}

// ParseCalls reads a request's body: one call, or a batch. The calls point into the body.
func ParseCalls(body []byte) (calls []Call, isBatch bool, err error) {
	body = bytes.TrimSpace(body)
	isBatch = bytes.HasPrefix(body, []byte("["))

	// A filter may list hundreds of addresses, over which encoding/json takes far longer.
	if err := jx.DecodeBytes(body).Validate(); err != nil {
		return nil, isBatch, err
	}
	if !isBatch {
		c, err := parseCall(body)
		return []Call{c}, false, err
	}

	for _, object := range elements(body) {
		c, err := parseCall(object)
		if err != nil {
			return nil, true, err
		}
		calls = append(calls, c)
	}
	return calls, true, nil
}

// parseCall reads valid JSON.
func parseCall(object []byte) (c Call, err error) {
	if isNull(object) {
		return c, nil
	}
	if object[0] != '{' {
		return c, errors.New("a call is not a JSON object")
	}

	for key, value := range members(object) {
		switch key {
		case "id":
			c.ID = slices.Clip(value)
		case "params":
			c.Params = slices.Clip(value)
		case "method":
			err = json.Unmarshal(value, &c.Method)
		}
	}
	return c, err
}

// String describes the call in a few words.
func (c Call) String() string {
	if f, ok := c.logFilter(); ok {
		return c.Method + " " + f.String()
	}
	if block, ok := c.block(); ok {
		return fmt.Sprintf("%s for block %d", c.Method, block)
	}
	if params := string(c.Params); len(params) > 2 && params != "null" {
		return fmt.Sprintf("%s %.200s", c.Method, params)
	}
	return c.Method
}

// args returns nothing for parameters that are named or absent.
func (c Call) args() (args []json.RawMessage) {
	params := bytes.TrimSpace(c.Params)
	if !bytes.HasPrefix(params, []byte("[")) {
		return nil
	}
	for _, arg := range elements(params) {
		args = append(args, arg)
	}
	return args
}

// key is the same for calls that differ only in id, spacing, key order or the case of hex.
func (c Call) key() string {
	var params any
	decoder := json.NewDecoder(bytes.NewReader(c.Params))
	decoder.UseNumber()
	if decoder.Decode(&params) != nil || params == nil {
		params = []any{}
	}
	return hashKey(c.Method, string(must(json.Marshal(lowerHex(params)))))
}

func hashKey(method, params string) string {
	sum := sha256.Sum256([]byte(method + params))
	return hex.EncodeToString(sum[:16])
}

// blockKey is the key of the plainest request for a block.
func blockKey(number uint64, full bool) string {
	return hashKey("eth_getBlockByNumber", fmt.Sprintf(`["%#x",%t]`, number, full))
}

func receiptsKey(number uint64) string {
	return hashKey("eth_getBlockReceipts", fmt.Sprintf(`["%#x"]`, number))
}

func lowerHex(value any) any {
	switch v := value.(type) {
	case string:
		if lower := strings.ToLower(v); strings.HasPrefix(lower, "0x") {
			return lower
		}
	case []any:
		for i := range v {
			v[i] = lowerHex(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = lowerHex(v[key])
		}
	}
	return value
}

// blockArgument says which argument of a method names the block.
var blockArgument = map[string]int{
	"eth_getBlockByNumber": 0, "eth_getBlockReceipts": 0,
	"eth_call": 1, "eth_getCode": 1, "eth_getBalance": 1, "eth_getTransactionCount": 1, "eth_getStorageAt": 2,
}

// block returns the number of the block that the call is pinned to, if it is.
func (c Call) block() (uint64, bool) {
	i, pinnable := blockArgument[c.Method]
	if !pinnable {
		return 0, false
	}

	args := c.args()
	if i >= len(args) || len(args[i]) == hashLength+len(`""`) {
		return 0, false
	}
	return parseQuantity(args[i])
}

// blockHash returns the hash by which the call names its block, if it does.
func (c Call) blockHash() string {
	i, pinnable := blockArgument[c.Method]
	if !pinnable && c.Method != "eth_getBlockByHash" && c.Method != "eth_getLogs" {
		return ""
	}

	args := c.args()
	if i >= len(args) {
		return ""
	}
	if hash := cmp.Or(hexAt(args[i], "blockHash"), unquoteHex(args[i])); len(hash) == hashLength {
		return hash
	}
	return ""
}

// hashLength is the length of a hash as text.
const hashLength = len("0x") + 64

// naming returns the call with its block named by the given number or hash.
func (c Call) naming(block string) Call {
	i := blockArgument[c.Method]
	args := c.args()
	args[i] = fmt.Appendf(nil, "%q", block)

	// Calls about state take a hash inside an object.
	if i > 0 && len(block) == hashLength {
		args[i] = fmt.Appendf(nil, `{"blockHash":%q}`, block)
	}
	if c.Method == "eth_getBlockByHash" {
		c.Method = "eth_getBlockByNumber"
	}

	c.Params = must(json.Marshal(args))
	return c
}

func newCall(method string, args ...any) Call {
	return Call{Method: method, Params: must(json.Marshal(append([]any{}, args...)))}
}

func quantity(n uint64) string { return fmt.Sprintf("%#x", n) }

func (c Call) wantsFullBlock() bool {
	args := c.args()
	return len(args) > 1 && string(args[1]) == "true"
}

// parseQuantity reads a JSON value that is hex text, padded or not, or a number.
func parseQuantity(raw []byte) (uint64, bool) {
	base := 10
	if len(raw) >= 4 && raw[0] == '"' && raw[1] == '0' && raw[2]|0x20 == 'x' {
		base = 16
		raw = raw[3 : len(raw)-1]
		if len(raw) == 0 {
			return 0, true
		}
	}
	n, err := strconv.ParseUint(string(raw), base, 63)
	return n, err == nil
}

func isRPC(calls []Call, err error) bool {
	return err == nil && len(calls) > 0 && calls[0].Method != ""
}
