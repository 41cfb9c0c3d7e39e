package tapes

import (
	"encoding/json"
	"errors"
)

// Session is one run on a tape.
type Session struct {
	Begin
	// Range is nil if the run never settled on one, and End if it was cut off.
	Range *Range `json:"range"`
	End   *End   `json:"end"`
	// Checkpoint is the first block that the run may not have committed.
	Checkpoint *uint64 `json:"checkpoint,omitempty"`

	tape *Tape
	// first and last are the numbers of its records.
	first, last int

	// A reject may come before or after its exchange. Until the session is over,
	// records holds the exchanges that have come, and disowned those that have not. Both go by id.
	records  map[uint64]int
	disowned map[uint64]standing
}

// take adds a record to its session and to the index.
func (t *Tape) take(e *Entry) error {
	if e.Begin != nil {
		t.beginSession(e)
	} else if e.offset == 0 || t.sessions[len(t.sessions)-1].End != nil {
		return errors.New("it belongs to no session")
	}

	s := t.sessions[len(t.sessions)-1]
	s.last = e.Number
	switch {
	case e.Range != nil:
		s.Range = e.Range
	case e.Checkpoint != nil && (s.Checkpoint == nil || *e.Checkpoint > *s.Checkpoint):
		s.Checkpoint = e.Checkpoint
	case e.Exchange != nil:
		s.takeExchange(e)
	case e.Reject != nil:
		s.takeReject(e.Reject)
	case e.End != nil:
		s.End = e.End
		s.forgetIDs()
	}
	return nil
}

func (t *Tape) beginSession(e *Entry) {
	if len(t.sessions) > 0 {
		t.sessions[len(t.sessions)-1].forgetIDs()
	}
	t.sessions = append(t.sessions, &Session{
		Begin:    *e.Begin,
		tape:     t,
		first:    e.Number,
		records:  map[uint64]int{},
		disowned: map[uint64]standing{},
	})
}

func (s *Session) forgetIDs() {
	s.records = nil
	s.disowned = nil
}

func (s *Session) takeExchange(e *Entry) {
	id := e.Exchange.ID
	if standing, isDisowned := s.disowned[id]; isDisowned {
		s.tape.records[e.Number-1].standing = standing
		delete(s.disowned, id)
		return
	}
	s.records[id] = e.Number
	s.tape.index.add(e, s.FinalOnly)
}

func (s *Session) takeReject(r *Reject) {
	standing := rejected
	if r.Check {
		standing = setAside
	}

	// A check that is then found wrong stays a check, so that nothing ever stands in for it.
	if number, hasCome := s.records[r.Exchange]; hasCome {
		record := &s.tape.records[number-1]
		record.standing = max(record.standing, standing)
	} else {
		s.disowned[r.Exchange] = max(s.disowned[r.Exchange], standing)
	}
}

// Succeeded reports whether the run did all that it set out to.
func (s *Session) Succeeded() bool { return s.End != nil && s.End.Error == "" }

// Files returns the nest's files that the session carries.
func (s *Session) Files() (map[string]string, error) {
	e, err := s.tape.Entry(s.first)
	if err != nil {
		return nil, err
	}
	body, err := s.tape.Body(e)
	if err != nil || len(body) == 0 {
		return nil, err
	}

	var files map[string]string
	if err := json.Unmarshal(body, &files); err != nil {
		return nil, e.damaged(err)
	}
	return files, nil
}
