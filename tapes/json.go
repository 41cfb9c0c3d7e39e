package tapes

import (
	"bytes"
	"iter"
	"strings"

	"github.com/go-faster/jx"
)

// This file takes apart JSON that was found valid when it was recorded. On other
// text it gives nonsense, but never reads out of bounds. BenchmarkSplitLogs
// compares it with a validating parser.

// valueEnd returns the offset just past the value that starts at offset i.
func valueEnd(data []byte, i int) int {
	depth := 0
	for i < len(data) {
		switch data[i] {
		case '"':
			i = stringEnd(data, i)
		case '{', '[':
			flat := flatLength(data[i:])
			if flat == 0 {
				depth++
			}
			i += max(flat, 1)
		case '}', ']':
			if depth == 0 {
				return i
			}
			depth--
			i++
		case ',', ' ', '\n', '\r', '\t':
			if depth == 0 {
				return i
			}
			i++
		default:
			// A number or a literal goes on until one of the cases above ends it.
			i++
			continue
		}

		if depth == 0 {
			return i
		}
	}
	return len(data)
}

// flatLength returns the length of the object that data starts with if it holds
// no other object and no escape, as a log does not, and else zero. Searching for
// single bytes is much faster than walking over them.
func flatLength(data []byte) int {
	if data[0] != '{' {
		return 0
	}
	end := bytes.IndexByte(data[:min(len(data), 4096)], '}')
	if end < 0 {
		return 0
	}

	// An odd number of quotes means that the brace is inside a string.
	inside := data[1:end]
	if bytes.IndexByte(inside, '{') >= 0 || bytes.IndexByte(inside, '\\') >= 0 || bytes.Count(inside, []byte(`"`))%2 != 0 {
		return 0
	}
	return end + 1
}

// stringEnd returns the offset just past the string that starts at offset i.
func stringEnd(data []byte, i int) int {
	for {
		n := bytes.IndexByte(data[i+1:], '"')
		if n < 0 {
			return len(data)
		}
		i += 1 + n
		if backslashesBefore(data, i)%2 == 0 {
			return i + 1
		}
	}
}

func backslashesBefore(data []byte, i int) int {
	n := 0
	for n < i && data[i-1-n] == '\\' {
		n++
	}
	return n
}

func skipSeparators(data []byte, i int) int {
	for i < len(data) && (data[i] <= ' ' || data[i] == ',' || data[i] == ':') {
		i++
	}
	return i
}

// elements yields the offset and text of each element of an array, or of each
// key and each value of an object.
func elements(container []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		if len(container) == 0 || container[0] != '[' && container[0] != '{' {
			return
		}
		for i := skipSeparators(container, 1); i < len(container); {
			end := valueEnd(container, i)
			if end <= i || !yield(i, container[i:end]) {
				return
			}
			i = skipSeparators(container, end)
		}
	}
}

// members yields the keys and values of an object in a request. The keys are in lower case, since nodes take any.
func members(object []byte) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		var key []byte
		for _, text := range elements(object) {
			if key == nil {
				key = text
				continue
			}

			name, _ := jx.DecodeBytes(key).Str() // Only text can be a key.
			if !yield(strings.ToLower(name), text) {
				return
			}
			key = nil
		}
	}
}

// member returns the offset and text of an object's value under a key, or nil.
func member(object []byte, key string) (offset int, value []byte) {
	if len(object) == 0 || object[0] != '{' {
		return 0, nil
	}

	isKey := true
	found := false
	for offset, text := range elements(object) {
		if found {
			return offset, text
		}
		found = isKey && len(text) == len(key)+2 && string(text[1:len(text)-1]) == key
		isKey = !isKey
	}
	return 0, nil
}

// numberedLogs yields the offset and text of each log in an array, with its block's
// number or zero. It is elements and numberAt, with a shortcut for the usual log.
func numberedLogs(array []byte, yield func(offset int, log []byte, block uint64)) {
	const key = `"blockNumber":"`
	if !bytes.HasPrefix(array, []byte("[")) {
		return
	}

	for i := skipSeparators(array, 1); i < len(array)-1; {
		log := array[i : i+flatLength(array[i:])]
		var block uint64

		// The key is found by its capital N, a letter that hex does not have.
		at := bytes.IndexByte(log, 'N') - len(`"block`)
		if at > 0 && bytes.HasPrefix(log[at:], []byte(key)) {
			at += len(key) - 1
			block, _ = parseQuantity(log[at:stringEnd(log, at)])
		} else {
			log = array[i:max(i+1, valueEnd(array, i))]
			block, _ = numberAt(log, "blockNumber")
		}

		yield(i, log, block)
		i = skipSeparators(array, i+len(log))
	}
}

func numberAt(object []byte, key string) (uint64, bool) {
	_, value := member(object, key)
	return parseQuantity(value)
}

// hexAt returns a member's text in lower case, without its quotes.
func hexAt(object []byte, key string) string {
	_, value := member(object, key)
	return unquoteHex(value)
}

func unquoteHex(value []byte) string {
	if len(value) < 2 || value[0] != '"' {
		return ""
	}
	return strings.ToLower(string(value[1 : len(value)-1]))
}

func firstElement(array []byte) []byte {
	for _, element := range elements(array) {
		return element
	}
	return nil
}

func isNull(value []byte) bool { return string(value) == "null" }
