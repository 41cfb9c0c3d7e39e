package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/loop"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/indexer/segment"
)

// maxSpans bounds the manifest, which is held in memory.
const maxSpans = 1_000_000

// CheckSpans refuses a range that a dataset could not hold.
func CheckSpans(n *nest.Nest, first, last uint64) error {
	if spans := (last - min(last, first)) / n.Seal.Span; spans > maxSpans {
		return fmt.Errorf("%w: the range has %d spans, and a dataset at most %d; raise seal_span", ErrSettings, spans, maxSpans)
	}
	return nil
}

// Job is one backfill.
type Job struct {
	Settings
	// Salvage seals every block before a failure, for a source known to end early.
	Salvage bool
	// DiscardFrom, if set, is the first block that is fetched but not stored.
	DiscardFrom *uint64
	// DiscardDocuments are fetched again but not stored.
	DiscardDocuments []nest.Unresolved

	// Strict, with Prove, fails on an answer that the evidence contradicts instead of overruling it.
	Strict bool
	Part   *Part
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
	RPC   rpc.Stats `json:"rpc"`
	Proof *Findings `json:"proof,omitempty"`
	// Children is what a search alone found.
	Children Lineage `json:"-"`
}

// Backfill extends the dataset over a range of final blocks. If it fails, the
// dataset keeps every whole cut; if it is interrupted, every block fetched.
func (d *Dataset) Backfill(ctx context.Context, world env.World, job Job) (Result, error) {
	if err := job.Check(); err != nil {
		return Result{}, err
	}
	if part := job.Part; part != nil {
		d.takeChildren(part.Children, part.Below)
		job.Resume.Discovered = part.Below
	}
	if err := d.takeUp(job.Resume); err != nil {
		return Result{}, err
	}
	if err := d.dropUnfinal(ctx, world.Log); err != nil {
		return Result{}, err
	} else if err := d.sealWaiting(); err != nil {
		return Result{}, err
	}
	b := backfill{dataset: d, world: world, job: job, result: Result{From: job.Resume.Next}}
	err := loop.Run(ctx, world, func(l *loop.Loop) error { return b.run(ctx, l) })
	if b.sink == nil {
		return b.result, err
	}
	keepTail := err == nil || job.Salvage || ctx.Err() != nil || errors.Is(err, loop.ErrScriptEnded) || job.DiscardFrom != nil
	if storeErr := b.sink.finish(keepTail, b.result.To); storeErr != nil {
		return b.result, storeErr
	}
	b.result.Summary = d.Sealed.Summary()
	return b.result, cmp.Or(err, d.removeHot(), d.unresolvedError())
}

// takeUp checks that the dataset is where a run expects it.
func (d *Dataset) takeUp(r Resume) error {
	if held := d.Resume(); r.Next != held.Next || r.Discovered > held.Discovered {
		return fmt.Errorf("%w: it took up the dataset at block %d, which is now at block %d", loop.ErrDiverged, r.Next, held.Next)
	}
	for _, children := range d.family {
		children.Forget(r.Discovered)
	}
	return nil
}

type backfill struct {
	dataset *Dataset
	world   env.World
	job     Job
	sink    *sink
	result  Result
}

func (b *backfill) run(ctx context.Context, l *loop.Loop) error {
	d, job := b.dataset, b.job
	f, err := d.newFetcher(l, b.world, job.Settings, b.report)
	if err != nil {
		return err
	}
	f.strict, f.searchOnly = job.Strict, job.Part.OnlySearches()
	defer func() { b.result.RPC, b.result.Proof = f.stats(), f.findings }()
	if b.result.To, err = f.lastBlock(); err != nil {
		return err
	}
	if err := CheckSpans(d.nest, job.Resume.First, b.result.To); err != nil {
		return err
	}
	if b.result.From <= b.result.To {
		// An endpoint that has pruned the anchor can still serve what follows it.
		if err := d.checkAnchor(ctx, f, job.Resume.Anchor); mayPass(err) || env.IsMiss(err) {
			b.world.Log.Warn("could not check that the dataset's last block with rows is still on the chain", "because", err)
		} else if err != nil {
			return err
		}
	}
	if job.Planned != nil {
		job.Planned(b.result.To)
	}
	if err := b.discover(f); err != nil {
		return err
	} else if f.searchOnly {
		b.result.Children = d.lineage(b.result.From, b.result.To+1)
		return nil
	}
	if err := d.reseal(f, b.world.Journal, job.DiscardDocuments); err != nil {
		return err
	}
	if err := l.Do(func() error { return d.BuildEntities(ctx, b.world.Log) }); err != nil {
		return err
	}
	if b.sink, err = d.newSink(b.world.Journal, job.Path); err != nil {
		return err
	}
	s := newScan[decoded](f)
	s.salvage, s.fetch, s.ends = job.Salvage, f.window, func(w decoded) *evidence { return w.evidence }
	s.deliver = func(through uint64, window decoded) error {
		if err := l.Do(func() error { return b.store(window) }); err != nil {
			return err
		}
		b.result.NewRows += uint64(window.batch.Len())
		b.result.add(window.Oddities)
		f.recycle(window.batch)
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
	if err := f.discover(from, to); err != nil {
		return err
	}
	return f.loop.Do(func() error { return b.dataset.commitChildren(b.world.Journal, b.result.From, to+1) })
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

// Discover finds the children announced up to a block, and fetches no row.
func (d *Dataset) Discover(ctx context.Context, world env.World, settings Settings, through uint64) error {
	if len(d.family) == 0 || d.discovered > through {
		return nil
	}
	return loop.Run(ctx, world, func(l *loop.Loop) error {
		f, err := d.newFetcher(l, world, settings, func(Progress) {})
		if err != nil {
			return err
		}
		if err := f.discover(d.discovered, through); err != nil {
			return err
		}
		return d.saveChildren(through + 1)
	})
}
