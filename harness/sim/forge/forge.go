// Package forge rewrites a tape as a dishonest publisher would, to show that an audit catches it.
package forge

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/harness/sim"
	"github.com/mynah-indexer/mynah/indexer/ingest"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// Edit returns the answer to put in the place of a recorded one.
type Edit func(e *tapes.Entry, body []byte) []byte

type answer []byte

func (a answer) RoundTrip(request *http.Request) (*http.Response, error) {
	return sim.Respond(request, http.StatusOK, a), nil
}

// Tape writes a tape's good exchanges again, edited, with valid hashes and indexes, and with the
// digest that a plain replay of them gives. It reports whether that is another than before.
func Tape(ctx context.Context, source *tapes.Tape, to *tapes.Recorder, edit Edit) (changed bool, err error) {
	session := source.Latest()
	files, err := session.Files()
	if err = cmp.Or(err, to.Begin(session.Begin, files)); err != nil {
		return false, err
	}
	to.SetRange(session.Range.From, session.Range.To)
	for e, err := range source.Entries() {
		if err == nil && e.Exchange != nil && len(e.Exchange.Answers) > 0 && !source.Rejected(e) {
			err = rewrite(ctx, source, e, to, edit)
		}
		if err != nil {
			return false, err
		}
	}
	n, err := replay.Nest(source)
	if err = cmp.Or(err, to.Refresh()); err != nil {
		return false, err
	}
	end := *session.End
	result, err := replay.Backfill(ctx, replay.Options{Tape: to.Tape(), Nest: n.WithoutEntities(), FS: vfs.NewMem(), Data: "/", Settings: ingest.DefaultSettings()})
	if err == nil {
		end.Rows, end.Digest = result.Rows, result.Digest
	}
	return err != nil || end != *session.End, cmp.Or(to.End(end), to.Refresh())
}

func rewrite(ctx context.Context, source *tapes.Tape, e *tapes.Entry, to *tapes.Recorder, edit Edit) error {
	body, err := source.Body(e)
	request, requestErr := http.NewRequestWithContext(ctx, e.Exchange.Method, e.Exchange.Origin+e.Exchange.Path, bytes.NewReader(e.Request))
	if err = cmp.Or(err, requestErr); err != nil {
		return err
	}
	response, err := to.Transport(answer(edit(e, body))).RoundTrip(request)
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, response.Body)
	return cmp.Or(err, response.Body.Close())
}

// Object is a block, a transaction, a receipt or a log.
type Object = map[string]any

// Objects is an Edit of the answers to some methods, or to all. Each object in them,
// at any depth, is replaced by what change returns: in a list none or several, elsewhere the first or null.
func Objects(change func(Object) []Object, methods ...string) Edit {
	var walk func(value any) []any
	walk = func(value any) (replaced []any) {
		switch v := value.(type) {
		case []any:
			list := []any{}
			for _, item := range v {
				list = append(list, walk(item)...)
			}
			return []any{list}
		case Object:
			for key, item := range v {
				v[key] = append(walk(item), nil)[0]
			}
			for _, object := range change(v) {
				replaced = append(replaced, object)
			}
			return replaced
		}
		return []any{value}
	}
	return func(e *tapes.Entry, body []byte) []byte {
		var replies any
		if calls := e.Calls(); len(methods) > 0 && !slices.Contains(methods, calls[len(calls)-1].Method) || e.Exchange.Path != "" || json.Unmarshal(body, &replies) != nil {
			return body
		}
		edited, _ := json.Marshal(walk(replies)[0]) // it came from JSON
		return edited
	}
}
