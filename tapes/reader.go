package tapes

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// Parsing heads is most of opening a tape. With these options, encoding/json's faster successor reads what that wrote.
var headOptions = json.JoinOptions(jsonv1.FormatDurationAsNano(true), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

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

func (e *Entry) damaged(problem error) error { return e.reader.damaged(e.Number, e.offset, problem) }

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
	e := &Entry{Number: number, reader: r, offset: offset}
	frame, err := e.readHead(previous)
	if err != nil {
		return nil, err
	}
	if err := e.parseHead(frame); err != nil {
		return nil, e.damaged(err)
	}
	return e, nil
}

// readHead fills in the entry's header and returns its compressed head, once both have been checked.
func (e *Entry) readHead(previous [sha256.Size]byte) ([]byte, error) {
	raw, err := e.readHeader()
	if err != nil {
		return nil, err
	}

	frame := make([]byte, e.header.HeadSize)
	if _, err := e.reader.readAt(frame, e.offset+headerSize); err != nil {
		return nil, err
	}
	if link(previous, raw, frame) != e.header.Chain {
		return nil, e.damaged(errors.New("the hash chain breaks"))
	}
	return frame, nil
}

// readHeader fills in the entry's header, and returns its bytes.
func (e *Entry) readHeader() ([]byte, error) {
	raw := make([]byte, headerSize)
	n, err := e.reader.readAt(raw, e.offset)

	// Even a header that is cut off must begin as headers do.
	beginsRight := bytes.HasPrefix(magic[:], raw[:min(n, len(magic))])
	switch {
	case !beginsRight && e.offset == 0:
		return nil, fmt.Errorf("%s is %w: it does not begin as a mynah tape does; check the path", e.reader.name, ErrForeign)
	case !beginsRight:
		return nil, e.damaged(errors.New("no record starts there"))
	case err != nil:
		return nil, err
	}

	e.header, err = parseHeader(raw)
	if err != nil {
		return nil, e.damaged(err)
	}
	return raw, nil
}

func (e *Entry) parseHead(frame []byte) error {
	head, err := expand(nil, frame, e.header.HeadLen)
	if err != nil {
		return err
	}

	var line []byte
	line, e.Request, _ = bytes.Cut(head, []byte("\n"))
	if err := json.Unmarshal(line, &e.Record, headOptions); err != nil {
		return err
	}
	return e.checkAnswers()
}

// checkAnswers makes it safe to slice the body by the index, whoever wrote that.
func (e *Entry) checkAnswers() error {
	if e.Exchange == nil {
		return nil
	}

	_, size := e.Sizes()
	for _, a := range e.Exchange.Answers {
		inBody := 0 <= a.Start && a.Start <= a.End && int64(a.End) <= size
		hasText := a.End > a.Start || a.Kind == Body
		if !inBody || !hasText || a.Call < 0 || a.Last < a.First {
			return errors.New("its index points outside it")
		}
	}
	return nil
}

var errBodyHash = errors.New("its body does not match its hash")

// readBodyFrame fills a buffer of the right size with the compressed body, and checks its hash.
func (e *Entry) readBodyFrame(frame []byte) error {
	_, err := e.reader.readAt(frame, e.offset+e.header.bodyOffset())
	switch {
	case errors.Is(err, errTorn):
		return e.damaged(err)
	case err != nil:
		return err
	case sha256.Sum256(frame) != e.header.BodyHash:
		return e.damaged(errBodyHash)
	}
	return nil
}

// body reads and checks a record's body, into dst if that has room.
func (e *Entry) body(dst []byte) ([]byte, error) {
	frame := spareFrames.Get(int(e.header.BodySize))[:e.header.BodySize]
	defer spareFrames.Put(frame)
	if err := e.readBodyFrame(frame); err != nil {
		return nil, err
	}

	body, err := expand(dst, frame, e.header.BodyLen)
	if err != nil {
		return nil, e.damaged(err)
	}
	return body, nil
}
