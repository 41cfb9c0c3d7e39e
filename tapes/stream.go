package tapes

import (
	"io"
	"time"
)

// stream is an answer that is put together as it is read, so that one which
// spans many records never has more than a few of them in memory.
type stream struct {
	// held keeps the bodies that the current chunks point into.
	held   lease
	parts  []func() ([][]byte, error)
	chunks [][]byte
	// took is the longest that any of the exchanges behind the answer took.
	took time.Duration
}

func (s *stream) add(text string) {
	s.addLater(func() ([][]byte, error) { return [][]byte{[]byte(text)}, nil })
}

// addLater adds text that may lie in bodies of the stream's lease.
func (s *stream) addLater(part func() ([][]byte, error)) { s.parts = append(s.parts, part) }

// addText adds what a fact points at. edit, if it is not nil, picks from that or changes it.
func (s *stream) addText(f *fact, edit func([]byte) []byte) {
	s.drawsOn(f)
	s.addLater(func() ([][]byte, error) {
		text, err := s.held.serveText(f)
		if edit != nil {
			text = edit(text)
		}
		return [][]byte{text}, err
	})
}

// addMember adds a fact as the result or the error of a reply.
func (s *stream) addMember(f *fact, edit func([]byte) []byte) {
	if f.IsError {
		s.add(`"error":`)
	} else {
		s.add(`"result":`)
	}
	s.addText(f, edit)
}

func (s *stream) addResult(value any) { s.add(`"result":` + encode(value)) }

func (s *stream) addError(code int, message string) {
	s.add(`"error":` + encode(map[string]any{"code": code, "message": message}))
}

func (s *stream) drawsOn(f *fact) { s.took = max(s.took, f.entry.Exchange.Took) }

func (s *stream) Read(p []byte) (int, error) {
	n := 0
	for n < len(p) {
		if len(s.chunks) == 0 {
			if err := s.nextPart(); err != nil {
				return n, err
			}
			continue
		}

		copied := copy(p[n:], s.chunks[0])
		n += copied
		s.chunks[0] = s.chunks[0][copied:]
		if len(s.chunks[0]) == 0 {
			s.chunks = s.chunks[1:]
		}
	}
	return n, nil
}

func (s *stream) nextPart() error {
	s.held.release()
	if len(s.parts) == 0 {
		return io.EOF
	}

	chunks, err := s.parts[0]()
	if err != nil {
		return err
	}
	s.parts = s.parts[1:]
	s.chunks = chunks
	return nil
}

func (s *stream) Close() error {
	s.parts = nil
	s.chunks = nil
	s.held.release()
	return nil
}
