package ingest

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/loop"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/proof"
	"github.com/mynah-indexer/mynah/indexer/rpc"
)

const (
	// farBehind is how many final blocks are fetched by range instead of one by one.
	farBehind = 100
	// stride is the most blocks fetched by hash between two looks at the head.
	stride = 64
	// saveEvery is how many final blocks a restart may have to search for children again.
	saveEvery = 10_000
)

// Watch is one session of following the head. Its functions are optional, and none may block.
type Watch struct {
	Settings
	// Final is told each new last final block, before that is committed.
	Final func(block uint64)
	// Status is told of each poll and each commit.
	Status func(Status)
	// Pause is called where the session could end at little cost.
	Pause    func()
	Progress func(Progress)
}

// Status is how a follower is doing. The counts are of what has just happened.
type Status struct {
	// Head is the endpoint's. Next is the first block that is not stored, and Unfinal the first that can change.
	Head, Next, Unfinal uint64
	Rows, Reorged       uint64
	// Err is why the last try failed.
	Err error
}

type follower struct {
	*fetcher
	watch Watch
	tail  *tail
	head  uint64
	// links places the blocks from unfinal on that this follower has stored.
	links   []evm.Link
	unfinal uint64
	// anchor is the latest final block whose hash is known. Once grounded, it is the last.
	anchor     *evm.Link
	grounded   bool
	discovered uint64
	finalDue   time.Duration
	// waiting is the documents that rows lack, and arrived the blocks for which one has been found.
	waiting []nest.Unresolved
	arrived []uint64
}

// Follow indexes up to the head and stays there, until ctx ends or it cannot go on.
func (d *Dataset) Follow(ctx context.Context, world env.World, watch Watch) error {
	if err := watch.Check(); err != nil {
		return err
	} else if err := d.OpenHot(); err != nil {
		return err
	}
	if err := d.takeUp(watch.Resume); err != nil {
		return err
	} else if err := d.BuildEntities(ctx, world.Log); err != nil {
		return err
	}
	// Rows reach the writer from the hot store, so their answers are durable already.
	out, err := d.newSink(env.NoJournal{}, watch.Path)
	if err != nil {
		return err
	}
	r := watch.Resume
	out.journal = world.Journal
	w := &follower{watch: watch, tail: &tail{out, ctx}, unfinal: r.Next, anchor: r.Anchor, discovered: max(r.Discovered, d.nest.FirstBlock()), waiting: slices.Clone(r.Waiting)}
	if out.next, err = d.hot.Next, out.sealFinal(); err == nil {
		err = loop.Run(ctx, world, func(l *loop.Loop) error { return w.run(l, world) })
	}
	// After a failure of the store, what is in memory may be ahead of it.
	storeErr := out.writer.Finish(false)
	if _, failed := errors.AsType[storeError](err); !failed && storeErr == nil {
		storeErr = w.leave()
	}
	return cmp.Or(storeErr, err)
}

// leave stores what would otherwise be worked out again at the next start.
func (w *follower) leave() error {
	if err := w.tail.entities.Commit(w.tail.hot.Next); err != nil {
		return err
	} else if err := w.saveChildren(1); err != nil {
		return err
	}
	return w.tail.hot.DropBelow(w.tail.writer.Committed())
}

// storeError is a failure to write, after which the dataset must be opened anew.
type storeError struct{ error }

func (e storeError) Unwrap() error { return e.error }

func (w *follower) store(write func() error) error {
	if err := w.loop.Do(write); err != nil {
		return storeError{err}
	}
	return nil
}

func (w *follower) next() uint64 { return w.unfinal + uint64(len(w.links)) }

func (w *follower) tell(s Status) {
	if s.Head, s.Next, s.Unfinal = w.head, w.next(), w.unfinal; w.watch.Status != nil {
		w.watch.Status(s)
	}
}

func (w *follower) pause() {
	if w.watch.Pause != nil {
		w.watch.Pause()
	}
}

func (w *follower) run(l *loop.Loop, world env.World) (err error) {
	if w.fetcher, err = w.tail.newFetcher(l, world, w.watch.Settings, w.progress); err != nil {
		return err
	}
	if w.following = true; w.nest.HasDocuments() {
		l.Go(w.seekDocuments)
	}
	for failures := 0; ; {
		idle, err := w.step()
		if w.tell(Status{Err: err}); err == nil {
			failures = 0
		} else if !mayPass(err) {
			return err
		} else if failures++; failures > 1 { // one failure is how a reorg looks
			w.log.Warn("indexing waits", "next_block", w.next(), "because", err)
		}
		if idle || err != nil {
			w.pause()
			l.Sleep(max(w.settings.Poll, min(w.settings.Poll<<min(max(failures, 1)-1, 10), 30*time.Second)))
		}
	}
}

func (w *follower) progress(p Progress) {
	if w.tell(Status{}); w.watch.Progress != nil && !w.atTip {
		w.watch.Progress(p)
	}
}

