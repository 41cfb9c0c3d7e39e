package faulty

import (
	"bytes"
	"encoding/json"
	"strconv"
)

// A fault strikes seldom, so it can afford to decode what it edits.

type object = map[string]any

func encode(value any) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}

// quantity reads hex text. Anything else is zero.
func quantity(value any) uint64 {
	text, _ := value.(string)
	n, _ := strconv.ParseUint(text, 0, 64)
	return n
}

// edit rewrites a result if it has the given shape, and reports whether it changed.
func edit[T any](r *reply, change func(T) T) bool {
	var value T
	if r.failure != nil || bytes.Equal(r.result, null) || json.Unmarshal(r.result, &value) != nil {
		return false
	}

	before := encode(value)
	r.result = encode(change(value))
	return !bytes.Equal(before, r.result)
}

func (r *reply) editLogs(change func([]object) []object) bool {
	return r.call.Method == "eth_getLogs" && edit(r, change)
}

// editReplies applies a change to each reply, and reports whether any changed.
func (x *exchange) editReplies(change func(*reply) bool) (changed bool) {
	for _, r := range x.replies {
		if change(r) {
			changed = true
		}
	}
	return changed
}

func (x *exchange) editLogs(change func([]object) []object) bool {
	return x.editReplies(func(r *reply) bool { return r.editLogs(change) })
}

func (x *exchange) editEachLog(change func(object)) bool {
	return x.editLogs(func(logs []object) []object {
		for _, log := range logs {
			change(log)
		}
		return logs
	})
}

// editLogsOrObjects changes each log or, if that changes nothing, each result that is an object.
func (x *exchange) editLogsOrObjects(change func(object)) bool {
	if x.editEachLog(change) {
		return true
	}
	return x.editReplies(func(r *reply) bool {
		return edit(r, func(o object) object {
			change(o)
			return o
		})
	})
}

func (x *exchange) anyReply() *reply { return x.replies[x.random.IntN(len(x.replies))] }
