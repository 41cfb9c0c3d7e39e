package tapes

import (
	"io"
	"time"
)

// stream is an answer that is put together as it is read, so that one which
// spans many records never has more than a few of them in memory.
type stream struct {
	lease
	parts  []func() ([][]byte, error)
	chunks [][]byte
	took   time.Duration
}

func (s *stream) add(text string) {
	s.addLater(func() ([][]byte, error) { return [][]byte{[]byte(text)}, nil })
}

// addLater adds text that may lie in bodies of the stream's lease.
func (s *stream) addLater(part func() ([][]byte, error)) { s.parts = append(s.parts, part) }

func (s *stream) Read(p []byte) (n int, err error) {
	for n < len(p) {
		if len(s.chunks) > 0 {
			copied := copy(p[n:], s.chunks[0])
			if n, s.chunks[0] = n+copied, s.chunks[0][copied:]; len(s.chunks[0]) == 0 {
				s.chunks = s.chunks[1:]
			}
			continue
		}
		if s.release(); len(s.parts) == 0 {
			return n, io.EOF
		}
		chunks, err := s.parts[0]()
		if err != nil {
			return n, err
		}
		s.parts, s.chunks = s.parts[1:], chunks
	}
	return n, nil
}

func (s *stream) Close() error {
	s.parts, s.chunks = nil, nil
	s.release()
	return nil
}
