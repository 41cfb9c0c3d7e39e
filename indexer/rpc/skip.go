package rpc

import "bytes"

// skip passes over the next value. It is raw for answers of which most is not wanted: it finds
// the end of a string with one search, where jx looks at every byte.
func (s *scanner) skip() { s.skipWithin(0) }

func (s *scanner) skipWithin(depth int) {
	// jx bounds the depth of what lies deeper than this.
	const deepest = 16

	switch opening := s.peek(); {
	case opening == '"':
		s.skipString()
	case opening == '[' && depth < deepest:
		for more := s.open('[', ']'); more; more = s.more(']') {
			s.skipWithin(depth + 1)
		}
	case opening == '{' && depth < deepest:
		for more := s.open('{', '}'); more; more = s.more('}') {
			s.skipString()
			s.expect(':')
			s.skipWithin(depth + 1)
		}
	case opening == 'f':
		s.bool()
	default:
		s.raw()
	}
}

func (s *scanner) skipString() {
	if s.peek() != '"' {
		s.expect('"')
		return
	}

	content := s.data[s.pos+1:]
	end := bytes.IndexByte(content, '"')
	if end < 0 || end > 0 && content[end-1] == '\\' {
		s.raw()
		return
	}
	s.pos += end + len(`""`)
}
