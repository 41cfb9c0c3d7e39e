package indexer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/internal/dataset"
	"github.com/mynah-indexer/mynah/indexer/internal/fetch"
	"github.com/mynah-indexer/mynah/indexer/internal/follow"
	"github.com/mynah-indexer/mynah/indexer/loop"
	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/indexer/source"
)

// ErrUnresolved means that a range is sealed, but some of its documents are not in it yet.
var ErrUnresolved = errors.New("documents are unresolved")

// Job is one backfill. Only its Settings are required.
type Job struct {
	Settings

	// Strict, with Prove, fails on an answer that the evidence contradicts instead of overruling it.
	Strict bool
	// Part makes the backfill one of many that share a range.
	Part *Part
	// SealsAfter reports whether the blocks before a failure are to be sealed even though they do not fill a cut.
	SealsAfter func(error) bool
	// Planned is told the last block once that is known, and Progress of each window. Neither may block.
	Planned  func(to uint64)
	Progress func(FetchProgress)

	// kept is set by Grow.
	kept fetch.Kept
}

// Result is what a backfill did.
type Result struct {
	// Summary describes the whole dataset afterwards.
	segment.Summary
	// From and To are the blocks that it was to fetch. There may be none.
	From    uint64 `json:"-"`
	To      uint64 `json:"-"`
	NewRows uint64 `json:"new_rows"`
	source.Counts

	RPC rpc.Stats `json:"rpc"`
	// Checks says how the answers of logs were checked, and Proof what was proven. Either may be nil.
	Checks *rpc.Checks `json:"checks,omitempty"`
	Proof  *Findings   `json:"proof,omitempty"`
	// Children is what a part that only searches has found.
	Children Lineage `json:"-"`
}

// Backfill extends the dataset over a range of final blocks. If it is interrupted, the dataset
// keeps every block that was fetched, and if it fails, every whole cut. The next backfill goes on from there.
func (d *Dataset) Backfill(ctx context.Context, job Job) (Result, error) {
	if err := d.prepareJob(ctx, &job); err != nil {
		return Result{}, err
	}
	if err := d.stored.DropUnfinal(ctx); err != nil {
		return Result{}, err
	}

	b := &backfill{
		ctx:        ctx,
		world:      d.world,
		dataset:    d.stored,
		job:        job,
		result:     Result{From: job.Resume.Next},
		next:       job.Resume.Next,
		discovered: job.Resume.Discovered,
	}
	runErr := loop.Run(ctx, d.world, b.run)
	err := b.finish(runErr)
	return b.result, err
}

// backfill is the state of one run.
type backfill struct {
	ctx     context.Context
	world   World
	dataset *dataset.Dataset
	job     Job
	result  Result

	loop    *loop.Loop
	fetcher *fetch.Fetcher
	// writer is nil until the run has come as far as rows.
	writer *dataset.Writer
	// writeErr is why the writer failed, after which what it holds must not be committed.
	writeErr error

	// next is the first block that has not been stored, and discovered the first that has not been searched for children.
	next, discovered uint64
}

func (b *backfill) run(l *loop.Loop) (err error) {
	b.loop = l
	b.fetcher, err = fetch.New(l, b.world, fetch.Options{
		Nest:        b.dataset.Nest,
		Settings:    b.job.Settings,
		Family:      b.dataset.Children.Family,
		Kept:        b.job.kept,
		Strict:      b.job.Strict,
		SearchOnly:  b.job.Part.OnlySearches(),
		Discovering: b.job.Progress,
	})
	if err != nil {
		return err
	}
	if err := b.plan(); err != nil {
		return err
	}

	for {
		err := b.fetchRest()
		retraction, retracted := errors.AsType[*rpc.Retraction](err)
		if !retracted {
			return err
		}
		if err := b.retract(retraction); err != nil {
			return err
		}
	}
}

// plan settles the last block, and checks that the chain is still the dataset's.
func (b *backfill) plan() (err error) {
	b.result.To, err = b.fetcher.LastBlock()
	if err != nil {
		return err
	}
	if err := CheckSpans(b.dataset.Nest, b.job.Resume.First, b.result.To); err != nil {
		return err
	}

	if b.result.From <= b.result.To {
		// An endpoint that has pruned the anchor can still serve what follows it.
		err := follow.CheckAnchor(b.ctx, b.loop, b.fetcher, b.dataset, b.job.Resume.Anchor)
		if fetch.MayPass(err) {
			b.world.Log.Warn("could not check that the dataset's last block with rows is still on the chain", "because", err)
		} else if err != nil && !env.IsMiss(err) {
			return err
		}
		b.fetcher.KeepHeader(b.result.To)
	}

	if b.job.Planned != nil {
		b.job.Planned(b.result.To)
	}
	return nil
}

// fetchRest does all that is left: it finds the children, completes the blocks that wait for documents, and adds the new ones.
func (b *backfill) fetchRest() error {
	if err := b.discover(); err != nil {
		return err
	}
	if b.job.Part.OnlySearches() {
		b.result.Children = b.dataset.Children.Between(b.result.From, b.result.To+1)
		return nil
	}

	if b.writer == nil {
		if err := b.startWriter(); err != nil {
			return err
		}
		if err := b.completeWaiting(); err != nil {
			return err
		}
	}
	return b.fetcher.Rows(b.next, b.result.To, b.job.Resume.Anchor, b.store)
}

