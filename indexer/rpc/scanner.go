package rpc

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/tmthrgd/go-hex"

	"github.com/go-faster/jx"
)

// scanner reads the JSON of an answer. Nearly all of it is hex text, which it
// decodes in place; whatever else occurs is handed to jx.
//
// The first error sticks and ends every loop, so callers check once at the end.
type scanner struct {
	*body
	pos int
	err error
	// arena backs the byte strings, to spare an allocation for each.
	arena []byte
	// removed counts the logs that were left out for being marked so.
	removed int
	// bodies says that transactions are wanted.
	bodies bool
	// layout is the keys of the last log, as they were written.
	layout []logKey
	// reached is the block of the last log within the first target bytes.
	reached uint64
	target  int
}

func (s *scanner) fail(format string, args ...any) {
	if s.err == nil {
		s.err = fmt.Errorf("at byte %d: %s", s.dropped+s.pos, fmt.Sprintf(format, args...))
	}
	s.pos = len(s.data)
}

// peek returns the next byte that is not white space, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.pos < len(s.data); s.pos++ {
		if c := s.data[s.pos]; c > ' ' || c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c
		}
	}
	return 0
}

func (s *scanner) accept(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.pos++
	return true
}

func (s *scanner) expect(c byte) {
	if s.accept(c) {
		return
	}
	if s.pos == len(s.data) {
		s.fail("the JSON stops short")
	} else {
		s.fail("expected %q", c)
	}
}

// open starts an object or an array and reports whether it has a member.
func (s *scanner) open(opening, closing byte) bool {
	s.expect(opening)
	return s.err == nil && !s.accept(closing)
}

// more ends a member and reports whether another follows.
func (s *scanner) more(closing byte) bool {
	if s.accept(',') {
		return true
	}
	s.expect(closing)
	return false
}

func (s *scanner) null() bool {
	if s.peek() != 'n' || !bytes.HasPrefix(s.data[s.pos:], []byte("null")) {
		return false
	}
	s.pos += len("null")
	return true
}

// raw returns the next value, whatever it is.
func (s *scanner) raw() []byte {
	s.peek()
	value, err := jx.DecodeBytes(s.data[s.pos:]).Raw()
	if err != nil {
		s.fail("%v", err)
		return nil
	}
	s.pos += len(value)
	return value
}

func (s *scanner) bool() bool {
	if s.peek() == 'f' && bytes.HasPrefix(s.data[s.pos:], []byte("false")) {
		s.pos += len("false")
		return false
	}
	return string(s.raw()) == "true"
}

// plain returns a string's content as it is written. A string with escapes
// ends early here, and then fails as hex, as a number or as JSON.
func (s *scanner) plain() []byte {
	s.expect('"')
	n := bytes.IndexByte(s.data[s.pos:], '"')
	if n < 0 {
		s.fail("the JSON stops short")
		return nil
	}
	s.pos += n + 1
	return s.data[s.pos-n-1 : s.pos-1]
}

func (s *scanner) key() []byte {
	key := s.plain()
	s.expect(':')
	return key
}

func cutHexPrefix(text []byte) (digits []byte, ok bool) {
	if len(text) >= 2 && text[0] == '0' && text[1]|0x20 == 'x' {
		return text[2:], true
	}
	return nil, false
}

func decodeHex(dst, digits []byte) bool {
	_, err := hex.Decode(dst, digits)
	return err == nil
}

// fixed reads hex text of exactly the length of dst.
func (s *scanner) fixed(dst []byte) {
	s.peek()
	if rest, end := s.data[s.pos:], len(`"0x`)+2*len(dst); len(rest) > end && rest[0] == '"' && rest[end] == '"' {
		if digits, ok := cutHexPrefix(rest[1:end]); ok && decodeHex(dst, digits) {
			s.pos += end + 1
			return
		}
	}
	s.fail("expected 0x and %d hex digits", 2*len(dst))
}

// bytes reads hex text of any length. The result is never nil.
func (s *scanner) bytes() []byte {
	text := s.plain()
	digits, ok := cutHexPrefix(text)
	if n := len(digits) / 2; s.arena == nil || cap(s.arena)-len(s.arena) < n {
		s.arena = make([]byte, 0, max(n, min(len(s.data)/16, 32<<10)))
	}
	start := len(s.arena)
	s.arena = s.arena[:start+len(digits)/2]
	if len(digits)%2 != 0 || !ok && len(text) > 0 || !decodeHex(s.arena[start:], digits) {
		s.fail("expected 0x and pairs of hex digits")
	}
	return s.arena[start:len(s.arena):len(s.arena)]
}

// quantity reads a number: hex text, padded or not, or a JSON number.
func (s *scanner) quantity() uint64 {
	n, ok := s.tryQuantity()
	if !ok {
		s.fail("expected a number of at most 64 bits")
	}
	return n
}

func (s *scanner) tryQuantity() (n uint64, ok bool) {
	if s.peek() != '"' {
		n, err := strconv.ParseUint(string(s.raw()), 10, 64)
		return n, err == nil
	}
	digits, _ := cutHexPrefix(s.data[s.pos+1:])
	for i, c := range digits {
		if c == '"' {
			s.pos += len(`"0x"`) + i
			return n, true
		}
		if digitValues[c] > 15 || n>>60 != 0 {
			break
		}
		n = n<<4 | uint64(digitValues[c])
	}
	s.raw()
	return 0, false
}

var digitValues = func() (values [256]uint8) {
	for c := range values {
		values[c] = uint8(strings.IndexRune("0123456789abcdef", unicode.ToLower(rune(c))))
	}
	return values
}()
