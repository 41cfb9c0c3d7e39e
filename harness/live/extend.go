package live

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/mynah-indexer/mynah/indexer/ingest"
	"github.com/mynah-indexer/mynah/indexer/loop"
	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// Extend makes the recorder's tape cover the nest and the range, fetching only
// what it lacks. It replays the tape into the empty folder o.Data; each miss is
// fetched by a live client, with all its checks, and the replay asks again.
func Extend(ctx context.Context, o Options) (result ingest.Result, err error) {
	tape := o.Recorder.Tape()
	var from uint64
	from, o.Settings.To = replay.Range(tape, o.Nest, o.From, o.Settings.To)
	o.Settings.Resume = ingest.Resume{First: from, Next: from}
	if err := o.Settings.Check(); err != nil {
		return result, err
	}
	latest := tape.Latest()
	if err := o.begin("tape extend", replay.Recorded{Settings: o.Settings}); err != nil {
		return result, err
	}
	world := o.world()
	world.Journal = inputless{o.Recorder}
	f := &filler{recorder: o.Recorder, replayer: tape.Replayer(), jobs: make(chan fillJob)}
	f.replayer.Lacking = true
	var stats rpc.Stats
	err = loop.Run(ctx, world, func(l *loop.Loop) error {
		client, err := rpc.New(l, world, o.Settings.ClientOptions(o.Nest))
		if err != nil {
			return err
		}
		defer func() { stats = client.Stats }()
		if latest == nil || *o.Settings.To > latest.Range.To {
			if err := f.refreshHead(l, client); err != nil {
				return err
			}
		}
		l.Go(func() { f.serve(l, client) })
		l.Offload(func(ctx context.Context) {
			inner := Options{Nest: o.Nest, Data: o.Data, From: &from, Settings: o.Settings, Transport: f, FS: o.FS, Log: o.Log, Progress: o.Progress}
			// The live client bounds the waits; the replay must outlast its retries.
			inner.Settings.Endpoints, inner.Settings.Timeout = []string{"http://tape"}, 24*time.Hour
			result, err = Backfill(ctx, inner)
		})
		return err
	})
	if result.RPC = stats; err == nil {
		o.Recorder.SetRange(result.FromBlock, result.SealedThrough)
	}
	return result, finish(o.Recorder, tapes.End{Rows: result.Rows, Digest: result.Digest}, err)
}

// inputless keeps no order of inputs, since an extension cannot be repeated exactly.
type inputless struct{ *tapes.Recorder }

func (inputless) Input(uint64, time.Duration) {}

// filler is a transport that answers from the tape, after adding what it lacks.
type filler struct {
	recorder *tapes.Recorder
	replayer *tapes.Replayer
	jobs     chan fillJob
}

type fillJob struct {
	calls []tapes.Call
	done  chan error
}

type fillError struct{ error }

func (fillError) Permanent() bool { return true }
func (e fillError) Unwrap() error { return e.error }

func (f *filler) RoundTrip(request *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(request.Body)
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

func (f *filler) serve(l *loop.Loop, client *rpc.Client) {
	for {
		var job fillJob
		l.Offload(func(ctx context.Context) {
			select {
			case job = <-f.jobs:
			case <-ctx.Done():
			}
		})
		l.Go(func() { job.done <- fetchCalls(client, job.calls) })
	}
}

// refreshHead lets the replay see blocks that became final after the recording.
func (f *filler) refreshHead(l *loop.Loop, client *rpc.Client) error {
	if _, err := client.Head(); err != nil {
		return err
	}
	if _, err := client.Finalized(); err != nil && !errors.Is(err, rpc.ErrNoFinalizedTag) {
		return err
	}
	return l.Do(f.recorder.Refresh)
}

func fetchCalls(client *rpc.Client, calls []tapes.Call) error {
	params := map[string][][]byte{}
	var methods []string
	for _, c := range calls {
		if params[c.Method] == nil {
			methods = append(methods, c.Method)
		}
		params[c.Method] = append(params[c.Method], c.Params)
	}
	for _, method := range methods {
		if err := client.Repeat(method, params[method]); err != nil {
			return fmt.Errorf("extending the tape: %w", err)
		}
	}
	return nil
}
