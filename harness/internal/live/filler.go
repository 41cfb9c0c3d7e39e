package live

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/mynah-indexer/mynah/indexer/ipfs"
	"github.com/mynah-indexer/mynah/indexer/loop"
	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/tapes"
)

// filler is a transport that answers from the tape, after adding what it lacks.
type filler struct {
	recorder *tapes.Recorder
	replayer *tapes.Replayer
	jobs     chan fillJob

	chain, state *rpc.Client
	documents    *ipfs.Client
	maxBytes     uint64
	// sought holds the documents that were asked for, in whatever form they then came.
	sought map[string]bool
}

type fillJob struct {
	calls []tapes.Call
	done  chan error
}

type fillError struct{ error }

func (fillError) Permanent() bool { return true }
func (e fillError) Unwrap() error { return e.error }

func (f *filler) RoundTrip(request *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(cmp.Or[io.Reader](request.Body, http.NoBody))
	for previous := ""; err == nil; {
		again := request.Clone(request.Context())
		again.Body = io.NopCloser(bytes.NewReader(body))
		response, replayErr := f.replayer.RoundTrip(again)
		miss, missed := errors.AsType[*tapes.Miss](replayErr)
		if !missed || miss.Error() == previous {
			return response, replayErr
		}
		previous, err = miss.Error(), f.fill(request.Context(), miss.Calls)
	}
	return nil, fillError{err}
}

func (f *filler) fill(ctx context.Context, calls []tapes.Call) error {
	job := fillJob{calls, make(chan error, 1)}
	select {
	case f.jobs <- job:
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case err := <-job.done:
		return errors.Join(err, f.recorder.Refresh())
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (f *filler) serve(l *loop.Loop) {
	for {
		var job fillJob
		l.Offload(func(ctx context.Context) {
			select {
			case job = <-f.jobs:
			case <-ctx.Done():
			}
		})
		l.Go(func() { job.done <- f.fetch(job.calls) })
	}
}

// refreshHead lets the replay see blocks that became final after the recording.
func (f *filler) refreshHead(l *loop.Loop) error {
	if _, err := f.chain.Head(); err != nil {
		return err
	}
	if _, err := f.chain.Finalized(); err != nil && !errors.Is(err, rpc.ErrNoFinalizedTag) {
		return err
	}
	return l.Do(f.recorder.Refresh)
}

func (f *filler) fetch(calls []tapes.Call) error {
	if name, ok := ipfs.ParseName(string(calls[0].Params)); ok && calls[0].Method == http.MethodGet {
		if f.sought[name.String()] {
			return nil
		}
		f.sought[name.String()] = true
		_, err := f.documents.Get(name, f.maxBytes, func() bool { return false })
		return err
	}
	params := map[string][][]byte{}
	var methods []string
	for _, c := range calls {
		if params[c.Method] == nil {
			methods = append(methods, c.Method)
		}
		params[c.Method] = append(params[c.Method], c.Params)
	}
	for _, method := range methods {
		client := f.chain
		if method == "eth_call" {
			client = f.state
		}
		if err := client.Repeat(method, params[method]); err != nil {
			return fmt.Errorf("extending the tape: %w", err)
		}
	}
	return nil
}
