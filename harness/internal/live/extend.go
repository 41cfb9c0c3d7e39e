package live

import (
	"context"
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
	o.Settings.Resume, o.Settings.Prove = ingest.Resume{First: from, Next: from}, replay.HasEvidence(tape, o.Nest)
	if err := o.Settings.Check(); err != nil {
		return result, err
	}
	latest := tape.Latest()
	if err := o.begin(tapes.Begin{Command: "tape extend", FinalOnly: true}, replay.Recorded{Settings: o.Settings}); err != nil {
		return result, err
	}
	world := o.world()
	world.Journal = inputless{o.Recorder}
	f := &filler{recorder: o.Recorder, replayer: tape.Replayer(), jobs: make(chan fillJob), sought: map[string]bool{}}
	f.maxBytes = o.Nest.LargestDocument()
	f.replayer.Lacking = true
	var stats rpc.Stats
	err = loop.Run(ctx, world, func(l *loop.Loop) error {
		if f.chain, f.state, f.documents, err = o.Settings.Clients(l, world, o.Nest); err != nil {
			return err
		}
		defer func() { stats = f.chain.Stats }()
		if latest == nil || *o.Settings.To > latest.Range.To {
			if err := f.refreshHead(l); err != nil {
				return err
			}
		}
		l.Go(func() { f.serve(l) })
		l.Offload(func(ctx context.Context) {
			inner := Options{Nest: o.Nest.WithoutEntities(), Data: o.Data, From: &from, Settings: o.Settings, Transport: f, FS: o.FS, Log: o.Log, Progress: o.Progress}
			// The live client bounds the waits; the replay must outlast its retries.
			s := &inner.Settings
			s.Endpoints, s.Gateways, s.StateEndpoints, s.Timeout, s.IPFSDeadline = replay.Endpoints, replay.Endpoints, nil, 24*time.Hour, 24*time.Hour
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
