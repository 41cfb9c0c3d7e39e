package tapes

import (
	"errors"
	"slices"
)

// Verify checks what Open leaves for later: every body against its hash, and
// every index of answers against the body that it describes.
func (t *Tape) Verify() error {
	var body []byte
	for e, err := range t.Entries() {
		if err == nil {
			body, err = e.body(body)
		}
		if err != nil {
			return err
		}
		if e.Exchange != nil && !slices.Equal(e.Exchange.Answers, indexAnswers(e.Exchange, e.Request, body)) {
			return e.reader.damaged(e.Number, e.offset, errors.New("its index does not describe its body"))
		}
	}
	return nil
}
