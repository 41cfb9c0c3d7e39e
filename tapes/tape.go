package tapes

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"
)

// Tape is a tape opened for reading. It keeps 100 to 250 bytes a record in
// memory, and reads bodies as they are needed.
type Tape struct {
	name    string
	files   filePool
	heads   cache[*cachedEntry]
	bodies  cache[*cachedBody]
	locator locator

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
	chain [sha256.Size]byte
	// end is the offset past the last whole record, and torn the number of bytes after that.
	end, torn int64
}

// located is what is kept in memory of every record.
type located struct {
	offset   int64
	chain    [sha256.Size]byte
	part     int32
	standing standing
}

// standing is what the client made of an exchange.
type standing uint8

const (
	believed standing = iota
	rejected
	setAside
)

// Close closes the tape's files.
func (t *Tape) Close() error { return t.files.close() }

func (t *Tape) last() *part { return t.parts[len(t.parts)-1] }

// Refresh takes in the records appended since the tape was opened, up to size bytes.
func (t *Tape) Refresh(size int64) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	err := t.scan(size)
	t.index.settle(t.records)
	return err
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
	for _, s := range slices.Backward(t.sessions) {
		if s.Range != nil {
			return s
		}
	}
	return nil
}

// Finished reports whether the tape ends with the end of a session.
func (t *Tape) Finished() bool {
	return t.last().torn == 0 && len(t.sessions) > 0 && t.sessions[len(t.sessions)-1].End != nil
}

// Len is the number of whole records.
func (t *Tape) Len() int {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return len(t.records)
}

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
	if latest.FinalOnly {
		return &covered
	}

	for _, s := range slices.Backward(t.sessions) {
		if !s.FinalOnly && s.Range != nil && s.Nest == latest.Nest && s.Range.To+1 >= covered.From {
			covered.From = min(covered.From, s.Range.From)
		}
	}
	return &covered
}

// Highest returns the highest block that the tape says anything about.
func (t *Tape) Highest() uint64 {
	t.mu.RLock()
	defer t.mu.RUnlock()
	recordedHead := t.index.keyed.at(packKey(hashKey("eth_blockNumber", "[]"))).height
	return max(recordedHead, t.index.logs.highest(), t.index.pinned.highest())
}

// Coverage says in words what the tape holds.
func (t *Tape) Coverage() string {
	s := t.Latest()
	covered := t.Range()
	switch {
	case s == nil:
		return t.name + " records no range of blocks"
	case s.Succeeded():
		return fmt.Sprintf("%s covers blocks %d to %d of its own nest", t.name, covered.From, covered.To)
	}
	return fmt.Sprintf("%s is unfinished: its recording of blocks %d to %d stopped early", t.name, covered.From, covered.To)
}

// Entry reads one record, without its body.
func (t *Tape) Entry(number int) (*Entry, error) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.entryAt(number)
}

func (t *Tape) entryAt(number int) (*Entry, error) {
	at := t.records[number-1]
	var previous [sha256.Size]byte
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

// Rejected reports whether the client did not believe an exchange.
func (t *Tape) Rejected(e *Entry) bool { return t.standing(e) == rejected }

// IsCheck reports whether the client set an exchange aside, as one that only checks another.
func (t *Tape) IsCheck(e *Entry) bool { return t.standing(e) == setAside }

func (t *Tape) standing(e *Entry) standing {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.records[e.Number-1].standing
}

// Entries yields every whole record, and stops after an error.
func (t *Tape) Entries() iter.Seq2[*Entry, error] { return t.entries(1, t.Len()) }

func (t *Tape) entries(first, last int) iter.Seq2[*Entry, error] {
	return func(yield func(*Entry, error) bool) {
		for number := first; number <= last; number++ {
			e, err := t.Entry(number)
			if !yield(e, err) || err != nil {
				return
			}
		}
	}
}
