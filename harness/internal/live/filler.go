package live

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/ipfs"
	"github.com/mynah-indexer/mynah/indexer/loop"
	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/tapes"
)

// filler is a transport that answers from a tape, after adding to it what it lacks.
// RoundTrip may be called from any goroutine. The rest runs on the filler's loop.
type filler struct {
	recorder *tapes.Recorder
	replayer *tapes.Replayer
	jobs     chan fillJob

	loop    *loop.Loop
	clients indexer.Clients
	// largestDocument is the most bytes of a document that the nest takes.
	largestDocument uint64
	// sought holds the documents that were asked for, in whatever form they then came.
	sought map[string]bool

	// anchors are blocks that the endpoints must have. They are checked before the first answer is fetched.
	anchors           []evm.Link
	checking, checked bool
	anchorErr         error
}

// fillJob is some calls to fetch.
type fillJob struct {
	calls []tapes.Call
	done  chan error
}

// fillError is a failure to fetch, after which the replay must not ask again.
type fillError struct{ error }

func (fillError) Permanent() bool { return true }
func (e fillError) Unwrap() error { return e.error }

func newFiller(l *loop.Loop, world indexer.World, o Options) (*filler, error) {
	clients, err := indexer.NewClients(l, world, o.Nest, o.Settings)
	if err != nil {
		return nil, err
	}

	replayer := o.Recorder.Tape().Replayer()
	replayer.Lacking = true
	return &filler{
		recorder:        o.Recorder,
		replayer:        replayer,
		jobs:            make(chan fillJob),
		loop:            l,
		clients:         clients,
		largestDocument: o.Nest.LargestDocument(),
		sought:          map[string]bool{},
	}, nil
}

func (f *filler) RoundTrip(request *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(cmp.Or[io.Reader](request.Body, http.NoBody))
	if err != nil {
		return nil, fillError{err}
	}

	for lastMiss := ""; ; {
		again := request.Clone(request.Context())
		again.Body = io.NopCloser(bytes.NewReader(body))
		response, err := f.replayer.RoundTrip(again)

		// If fetching did not help, the replay may know another way to ask.
		miss, missed := errors.AsType[*tapes.Miss](err)
		if !missed || miss.Error() == lastMiss {
			return response, err
		}
		lastMiss = miss.Error()

		if err := f.fill(request.Context(), miss.Calls); err != nil {
			return nil, fillError{err}
		}
	}
}

// fill has the loop fetch some calls, and makes their answers readable.
func (f *filler) fill(ctx context.Context, calls []tapes.Call) error {
	job := fillJob{calls: calls, done: make(chan error, 1)}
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

// serve is the task that starts a task for each job.
func (f *filler) serve() {
	for {
		var job fillJob
		f.loop.Offload(func(ctx context.Context) {
			select {
			case job = <-f.jobs:
			case <-ctx.Done():
			}
		})
		f.loop.Go(func() { job.done <- f.fetch(job.calls) })
	}
}

// checkAnchors fails unless the endpoints are on the tape's chain. It asks only once.
func (f *filler) checkAnchors() error {
	if !f.checking {
		f.checking = true
		f.anchorErr = f.firstChangedAnchor()
		f.checked = true
	}

	f.loop.Until(func() bool { return f.checked })
	return f.anchorErr
}

func (f *filler) firstChangedAnchor() error {
	for _, anchor := range f.anchors {
		hash, known := f.clients.Chain.CheckHash(anchor.Number)
		if known && hash != anchor.Hash {
			return fmt.Errorf("%w: block %d is %s on the tape, but %s at the endpoint; record a new tape", indexer.ErrFinalChanged, anchor.Number, anchor.Hash, hash)
		}
	}
	return nil
}

// refreshHead lets the replay see blocks that became final after the recording.
func (f *filler) refreshHead() error {
	if err := f.checkAnchors(); err != nil {
		return err
	}

	if _, err := f.clients.Chain.Head(); err != nil {
		return err
	}
	_, err := f.clients.Chain.Finalized()
	if err != nil && !errors.Is(err, rpc.ErrNoFinalizedTag) {
		return err
	}
	return f.loop.Do(f.recorder.Refresh)
}

func (f *filler) fetch(calls []tapes.Call) error {
	if calls[0].Method == http.MethodGet {
		return f.fetchDocument(string(calls[0].Params))
	}
	if err := f.checkAnchors(); err != nil {
		return err
	}

	var methods []string
	params := map[string][][]byte{}
	for _, call := range calls {
		if params[call.Method] == nil {
			methods = append(methods, call.Method)
		}
		params[call.Method] = append(params[call.Method], call.Params)
	}

	for _, method := range methods {
		if err := f.clients.For(method).Repeat(method, params[method]); err != nil {
			return fmt.Errorf("extending the tape: %w", err)
		}
	}

	// The replay may have used answers that are now rejected. They are misses for the next extension.
	if retraction := f.clients.Chain.TakeRetraction(); retraction != nil {
		return fmt.Errorf("extending the tape: %s; extend it again to replace that endpoint's answers", retraction.Reason)
	}
	return nil
}

func (f *filler) fetchDocument(path string) error {
	name, ok := ipfs.ParseName(path)
	if !ok || f.sought[name.String()] {
		return nil
	}
	f.sought[name.String()] = true

	neverFull := func() bool { return false }
	_, err := f.clients.Gateways.Get(name, f.largestDocument, neverFull)
	return err
}