// mayPass reports whether a failure is the endpoints', and so may be gone at the next try.
func mayPass(err error) bool {
	_, exhausted := errors.AsType[*rpc.ExhaustedError](err)
	return (exhausted || errors.Is(err, rpc.ErrUnsettled)) && !errors.Is(err, rpc.ErrWrongChain) && !errors.Is(err, proof.ErrUnknownRules) &&
		(!errors.Is(err, proof.ErrWrong) || !exhausted)
}

// step looks at the head and moves towards it. It reports whether it has got there.
func (w *follower) step() (idle bool, err error) {
	w.state.Readmit()
	head, err := w.client.Latest()
	if err != nil {
		return false, err
	}
	w.head = head.Number
	// Children announced below the first block are searched for by range, so those blocks must be final.
	if awaited := len(w.family) > 0 && w.discovered < w.unfinal; awaited || head.Number >= w.next()+farBehind {
		switch final, _, err := w.finalBelow(head); {
		case err != nil:
			return false, err
		case final >= w.next()+farBehind:
			return false, w.catchUp(final - 1)
		case awaited && final < w.unfinal:
			return true, nil
		}
		if err := w.discoverFinal(w.unfinal); err != nil {
			return false, err
		}
	}
	if head.Number+1 < w.unfinal || head.Number < w.unfinal && w.anchor == nil {
		return true, nil // this node lags, or the first block is still to come
	}
	if err := w.ground(); err != nil {
		return false, err
	}
	moved, err := w.advance(head)
	if err == nil && (moved || w.loop.Now() >= w.finalDue) {
		err = w.finalize(head)
	}
	if err == nil && len(w.arrived) > 0 {
		err = w.mend()
	}
	return w.next() > head.Number, err
}

// finalBelow returns the first block that is not final, and the one before it if a tag names that.
func (w *follower) finalBelow(head evm.Block) (uint64, *evm.Block, error) {
	tagged, err := w.finalized()
	if err != nil {
		return 0, nil, err
	} else if tagged != nil {
		return tagged.Number + 1, tagged, nil
	}
	return head.Number + 1 - min(head.Number+1, *w.depth), nil, nil
}

// discoverBelow finds the children announced below a block.
func (w *follower) discoverBelow(next uint64) error {
	if len(w.family) == 0 || w.discovered >= next {
		return nil
	}
	w.forgetChildren(w.discovered) // a try that failed may have left some
	if err := w.discover(w.discovered, next-1); err != nil {
		return err
	}
	w.discovered = next
	return nil
}

func (w *follower) discoverFinal(next uint64) error {
	if len(w.family) == 0 || w.discovered >= next {
		return nil
	}
	if err := w.discoverBelow(next); err != nil {
		return err
	}
	return w.store(func() error { return w.tail.commitChildren(w.tail.journal, w.unfinal, next) })
}

func (w *follower) forgetChildren(from uint64) {
	for _, children := range w.family {
		children.Forget(from)
	}
	w.discovered = min(w.discovered, from)
}

// saveChildren stores the final children, if they reach some blocks further than those that are stored.
func (w *follower) saveChildren(further uint64) error {
	if next := min(w.discovered, w.tail.hot.Unfinal); len(w.tail.family) > 0 && next >= w.tail.discovered+further {
		return w.tail.saveChildren(next)
	}
	return nil
}

// catchUp fetches final blocks as a backfill does.
func (w *follower) catchUp(to uint64) error {
	if len(w.links) > 0 {
		w.links = nil
		w.forgetChildren(w.unfinal)
	}
	if err := w.checkAnchor(); err != nil {
		return err
	}
	if err := w.discoverFinal(to + 1); err != nil {
		return err
	}
	from, count := w.unfinal, uint64(0)
	return w.fetchRange(from, to, nil, func(through, rows uint64) {
		w.unfinal, w.grounded, count = through+1, false, count+rows
		w.progress(Progress{From: from, To: to, Next: through + 1, Rows: count})
		w.pause()
	})
}

// fetchRange fetches and stores blocks. If they can still change, links places each of them.
func (w *follower) fetchRange(from, to uint64, links []evm.Link, stored func(through, rows uint64)) error {
	s := newScan[decoded](w.fetcher)
	s.fetch, s.ends = w.window, func(window decoded) *evidence { return window.evidence }
	s.deliver = func(through uint64, window decoded) error {
		batch, own, status := window.batch, links, Status{Rows: uint64(window.batch.Len())}
		if links != nil {
			own = links[batch.From-from : through+1-from]
		}
		if err := w.store(func() (err error) {
			if links == nil && w.watch.Final != nil {
				w.watch.Final(through)
			}
			status.Reorged, err = w.tail.put(batch, own)
			return err
		}); err != nil {
			return err
		}
		if status.Reorged > 0 {
			w.log.Info("reorg", "from_block", batch.From, "blocks_taken_back", status.Reorged)
		}
		w.waiting = slices.DeleteFunc(w.waiting, func(u nest.Unresolved) bool { return u.Block >= batch.From })
		w.waiting = append(w.waiting, w.nest.Unresolved(batch, batch.From, batch.To)...)
		w.recycle(batch)
		stored(through, status.Rows)
		w.tell(status)
		return nil
	}
	return s.run(from, to)
}
