package rpc

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/go-faster/jx"
	"github.com/tmthrgd/go-hex"
)

// scanner reads the JSON of an answer. Nearly all of it is hex text, which it
// decodes in place; whatever else occurs is handed to jx.
//
// BenchmarkParseLogs shows what that gains.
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
		s.err = fmt.Errorf(format, args...)
	}
	s.pos = len(s.data)
}

// blameField adds to the scanner's error the field in whose value it arose.
func (s *scanner) blameField(name string) {
	s.err = fmt.Errorf("in %s: %w", quotable(name), s.err)
}

var blockNumberField = regexp.MustCompile(`"(?:number|blockNumber)"\s*:\s*"?(0[xX][0-9a-fA-F]+|\d+)`)

// blameBlock adds to the scanner's error the block of the object that begins at start.
// The number is searched for, since parsing may have stopped before it.
func (s *scanner) blameBlock(start int) {
	if m := blockNumberField.FindSubmatch(s.data[start:]); m != nil {
		s.err = fmt.Errorf("in block %d, %w", hintedNumber(string(m[1])), s.err)
	}
}

// peek returns the next byte that is not white space, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.pos < len(s.data); s.pos++ {
		c := s.data[s.pos]
		if c > ' ' || c != ' ' && c != '\n' && c != '\r' && c != '\t' {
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
	if s.peek() == ',' {
		s.pos++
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
	// Keys are short, and nearly always have no white space around them.
	if rest := s.data[s.pos:]; len(rest) > 0 && rest[0] == '"' {
		end := 1 + bytes.IndexByte(rest[1:], '"')
		if end > 0 && end+1 < len(rest) && rest[end+1] == ':' {
			s.pos += end + len(`":`)
			return rest[1:end]
		}
	}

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
	rest := s.data[s.pos:]
	end := len(`"0x`) + 2*len(dst)

	if len(rest) > end && rest[0] == '"' && rest[end] == '"' {
		digits, ok := cutHexPrefix(rest[1:end])
		if ok && decodeHex(dst, digits) {
			s.pos += end + 1
			return
		}
	}
	s.oddFixed(dst)
}

// oddFixed reads the forms that some chains use instead: xdc for 0x before an address, and 0x for a zero word.
func (s *scanner) oddFixed(dst []byte) {
	text := s.plain()
	digits, isXDC := bytes.CutPrefix(text, []byte("xdc"))

	switch {
	case isXDC && len(dst) == addressLength && len(digits) == 2*addressLength && decodeHex(dst, digits):
	case len(dst) != addressLength && isZero(text):
		clear(dst)
	default:
		s.fail("expected 0x and %d hex digits, not %q", 2*len(dst), quotable(string(text[:min(len(text), 80)])))
	}
}

const addressLength = 20

func isZero(text []byte) bool {
	return string(text) == "0x" || string(text) == "0x0"
}

// bytes reads hex text of any length. Some chains write no bytes as 0x0. The result is never nil.
func (s *scanner) bytes() []byte {
	text := s.plain()
	digits, hasPrefix := cutHexPrefix(text)
	if isZero(text) {
		digits = nil
	}

	size := len(digits) / 2
	if s.arena == nil || cap(s.arena)-len(s.arena) < size {
		s.arena = make([]byte, 0, max(size, min(len(s.data)/16, 32<<10)))
	}
	start := len(s.arena)
	s.arena = s.arena[:start+size]

	wellFormed := len(digits)%2 == 0 && (hasPrefix || len(text) == 0)
	if !wellFormed || !decodeHex(s.arena[start:], digits) {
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

// tryQuantity is quantity for a value that may be bad. It skips such a value.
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

// digitValues gives each hex digit its value, and every other byte 255.
var digitValues = func() (values [256]uint8) {
	for c := range values {
		values[c] = uint8(strings.IndexRune("0123456789abcdef", unicode.ToLower(rune(c))))
	}
	return values
}()
