package tapes

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// reader reads the records of one file.
type reader struct {
	name string
	file io.ReaderAt
}

// Entry is a record as it lies on the tape.
type Entry struct {
	Record
	// Number counts records from 1.
	Number  int
	Request []byte

	reader *reader
	offset int64
	header frameHeader
}

// Sizes returns the bytes that the record takes on the tape, and those of its body.
func (e *Entry) Sizes() (stored, body int64) {
	return e.header.size(), max(0, int64(e.header.BodyLen)-1)
}

// errTorn means that the file ends inside a record.
var errTorn = errors.New("the record is cut off")

func (r *reader) damaged(number int, offset int64, problem error) error {
	if errors.Is(problem, ErrForeign) {
		return permanent{fmt.Errorf("%s is %w", r.name, problem)}
	}
	return permanent{fmt.Errorf("%w: record %d of %s, at byte %d: %w; get a fresh copy, or record again", ErrDamaged, number, r.name, offset, problem)}
}

func (r *reader) readAt(dst []byte, offset int64) (int, error) {
	n, err := r.file.ReadAt(dst, offset)
	switch {
	case n == len(dst):
		return n, nil
	case errors.Is(err, io.EOF):
		return n, errTorn
	}
	return n, permanent{err}
}

// entry reads the header and head of a record, checking them against the chain so far.
func (r *reader) entry(number int, offset int64, previous [sha256.Size]byte) (*Entry, error) {
	raw := make([]byte, headerSize)
	n, err := r.readAt(raw, offset)
	if start := raw[:min(n, len(magic))]; !bytes.HasPrefix(magic[:], start) && offset == 0 {
		return nil, fmt.Errorf("%s is %w: it does not begin as a mynah tape does; check the path", r.name, ErrForeign)
	} else if !bytes.HasPrefix(magic[:], start) {
		return nil, r.damaged(number, offset, errors.New("no record starts there"))
	} else if err != nil {
		return nil, err
	}
	e := &Entry{Number: number, reader: r, offset: offset}
	if e.header, err = parseHeader(raw); err != nil {
		return nil, r.damaged(number, offset, err)
	}
	frame := make([]byte, e.header.HeadSize)
	if _, err := r.readAt(frame, offset+headerSize); err != nil {
		return nil, err
	}
	if e.header.link(previous, frame) != e.header.Chain {
		return nil, r.damaged(number, offset, errors.New("the hash chain breaks"))
	}
	head, err := expand(nil, frame, e.header.HeadLen)
	if err == nil {
		head, e.Request, _ = bytes.Cut(head, []byte("\n"))
		err = json.Unmarshal(head, &e.Record)
	}
	if err == nil {
		err = e.checkAnswers()
	}
	if err != nil {
		return nil, r.damaged(number, offset, err)
	}
	return e, nil
}

func (e *Entry) checkAnswers() error {
	if e.Exchange == nil {
		return nil
	}
	for _, a := range e.Exchange.Answers {
		if _, size := e.Sizes(); a.Call < 0 || a.Start < 0 || a.End < a.Start || a.End == a.Start && a.Kind != Body || int64(a.End) > size || a.Last < a.First {
			return errors.New("its index points outside it")
		}
	}
	return nil
}

// body reads and checks a record's body, into dst if that has room.
func (e *Entry) body(dst []byte) ([]byte, error) {
	r := e.reader
	frame := spareFrames.get(int(e.header.BodySize))[:e.header.BodySize]
	defer spareFrames.put(frame)
	if _, err := r.readAt(frame, e.offset+headerSize+int64(e.header.HeadSize)); errors.Is(err, errTorn) {
		return nil, r.damaged(e.Number, e.offset, err)
	} else if err != nil {
		return nil, err
	}
	if sha256.Sum256(frame) != e.header.BodyHash {
		return nil, r.damaged(e.Number, e.offset, errors.New("its body does not match its hash"))
	}
	body, err := expand(dst, frame, e.header.BodyLen)
	if err != nil {
		return nil, r.damaged(e.Number, e.offset, err)
	}
	return body, nil
}
