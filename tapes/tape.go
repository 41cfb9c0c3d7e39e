package tapes

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"sync"
)

// Tape is a tape opened for reading. It keeps about a hundred bytes a record in
// memory, and reads bodies as they are needed.
type Tape struct {
	reader
	closer io.Closer
	heads  cache[*cachedEntry]
	bodies cache[*cachedBody]

	// mu guards what Refresh changes.
	mu       sync.RWMutex
	records  []located
	end      int64 // of the last whole record
	torn     int64 // bytes after that
	sessions []*Session
	index    index
}

type located struct {
	offset   int64
	chain    [sha256.Size]byte
	rejected bool
}

// Session is one run on a tape.
type Session struct {
	Begin
	// Range is nil if the run never settled on one, and End if it was cut off.
	Range *Range `json:"range"`
	End   *End   `json:"end"`
	// Checkpoint is the first block that the run may not have committed.
	Checkpoint *uint64 `json:"checkpoint,omitempty"`

	tape        *Tape
	first, last int // record numbers
	exchanges   map[uint64]int
	rejected    map[uint64]bool
}

// Open reads a tape's index, checking its hash chain. A tape that was cut off
// opens as far as its last whole record.
func Open(path string) (*Tape, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrForeign, err)
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is %w: it is not a file", path, ErrForeign)
	}
	var t *Tape
	if err == nil {
		t, err = Read(path, file, info.Size())
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	t.closer = file
	return t, nil
}

// Read is Open for a tape that is not a file of its own.
func Read(name string, data io.ReaderAt, size int64) (*Tape, error) {
	t := &Tape{reader: reader{name, data}, closer: io.NopCloser(nil)}
	return t, t.Refresh(size)
}

// Close closes the tape's file.
func (t *Tape) Close() error { return t.closer.Close() }

// Refresh takes in the records appended since the tape was opened, up to size bytes.
func (t *Tape) Refresh(size int64) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	for t.end < size {
		e, err := t.entry(len(t.records)+1, t.end, t.chainBefore(len(t.records)+1))
		if errors.Is(err, errTorn) || err == nil && t.end+e.header.size() > size {
			break
		} else if err != nil {
			return err
		}
		t.records = append(t.records, located{offset: t.end, chain: e.header.Chain})
		t.end += e.header.size()
		if err := t.take(e); err != nil {
			return t.damaged(e.Number, e.offset, err)
		}
	}
	t.torn = max(0, size-t.end)
	t.index.settle(t.records)
	return nil
}

func (t *Tape) chainBefore(number int) (chain [sha256.Size]byte) {
	if number > 1 {
		chain = t.records[number-2].chain
	}
	return chain
}

func (t *Tape) take(e *Entry) error {
	if e.Begin != nil {
		t.sessions = append(t.sessions, &Session{Begin: *e.Begin, tape: t, first: e.Number, exchanges: map[uint64]int{}, rejected: map[uint64]bool{}})
	}
	if len(t.sessions) == 0 || t.sessions[len(t.sessions)-1].End != nil {
		return errors.New("it belongs to no session")
	}
	s := t.sessions[len(t.sessions)-1]
	s.last = e.Number
	switch {
	case e.Range != nil:
		s.Range = e.Range
	case e.Checkpoint != nil && (s.Checkpoint == nil || *e.Checkpoint > *s.Checkpoint):
		s.Checkpoint = e.Checkpoint
	case e.Exchange != nil && s.rejected[e.Exchange.ID]:
		t.records[e.Number-1].rejected = true
		delete(s.rejected, e.Exchange.ID)
	case e.Exchange != nil:
		s.exchanges[e.Exchange.ID] = e.Number
		t.index.add(e)
	case e.Reject != nil:
		if number, seen := s.exchanges[e.Reject.Exchange]; seen {
			t.records[number-1].rejected = true
		} else {
			s.rejected[e.Reject.Exchange] = true
		}
	case e.End != nil:
		s.End, s.exchanges, s.rejected = e.End, nil, nil
	}
	return nil
}

// Name is the tape's path.
func (t *Tape) Name() string { return t.name }

// Sessions returns the runs on the tape, oldest first.
func (t *Tape) Sessions() []*Session { return t.sessions }

// Latest returns the last session that settled on a range, which says what the tape covers.
func (t *Tape) Latest() *Session {
	for i := len(t.sessions) - 1; i >= 0; i-- {
		if t.sessions[i].Range != nil {
			return t.sessions[i]
		}
	}
	return nil
}

// Finished reports whether the tape ends with the end of a session.
func (t *Tape) Finished() bool {
	return t.torn == 0 && len(t.sessions) > 0 && t.sessions[len(t.sessions)-1].End != nil
}

// Len is the number of whole records.
func (t *Tape) Len() int { return len(t.records) }

// Size returns the bytes in whole records, and those of a record that was cut off.
func (t *Tape) Size() (whole, torn int64) { return t.end, t.torn }

// Hash is the head of the hash chain, and so commits to every whole record.
func (t *Tape) Hash() string {
	chain := t.chainBefore(len(t.records) + 1)
	return hex.EncodeToString(chain[:])
}

// Coverage says in words what the tape holds.
func (t *Tape) Coverage() string {
	s := t.Latest()
	switch {
	case s == nil:
		return t.name + " records no range of blocks"
	case s.Succeeded():
		return fmt.Sprintf("%s covers blocks %d to %d of its own nest", t.name, s.Range.From, s.Range.To)
	}
	return fmt.Sprintf("%s is unfinished: its recording of blocks %d to %d stopped early", t.name, s.Range.From, s.Range.To)
}

// Succeeded reports whether the run did all that it set out to.
func (s *Session) Succeeded() bool { return s.End != nil && s.End.Error == "" }

// Files returns the nest's files that the session carries.
func (s *Session) Files() (files map[string]string, err error) {
	e, err := s.tape.Entry(s.first)
	if err != nil {
		return nil, err
	}
	body, err := s.tape.Body(e)
	if err != nil || len(body) == 0 {
		return nil, err
	}
	if err := json.Unmarshal(body, &files); err != nil {
		return nil, s.tape.damaged(e.Number, e.offset, err)
	}
	return files, nil
}

// Entry reads one record, without its body.
func (t *Tape) Entry(number int) (*Entry, error) {
	t.mu.RLock()
	at, previous := t.records[number-1], t.chainBefore(number)
	t.mu.RUnlock()
	e, err := t.entry(number, at.offset, previous)
	if errors.Is(err, errTorn) || err == nil && e.header.Chain != at.chain {
		return nil, t.damaged(number, at.offset, errors.New("it has changed since the tape was opened"))
	}
	return e, err
}

// Body reads a record's body and checks it against its hash.
func (t *Tape) Body(e *Entry) ([]byte, error) { return t.body(nil, e) }

// Rejected reports whether the client disowned an exchange.
func (t *Tape) Rejected(e *Entry) bool { return t.records[e.Number-1].rejected }

// Entries yields every whole record, and stops after an error.
func (t *Tape) Entries() iter.Seq2[*Entry, error] { return t.entries(1, len(t.records)) }

func (t *Tape) entries(first, last int) iter.Seq2[*Entry, error] {
	return func(yield func(*Entry, error) bool) {
		for number := first; number <= last; number++ {
			if e, err := t.Entry(number); !yield(e, err) || err != nil {
				return
			}
		}
	}
}
