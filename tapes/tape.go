package tapes

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"sync"
)

// Tape is a tape opened for reading. It keeps about a hundred bytes a record in
// memory, and reads bodies as they are needed.
type Tape struct {
	name   string
	heads  cache[*cachedEntry]
	bodies cache[*cachedBody]

	// mu guards what Refresh changes.
	mu       sync.RWMutex
	parts    []*part
	records  []located
	sessions []*Session
	index    index
}

// part is one file of a tape. Each has a hash chain of its own.
type part struct {
	reader
	closer io.Closer
	chain  [sha256.Size]byte
	end    int64 // of the last whole record
	torn   int64 // bytes after that
}

type located struct {
	offset   int64
	chain    [sha256.Size]byte
	part     int32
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

// Read is Open for a tape that is not a file of its own.
func Read(name string, data io.ReaderAt, size int64) (*Tape, error) {
	return Join(name, []string{name}, func(string) (Opened, int64, error) { return unclosed{data}, size, nil })
}

type unclosed struct{ io.ReaderAt }

func (unclosed) Close() error { return nil }

// Close closes the tape's files.
func (t *Tape) Close() (err error) {
	for _, p := range t.parts {
		err = errors.Join(err, p.closer.Close())
	}
	return err
}

func (t *Tape) last() *part { return t.parts[len(t.parts)-1] }

// Refresh takes in the records appended since the tape was opened, up to size bytes.
func (t *Tape) Refresh(size int64) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	err := t.scan(size)
	t.index.settle(t.records)
	return err
}

func (t *Tape) scan(size int64) error {
	p := t.last()
	for p.end < size {
		e, err := p.entry(len(t.records)+1, p.end, p.chain)
		if errors.Is(err, errTorn) || err == nil && p.end+e.header.size() > size {
			break
		} else if err != nil {
			return err
		}
		t.records = append(t.records, located{offset: p.end, chain: e.header.Chain, part: int32(len(t.parts) - 1)})
		p.end, p.chain = p.end+e.header.size(), e.header.Chain
		if err := t.take(e); err != nil {
			return p.damaged(e.Number, e.offset, err)
		}
	}
	p.torn = max(0, size-p.end)
	return nil
}

func (t *Tape) take(e *Entry) error {
	if e.Begin != nil {
		if n := len(t.sessions); n > 0 {
			t.sessions[n-1].exchanges = nil
		}
		t.sessions = append(t.sessions, &Session{Begin: *e.Begin, tape: t, first: e.Number, exchanges: map[uint64]int{}, rejected: map[uint64]bool{}})
	}
	if e.offset == 0 && e.Begin == nil || t.sessions[len(t.sessions)-1].End != nil {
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
		t.index.add(e, s.FinalOnly)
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

// Paths lists the tape's files.
func (t *Tape) Paths() (paths []string) {
	for _, p := range t.parts {
		paths = append(paths, p.name)
	}
	return paths
}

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
	return t.last().torn == 0 && len(t.sessions) > 0 && t.sessions[len(t.sessions)-1].End != nil
}

// Len is the number of whole records.
func (t *Tape) Len() int { return len(t.records) }

// Size returns the bytes in whole records, and those of a record that was cut off.
func (t *Tape) Size() (whole, torn int64) {
	for _, p := range t.parts {
		whole += p.end
	}
	return whole, t.last().torn
}

// Hash is the head of the hash chain, and so commits to every whole record.
func (t *Tape) Hash() string { return hex.EncodeToString(t.last().chain[:]) }

// Range returns the blocks that the tape covers, or nil: those of its latest
// session, and of the ones before it that run up to them without a gap.
func (t *Tape) Range() *Range {
	latest := t.Latest()
	if latest == nil {
		return nil
	}
	covered := *latest.Range
	for _, s := range slices.Backward(t.sessions) {
		if !latest.FinalOnly && !s.FinalOnly && s.Range != nil && s.Nest == latest.Nest && s.Range.To+1 >= covered.From {
			covered.From = min(covered.From, s.Range.From)
		}
	}
	return &covered
}

// Coverage says in words what the tape holds.
func (t *Tape) Coverage() string {
	s, covered := t.Latest(), t.Range()
	switch {
	case s == nil:
		return t.name + " records no range of blocks"
	case s.Succeeded():
		return fmt.Sprintf("%s covers blocks %d to %d of its own nest", t.name, covered.From, covered.To)
	}
	return fmt.Sprintf("%s is unfinished: its recording of blocks %d to %d stopped early", t.name, covered.From, covered.To)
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
		return nil, e.reader.damaged(e.Number, e.offset, err)
	}
	return files, nil
}

// Entry reads one record, without its body.
func (t *Tape) Entry(number int) (*Entry, error) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.entryAt(number)
}

func (t *Tape) entryAt(number int) (*Entry, error) {
	at, previous := t.records[number-1], [sha256.Size]byte{}
	if at.offset > 0 {
		previous = t.records[number-2].chain
	}
	p := t.parts[at.part]
	e, err := p.entry(number, at.offset, previous)
	if errors.Is(err, errTorn) || err == nil && e.header.Chain != at.chain {
		return nil, p.damaged(number, at.offset, errors.New("it has changed since the tape was opened"))
	}
	return e, err
}

// Body reads a record's body and checks it against its hash.
func (t *Tape) Body(e *Entry) ([]byte, error) { return e.body(nil) }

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