func (b *backfill) discover() error {
	// The blocks that wait for documents need their children too.
	to := b.result.To
	hasWaiting := len(b.job.Resume.Waiting) > 0
	if hasWaiting {
		to = max(to, b.job.Resume.Next-1)
	}

	children := b.dataset.Children
	hasWork := b.next <= to || hasWaiting
	if !children.Any() || b.discovered > to || !hasWork {
		return nil
	}
	if err := b.fetcher.Discover(b.discovered, to); err != nil {
		return err
	}
	b.discovered = to + 1

	return b.loop.Do(func() error {
		if err := b.world.Journal.Sync(b.next); err != nil {
			return err
		}
		return children.Save(b.discovered)
	})
}

func (b *backfill) startWriter() error {
	options := dataset.WriterOptions{Journal: b.world.Journal, ViaHot: b.job.Path == Hot, Parallel: b.job.Path == Pipelined}
	return b.loop.Do(func() error {
		writer, err := b.dataset.NewWriter(b.ctx, options)
		if err == nil {
			b.writer = writer
		}
		return err
	})
}

// write changes the dataset, off the loop.
func (b *backfill) write(change func() error) error {
	return b.loop.Do(func() error {
		b.writeErr = change()
		return b.writeErr
	})
}

// completeWaiting asks again for the documents that stored rows wait for.
func (b *backfill) completeWaiting() error {
	var numbers []uint64
	for _, document := range b.job.Resume.Waiting {
		numbers = append(numbers, document.Block)
	}
	numbers = slices.Compact(numbers)

	for len(numbers) > 0 {
		blocks, rest, err := b.fetcher.Completed(numbers, b.job.Resume.Waiting)
		if err != nil {
			return err
		}
		if err := b.write(func() error { return b.writer.Replace(b.ctx, blocks) }); err != nil {
			return err
		}
		numbers = rest
	}
	return nil
}

func (b *backfill) store(w *fetch.Window) error {
	if err := b.write(func() error { return b.writer.Append(w.Batch) }); err != nil {
		return err
	}

	b.next = w.Batch.To + 1
	b.result.NewRows += uint64(w.Batch.Len())
	b.result.Add(w.Counts)
	if b.job.Progress != nil {
		b.job.Progress(FetchProgress{From: b.result.From, To: b.result.To, Next: b.next, Rows: b.result.NewRows})
	}
	return nil
}

// retract takes back what the run has made from answers that can no longer be believed.
func (b *backfill) retract(r *rpc.Retraction) error {
	children := b.dataset.Children
	from := max(r.From, b.result.From)
	b.discovered = min(b.discovered, r.From)
	if from >= b.next {
		return b.loop.Do(func() error { return children.Truncate(r.From) })
	}

	b.world.Log.Warn("taking back blocks", "from_block", from, "because", r.Reason)
	b.next = from
	return b.write(func() (err error) {
		if err := b.writer.Retract(b.ctx, r.From, b.result.From); err != nil {
			return err
		}

		b.result.NewRows = 0
		b.result.Counts = source.Counts{}
		if from > b.result.From {
			b.result.NewRows, _, err = b.dataset.Summarize(b.result.From, from-1)
		}
		return err
	})
}

// finish commits what the run has fetched, however it ended, and returns the backfill's error.
func (b *backfill) finish(runErr error) error {
	if b.fetcher == nil {
		return runErr
	}
	chain := b.fetcher.Clients.Chain
	b.result.RPC = b.fetcher.Clients.Stats()
	b.result.Checks = chain.Checks()
	b.result.Proof = b.fetcher.Findings
	if b.writer == nil {
		return runErr
	}

	if b.writeErr != nil {
		return cmp.Or(b.writeErr, b.writer.Abandon())
	}
	if err := b.finishWriter(runErr); err != nil {
		return err
	}
	// The run may have ended before it could act on a retraction.
	if retraction := chain.TakeRetraction(); retraction != nil {
		if err := b.dataset.Retract(context.WithoutCancel(b.ctx), retraction.From, b.result.From); err != nil {
			return err
		}
		runErr = cmp.Or(runErr, error(retraction))
	}

	b.result.Summary = b.dataset.Sealed.Summary()
	if runErr != nil {
		return runErr
	}
	if err := b.dataset.RemoveHot(); err != nil {
		return err
	}
	return b.checkComplete()
}

func (b *backfill) finishWriter(runErr error) error {
	interrupted := b.ctx.Err() != nil
	if runErr == nil || interrupted || b.job.SealsAfter != nil && b.job.SealsAfter(runErr) {
		return b.writer.Finish(b.result.To)
	}
	return b.writer.Abandon()
}

// checkComplete names the documents that the dataset still waits for, if there are any.
func (b *backfill) checkComplete() error {
	const mostNamed = 10
	if !b.result.Incomplete {
		return nil
	}
	waiting, err := b.dataset.Waiting(b.ctx, mostNamed+1)
	if err != nil {
		return err
	}

	var names []string
	for _, document := range waiting[:min(len(waiting), mostNamed)] {
		names = append(names, fmt.Sprintf("%s (block %d)", document.CID, document.Block))
	}
	if len(waiting) > mostNamed {
		names = append(names, "and more")
	}
	return fmt.Errorf("blocks %d to %d are sealed, but %w: %s", b.result.FromBlock, b.result.SealedThrough, ErrUnresolved, strings.Join(names, ", "))
}
