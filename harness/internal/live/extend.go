package live

import (
	"context"
	"time"

	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/loop"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/recording"
)

// Extend makes the recorder's tape cover the nest and the range, and fetches only what it lacks.
//
// It replays the tape into the empty folder o.Data. Each miss is fetched from the endpoints by a
// second client, with all the usual checks, and recorded. Then the replay asks again.
func Extend(ctx context.Context, o Options) (result indexer.Result, err error) {
	tape := o.Recorder.Tape()
	from, to := recording.Range(tape, o.Nest, o.From, o.Settings.To)
	o.Settings.To = to
	o.Settings.Resume = indexer.Resume{First: from, Next: from}
	o.Settings.Prove = recording.HasEvidence(tape, o.Nest)
	if err := o.Settings.Check(); err != nil {
		return result, err
	}

	covered := tape.Range()
	anchors := anchorsOn(ctx, tape)
	if err := o.beginSession(tapes.Begin{Command: "tape extend", FinalOnly: true}, recording.Recorded{Settings: o.Settings}); err != nil {
		return result, err
	}

	world := o.World()
	world.Journal = withoutInputs{o.Recorder}
	err = loop.Run(ctx, world, func(l *loop.Loop) error {
		f, err := newFiller(l, world, o)
		if err != nil {
			return err
		}
		f.anchors = anchors

		if covered == nil || to == nil || *to > covered.To {
			if err := f.refreshHead(); err != nil {
				return err
			}
		}

		l.Go(f.serve)
		l.Offload(func(ctx context.Context) { result, err = Backfill(ctx, o.replayThrough(f, from)) })
		result.RPC = f.clients.Stats()
		result.Checks = f.clients.Chain.Checks()
		return err
	})

	if err == nil {
		o.Recorder.SetRange(result.FromBlock, result.SealedThrough)
	}
	return result, endSession(o.Recorder, tapes.End{Rows: result.Rows, Digest: result.Digest}, err)
}

// replayThrough returns the options of the replay whose misses a filler fetches.
func (o Options) replayThrough(f *filler, from uint64) Options {
	settings := o.Settings.ForTape()
	// The filler's client bounds the waits, and the replay must outlast its retries.
	settings.Timeout = 24 * time.Hour
	settings.IPFSDeadline = 24 * time.Hour

	return Options{
		Nest:      o.Nest.WithoutEntities(),
		Data:      o.Data,
		From:      &from,
		Settings:  settings,
		Transport: f,
		FS:        o.FS,
		Log:       o.Log,
		Progress:  o.Progress,
	}
}

// withoutInputs keeps no order of inputs, since an extension cannot be repeated exactly.
type withoutInputs struct{ *tapes.Recorder }

func (withoutInputs) Input(uint64, time.Duration) {}
