package tapes

import (
	"bytes"
	"iter"
	"strings"
)

// These helpers take apart JSON that was found valid when it was recorded. They
// never read out of bounds, and are several times faster than a validating parser.

// valueEnd returns the offset just past the value that starts at offset i.
func valueEnd(data []byte, i int) int {
	for depth := 0; i < len(data); i++ {
		switch data[i] {
		case '"':
			if i = stringEnd(data, i) - 1; depth == 0 {
				return i + 1
			}
		case '{':
			if n := flatLength(data[i:]); n == 0 {
				depth++
			} else if i += n - 1; depth == 0 {
				return i + 1
			}
		case '[':
			depth++
		case '}', ']':
			if depth--; depth <= 0 {
				return i + 1 + depth
			}
		case ',', ' ', '\n', '\r', '\t':
			if depth == 0 {
				return i
			}
		}
	}
	return len(data)
}

// flatLength returns the length of the object that data starts with if it holds
// no other object and no escape, as a log does not, and else zero. Searching for
// single bytes is much faster than walking over them.
func flatLength(data []byte) int {
	end := bytes.IndexByte(data[:min(len(data), 4096)], '}')
	if end < 0 || data[0] != '{' {
		return 0
	}
	inside := data[1:end]
	if bytes.IndexByte(inside, '{') >= 0 || bytes.IndexByte(inside, '\\') >= 0 || bytes.Count(inside, []byte(`"`))%2 != 0 {
		return 0
	}
	return end + 1
}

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

// member returns the offset and text of an object's value under a key, or nil.
func member(object []byte, key string) (offset int, value []byte) {
	if len(object) == 0 || object[0] != '{' {
		return 0, nil
	}
	isKey, found := true, false
	for offset, text := range elements(object) {
		if found {
			return offset, text
		}
		found, isKey = isKey && len(text) == len(key)+2 && string(text[1:len(text)-1]) == key, !isKey
	}
	return 0, nil
}

// numberedLogs yields the offset and text of each log in an array, with its block's
// number or zero. It is elements and numberAt, with a shortcut for the usual log.
func numberedLogs(array []byte, yield func(offset int, log []byte, block uint64)) {
	const key = `"blockNumber":"`
	for i := skipSeparators(array, 1); i < len(array)-1; {
		log := array[i : i+flatLength(array[i:])]
		var block uint64
		// Its capital is the rarest letter, as hex has none.
		if at := bytes.IndexByte(log, 'N') - len(`"block`); at > 0 && bytes.HasPrefix(log[at:], []byte(key)) {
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
