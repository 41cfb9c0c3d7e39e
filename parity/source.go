package parity

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/ipfs"
	"github.com/mynah-indexer/mynah/parity/reference"
	"github.com/mynah-indexer/mynah/tapes"
)

// tapeSource gives the reference a tape's facts, unparsed.
type tapeSource struct {
	*tapes.Tape
	client *http.Client
}

// newSource returns a tape as raw chain data.
func newSource(tape *tapes.Tape) reference.Source {
	return tapeSource{tape, &http.Client{Transport: tape.Replayer()}}
}

// OpenSource opens a tape for a reference program, with the range that it covers.
func OpenSource(path string) (source reference.Source, from, to uint64, err error) {
	tape, err := tapes.Open(path)
	if err != nil {
		return nil, 0, 0, err
	}
	latest := tape.Latest()
	if latest == nil {
		return nil, 0, 0, fmt.Errorf("%w: %s", tapes.ErrForeign, tape.Coverage())
	}
	return newSource(tape), latest.Range.From, latest.Range.To, nil
}

func (s tapeSource) Call(method string, params ...any) (json.RawMessage, error) {
	request, err := json.Marshal(map[string]any{"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
	if err != nil {
		return nil, err
	}
	response, err := s.client.Post("http://tape", "application/json", bytes.NewReader(request))
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var answer struct{ Result, Error json.RawMessage }
	switch err := json.NewDecoder(response.Body).Decode(&answer); {
	case err != nil:
		return nil, err
	case answer.Error != nil && tapes.IsRevert(answer.Error):
		return nil, reference.ErrReverted
	case answer.Error != nil:
		return nil, fmt.Errorf("the tape has only an error for %s %v: %.200s", method, params, answer.Error)
	}
	return answer.Result, nil
}

// Document shares the indexer's proof, which is go-cid's and boxo's work, but nothing that makes rows.
func (s tapeSource) Document(path string, maxBytes uint64) ([]byte, error) {
	name, ok := ipfs.ParsePath(path)
	if !ok {
		return nil, fmt.Errorf("%q is not a CID", path)
	}
	document, err := ipfs.Gateway{URL: "http://tape", Transport: s.client.Transport, Journal: env.NoJournal{}}.Fetch(context.Background(), name, maxBytes)
	if err != nil && (env.IsMiss(err) || !env.IsPermanent(err)) {
		return nil, reference.ErrUnresolved
	}
	return document.Content, cmp.Or(err, map[ipfs.Status]error{ipfs.Malformed: reference.ErrNotAFile, ipfs.TooLarge: reference.ErrTooLarge}[document.Status])
}
