package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/loop"
	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/indexer/segment"
)

// Job is one backfill.
type Job struct {
	Settings
	// Salvage seals every block before a failure, for a source known to end early.
	Salvage bool
	// DiscardFrom, if set, is the first block that is fetched but not stored.
	DiscardFrom *uint64

	// Planned is told the last block once that is known. Progress is told of
	// each window. Both are optional, and neither may block.
	Planned  func(to uint64)
	Progress func(Progress)
}

// Progress says that the blocks below Next, of those From to To, are done.
type Progress struct {
	// Discovering names the source being searched for children, if any.
	Discovering    string
	From, To, Next uint64
	Rows           uint64
}

// Result is what a backfill did.
type Result struct {
	// Summary describes the whole dataset afterwards.
	segment.Summary
	// From and To are the blocks that it was to fetch; there may be none.
	From    uint64 `json:"-"`
	To      uint64 `json:"-"`
	NewRows uint64 `json:"new_rows"`
	Oddities
	RPC rpc.Stats `json:"rpc"`
}

// Backfill extends the dataset over a range of final blocks. If it fails, the
// dataset keeps every whole cut; if it is interrupted, every block fetched.
func (d *Dataset) Backfill(ctx context.Context, world indexer.World, job Job) (Result, error) {
	if err := job.Check(); err != nil {
		return Result{}, err
	}
	if held := d.Resume(); job.Resume.First != held.First || job.Resume.Next != held.Next || job.Resume.Discovered > held.Discovered {
		return Result{}, fmt.Errorf("%w: it took up the dataset at %+v, which is now at %+v", loop.ErrDiverged, job.Resume, held)
	}
	b := backfill{dataset: d, world: world, job: job, result: Result{From: job.Resume.Next}}
	err := loop.Run(ctx, world, b.run)
	out := b.sink
	if out == nil {
		return b.result, err
	}
	keepTail := err == nil || job.Salvage || ctx.Err() != nil || errors.Is(err, loop.ErrScriptEnded) || job.DiscardFrom != nil
	var drainErr error
	if keepTail {
		drainErr = out.drain(b.result.To)
	}
	if storeErr := cmp.Or(out.writer.Finish(keepTail && drainErr == nil), drainErr); storeErr != nil {
		return b.result, storeErr
	}
	b.result.Summary = d.Sealed.Summary()
	return b.result, cmp.Or(err, d.removeHot(), d.unresolvedError())
}

type backfill struct {
	dataset *Dataset
	world   indexer.World
	job     Job
	sink    *sink
	result  Result
}

func (b *backfill) run(l *loop.Loop) error {
	d, job := b.dataset, b.job
	f, err := d.newFetcher(l, b.world, job.Settings, b.report)
	if err != nil {
		return err
	}
	defer func() {
		if b.result.RPC = f.client.Stats; f.state != f.client {
			b.result.RPC.Add(f.state.Stats)
		}
		if f.documents.Tries > 0 {
			b.result.RPC.Count("ipfs", rpc.Traffic{Requests: f.documents.Tries, Bytes: f.documents.Bytes})
		}
	}()
	if b.result.To, err = f.lastBlock(); err != nil {
		return err
	}
	if job.Planned != nil {
		job.Planned(b.result.To)
	}
	if err := b.discover(f); err != nil {
		return err
	}
	if err := d.reseal(f, b.world.Journal); err != nil {
		return err
	}
	if b.sink, err = d.newSink(b.world.Journal, job.Path); err != nil {
		return err
	}
	s := newScan[decoded](f)
	s.salvage, s.fetch = job.Salvage, f.window
	s.deliver = func(through uint64, window decoded) error {
		if err := l.Do(func() error { return b.store(window) }); err != nil {
			return err
		}
		b.result.NewRows += uint64(window.batch.Len())
		b.result.add(window.Oddities)
		f.batches.Put(window.batch)
		b.report(Progress{From: b.result.From, To: b.result.To, Next: through + 1, Rows: b.result.NewRows})
		return nil
	}
	return s.run(b.result.From, b.result.To)
}

func (b *backfill) discover(f *fetcher) error {
	from, to := b.job.Resume.Discovered, b.result.To
	incomplete := b.dataset.Sealed.Summary().Incomplete
	if incomplete {
		to = max(to, b.dataset.Sealed.SealedThrough)
	}
	if len(f.family) == 0 || from > to || b.result.From > to && !incomplete {
		return nil
	}
	for _, children := range f.family {
		children.Forget(from)
	}
	if err := f.discover(from, to); err != nil {
		return err
	}
	return f.loop.Do(func() error {
		if err := b.world.Journal.Sync(b.result.From); err != nil {
			return err
		}
		return b.dataset.saveChildren(to + 1)
	})
}

func (b *backfill) store(window decoded) error {
	batch := window.batch
	if end := b.job.DiscardFrom; end != nil && batch.From >= *end {
		return nil
	} else if end != nil && batch.To >= *end {
		batch = batch.Slice(batch.From, *end-1)
	}
	return b.sink.write(batch)
}

func (b *backfill) report(p Progress) {
	if b.job.Progress != nil {
		b.job.Progress(p)
	}
}
