package stage

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
)

// object is a JSON object whose members are kept as they were written.
type object map[string]json.RawMessage

// encode is for this package's own values, which always have an encoding.
func encode(value any) json.RawMessage {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}

// members takes apart an object that has been parsed before. No text gives no members.
func members(text json.RawMessage) object {
	o := object{}
	_ = json.Unmarshal(text, &o)
	return o
}

// membersOf returns a value's members, apart from those that are null.
func membersOf(value any) object {
	o := members(encode(value))
	maps.DeleteFunc(o, func(_ string, member json.RawMessage) bool { return string(member) == "null" })
	return o
}

func without(text json.RawMessage, names ...string) json.RawMessage {
	o := members(text)
	maps.DeleteFunc(o, func(name string, _ json.RawMessage) bool { return slices.Contains(names, name) })
	return encode(o)
}

func (o object) set(name string, value any) { o[name] = encode(value) }

// setDefault sets a member only if the object lacks it.
func (o object) setDefault(name string, value any) {
	if o[name] == nil {
		o.set(name, value)
	}
}

// rpcError is the error member of a JSON-RPC answer.
type rpcError struct {
	Code    int             `json:"code"`
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data,omitempty"`
}

func (e *rpcError) Error() string { return e.Message }

// ask makes one call. If the source answers it with an error, that is an *rpcError.
func ask(source http.RoundTripper, method string, params ...json.RawMessage) (json.RawMessage, error) {
	body := encode(map[string]any{"jsonrpc": "2.0", "id": 1, "method": method, "params": append([]json.RawMessage{}, params...)})
	request, err := http.NewRequest(http.MethodPost, "http://source", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := source.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()

	var answer struct {
		Result json.RawMessage
		Error  *rpcError
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return nil, err
	}
	if answer.Error != nil {
		return nil, answer.Error
	}
	return answer.Result, nil
}
