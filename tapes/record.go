package tapes

import (
	"encoding/json"
	"time"
)

// Record is the head of one record: a line of JSON. Beside Inputs, exactly one
// field is set.
type Record struct {
	Begin      *Begin    `json:"begin,omitempty"`
	Range      *Range    `json:"range,omitempty"`
	Exchange   *Exchange `json:"exchange,omitempty"`
	Reject     *Reject   `json:"reject,omitempty"`
	Checkpoint *uint64   `json:"checkpoint,omitempty"`
	End        *End      `json:"end,omitempty"`

	// Inputs is what the client took in since the last record, in order: each
	// an id of its own choosing and the nanoseconds since it started.
	Inputs [][2]uint64 `json:"inputs,omitempty"`
}

// Begin starts a session: one run of one program. The record's body is a JSON
// object of the nest's files.
type Begin struct {
	Time time.Time `json:"time"`
	// Command is what ran, and Build the program's version.
	Command string `json:"command"`
	Build   string `json:"build,omitempty"`
	ChainID uint64 `json:"chain_id,omitempty"`
	// Nest and Decoding are the nest's identity and the version of the decoding rules.
	Nest     string `json:"nest,omitempty"`
	Decoding int    `json:"decoding,omitempty"`
	// FinalOnly says that the session uses only final blocks, so a reader need not follow its forks.
	FinalOnly bool `json:"final_only,omitempty"`
	// Previous is the hash of the tape before this one in a folder.
	Previous string `json:"previous,omitempty"`
	// Replaces is the hash of the last of the tapes in a folder that this one stands in for.
	Replaces string `json:"replaces,omitempty"`
	// Settings is whatever the program needs to repeat the run.
	Settings json.RawMessage `json:"settings,omitempty"`
}

// isIndexers tells the indexer's sessions from those that record another program.
func (b *Begin) isIndexers() bool { return b.Nest != "" }

// Range is the blocks, inclusive, that the tape will cover once its session has succeeded.
type Range struct {
	From uint64 `json:"from_block"`
	To   uint64 `json:"to_block"`
}

// Exchange is one request and what came of it. The request's body follows the
// record's head, and the answer is the record's body.
type Exchange struct {
	// ID is unique in the session.
	ID     uint64 `json:"id"`
	Method string `json:"method"`
	// Origin is the scheme and host. Path is kept only from /ipfs/ on.
	Origin string `json:"origin"`
	Path   string `json:"path,omitempty"`

	At   time.Duration `json:"at_ns"`
	Took time.Duration `json:"took_ns"`

	// Status is zero if no answer began.
	Status int               `json:"status,omitempty"`
	Header map[string]string `json:"header,omitempty"`
	// Error is what ended the exchange early, and Timeout whether it was one.
	Error   string `json:"error,omitempty"`
	Timeout bool   `json:"timeout,omitempty"`
	// Miss says that the request went to another tape, which had no answer.
	Miss bool `json:"miss,omitempty"`

	// Answers indexes the body. It follows from the request, status and body,
	// and Verify checks that it does.
	Answers []Answer `json:"answers,omitempty"`
}

// Reject says that the client did not believe an exchange since the last Begin. It
// may come before that exchange's record, so that no crash can part the two.
type Reject struct {
	Exchange uint64 `json:"exchange"`
	Reason   string `json:"reason"`
	// Check says that nothing was wrong with the exchange: it was only set aside,
	// because its purpose was to check another answer.
	Check bool `json:"check,omitempty"`
}

// End closes a session. Error is empty if the session succeeded.
type End struct {
	Error string `json:"error,omitempty"`
	// Rows and Digest are what the recorder made of the session's Range.
	Rows   uint64 `json:"rows,omitempty"`
	Digest string `json:"digest,omitempty"`
}

// Kind names the field that is set.
func (r *Record) Kind() string {
	switch {
	case r.Begin != nil:
		return "begin"
	case r.Range != nil:
		return "range"
	case r.Exchange != nil:
		return "exchange"
	case r.Reject != nil:
		return "reject"
	case r.Checkpoint != nil:
		return "checkpoint"
	case r.End != nil:
		return "end"
	}
	return "unknown"
}
