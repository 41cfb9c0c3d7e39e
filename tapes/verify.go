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
		if err != nil {
			return err
		}
		body, err = e.body(body)
		if err != nil {
			return err
		}

		if e.Exchange != nil && !e.describes(body) {
			return e.damaged(errors.New("its index does not describe its body"))
		}
	}
	return nil
}

// describes reports whether an exchange's index follows from its request and body.
// A recorder may or may not have taken null for an empty list of logs.
func (e *Entry) describes(body []byte) bool {
	return slices.ContainsFunc([]bool{false, true}, func(nullIsEmpty bool) bool {
		return slices.EqualFunc(e.Exchange.Answers, indexAnswers(e.Exchange, e.Request, body, nullIsEmpty), sameAnswer)
	})
}

// sameAnswer leaves out whether an error counts as a revert. That is the
// recorder's judgement, like a reject, and the wordings that it knows grow from
// version to version. It only decides which of two answers to a call is
// replayed; the client reads the error for itself.
func sameAnswer(stored, found Answer) bool {
	isJudgement := func(a Answer) bool { return a.IsError && (a.Kind == Revert || a.Kind == Failed) }
	if isJudgement(stored) && isJudgement(found) {
		stored.Kind = found.Kind
	}
	return stored == found
}
