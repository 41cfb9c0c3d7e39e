// Package forge rewrites a tape as a dishonest publisher would, to show that an audit catches it.
package forge

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/harness/sim"
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// Edit returns the answer to put in the place of a recorded one.
type Edit func(e *tapes.Entry, body []byte) []byte

// answer is a transport that always gives one body.
type answer []byte

func (a answer) RoundTrip(request *http.Request) (*http.Response, error) {
	return sim.Respond(request, http.StatusOK, a), nil
}

// Tape writes a tape's good exchanges again, edited, with valid hashes and indexes, and with the
// digest that a plain replay of them gives. It reports whether that is another than before.
func Tape(ctx context.Context, source *tapes.Tape, to *tapes.Recorder, edit Edit) (changed bool, err error) {
	if err := copySession(ctx, source, to, edit); err != nil {
		return false, err
	}
	n, err := replay.Nest(source)
	if err != nil {
		return false, err
	}

	honest := *source.Latest().End
	forged := honest
	result, replayErr := replay.Backfill(ctx, replay.Options{
		Tape:     to.Tape(),
		Nest:     n.WithoutEntities(),
		FS:       vfs.NewMem(),
		Data:     "/",
		Settings: indexer.DefaultSettings(),
	})
	// A forgery that cannot be replayed claims the honest result.
	if replayErr == nil {
		forged.Rows = result.Rows
		forged.Digest = result.Digest
	}

	if err := to.End(forged); err != nil {
		return false, err
	}
	return replayErr != nil || forged != honest, to.Refresh()
}

// copySession begins a session like the source's latest, and writes the edited exchanges to it.
func copySession(ctx context.Context, source *tapes.Tape, to *tapes.Recorder, edit Edit) error {
	session := source.Latest()
	files, err := session.Files()
	if err != nil {
		return err
	}
	if err := to.Begin(session.Begin, files); err != nil {
		return err
	}
	to.SetRange(session.Range.From, session.Range.To)

	for e, err := range source.Entries() {
		if err != nil {
			return err
		}
		if e.Exchange == nil || len(e.Exchange.Answers) == 0 || source.Rejected(e) {
			continue
		}
		if err := copyExchange(ctx, source, e, to, edit); err != nil {
			return err
		}
	}
	return to.Refresh()
}

// copyExchange makes the recorded request again through the recorder, and answers it with the edited body.
func copyExchange(ctx context.Context, source *tapes.Tape, e *tapes.Entry, to *tapes.Recorder, edit Edit) error {
	body, err := source.Body(e)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, e.Exchange.Method, e.Exchange.Origin+e.Exchange.Path, bytes.NewReader(e.Request))
	if err != nil {
		return err
	}

	response, err := to.Transport(answer(edit(e, body))).RoundTrip(request)
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, response.Body)
	return errors.Join(err, response.Body.Close())
}

// Object is a block, a transaction, a receipt or a log.
type Object = map[string]any

// Objects is an Edit of the answers to some methods, or to all. Each object in them, at any
// depth, is replaced by what change returns: in a list by none or several, elsewhere by the first or null.
func Objects(change func(Object) []Object, methods ...string) Edit {
	return func(e *tapes.Entry, body []byte) []byte {
		isChosen := func(call tapes.Call) bool { return len(methods) == 0 || slices.Contains(methods, call.Method) }
		isDocument := e.Exchange.Path != ""

		var replies any
		if isDocument || !slices.ContainsFunc(e.Calls(), isChosen) || json.Unmarshal(body, &replies) != nil {
			return body
		}
		edited, _ := json.Marshal(first(replace(replies, change))) // It came from JSON.
		return edited
	}
}

// replace returns the values that take the place of one, innermost objects first.
func replace(value any, change func(Object) []Object) []any {
	switch value := value.(type) {
	case []any:
		list := []any{}
		for _, item := range value {
			list = append(list, replace(item, change)...)
		}
		return []any{list}

	case Object:
		for key, field := range value {
			value[key] = first(replace(field, change))
		}
		var replacements []any
		for _, object := range change(value) {
			replacements = append(replacements, object)
		}
		return replacements
	}
	return []any{value}
}

func first(values []any) any {
	if len(values) == 0 {
		return nil
	}
	return values[0]
}
