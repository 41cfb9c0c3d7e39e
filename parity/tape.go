package parity

import (
	"bytes"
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
	return tapeSource{Tape: tape, client: &http.Client{Transport: tape.Replayer()}}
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

// Call replays one JSON-RPC call.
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
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return nil, err
	}
	switch {
	case answer.Error != nil && tapes.IsRevert(answer.Error):
		return nil, reference.ErrReverted
	case bytes.Contains(answer.Error, []byte("null round")):
		return nil, reference.ErrNullRound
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

	gateway := ipfs.Gateway{URL: "http://tape", Transport: s.client.Transport, Journal: env.NoJournal{}}
	document, err := gateway.Fetch(context.Background(), name, maxBytes)
	switch {
	case err != nil && env.IsPermanent(err) && !env.IsMiss(err):
		return nil, err
	case err != nil:
		return nil, reference.ErrUnresolved
	case document.Status == ipfs.Malformed:
		return nil, reference.ErrNotAFile
	case document.Status == ipfs.TooLarge:
		return nil, reference.ErrTooLarge
	}
	return document.Content, nil
}
