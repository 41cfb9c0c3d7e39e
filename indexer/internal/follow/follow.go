// Package follow keeps a dataset at the head of the chain, through reorgs.
//
// A follower polls for the head. It stores the blocks up to there as unfinal, and remembers a
// mark for each block whose hash it has seen. Each poll does up to four things:
//
//  1. It looks for a reorg (fork.go). If the last mark is no longer on the chain, the follower
//     searches down its marks for the last one that is, and forgets all that is above it.
//  2. It fetches the blocks up to the head (advance.go). One or two new blocks are fetched by
//     their hashes, and so are all blocks if each must be read anyway. More are fetched as a range,
//     which takes a fixed number of calls. The new fork's first rows and the taking back of the
//     old fork's are one commit, so a reader sees one fork or the other.
//  3. Now and then it asks again for the logs that it has stored (verify.go). A range is not tied
//     to a fork, and any answer may be short, so what differs is fetched anew.
//  4. It lets the blocks that have become final be sealed, but only once a last look at their
//     logs, with all the checks of a backfill, agrees with the marks (final.go).
//
// If it is far behind, it first catches up over final blocks as a backfill does.
//
// A session is one call of Run. It decides what to fetch from its settings and its answers alone,
// never from what is stored. So one tape of a long recording can be repeated without the tapes before it.
package follow

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/internal/dataset"
	"github.com/mynah-indexer/mynah/indexer/internal/fetch"
	"github.com/mynah-indexer/mynah/indexer/loop"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rpc"
)

const (
	// farBehind is how many final blocks must be lacking for them to be fetched as a backfill would.
	farBehind = 100
	// maxRetryWait bounds the wait after repeated failures.
	maxRetryWait = 30 * time.Second
	// hintShare is the part of a poll's interval that must pass before a hint brings the next poll forward.
	hintShare = 10
	// longestHintPause bounds that part, so that a long interval leaves hints their use.
	longestHintPause = time.Second
)

// Watch is one session of following the head. Its functions are optional, and none may block.
type Watch struct {
	fetch.Settings
	// Final is told the first block after the final ones, before each change to that is committed.
	Final func(unfinal uint64)
	// Status is told of each poll and each commit.
	Status func(Status)
	// Pause is called where the session could end at little cost.
	Pause func()
	// Progress is told how catching up is going.
	Progress func(fetch.Progress)
	// Done is told the session's traffic and checks when it ends.
	Done func(rpc.Stats, *rpc.Checks)
}

// Status is how a follower is doing.
type Status struct {
	// Head is the endpoint's. Next is the first block that is not stored, and Unfinal the first that can change.
	Head, Next, Unfinal uint64
	// Rows were just stored, and Reorged blocks were just taken back.
	Rows, Reorged uint64
	// Err is why the last try failed.
	Err error
}

type follower struct {
	ctx     context.Context
	world   env.World
	watch   Watch
	dataset *dataset.Dataset
	writer  *dataset.Writer
	loop    *loop.Loop
	fetcher *fetch.Fetcher

	head uint64
	// The session has stored the blocks below next. Those from unfinal on can still change.
	unfinal, next uint64
	// marks has the marks of those unfinal blocks, in order. A block that has no rows may have no mark.
	marks []fetch.Mark
	// anchor is the latest final block whose hash is known. Once anchored is set, it is the last final block.
	anchor   *evm.Link
	anchored bool
	// orphaned counts the stored blocks that are of a lost fork, and have yet to be taken back.
	orphaned uint64
	// lowHeads counts the polls in a row whose head was below next, at a height that has no mark.
	lowHeads int

	// discovered is the first block that has not been searched for children.
	discovered uint64
	// verified is the first unfinal block whose logs have not been asked for again.
	verified               uint64
	verifyDue, finalityDue time.Duration

	// waiting is the documents that rows lack, and arrived the blocks for which one has been found.
	waiting []nest.Unresolved
	arrived []uint64
	// hinted says that the world has hinted at a new head since the last poll.
	hinted bool
}

// Run indexes up to the head and stays there, until ctx ends or it cannot go on.
func Run(ctx context.Context, world env.World, d *dataset.Dataset, watch Watch) error {
	writer, err := d.NewWriter(ctx, dataset.WriterOptions{Journal: world.Journal, Parallel: watch.Path == fetch.Pipelined, Following: true})
	if err != nil {
		return err
	}

	resume := watch.Resume
	f := &follower{
		ctx:        ctx,
		world:      world,
		watch:      watch,
		dataset:    d,
		writer:     writer,
		unfinal:    resume.Next,
		next:       resume.Next,
		anchor:     resume.Anchor,
		discovered: max(resume.Discovered, d.Nest.FirstBlock()),
		waiting:    slices.Clone(resume.Waiting),
	}
	err = writer.SealFinal()
	if err == nil {
		err = loop.Run(ctx, world, f.run)
	}
	if f.fetcher != nil && watch.Done != nil {
		watch.Done(f.fetcher.Clients.Stats(), f.fetcher.Clients.Chain.Checks())
	}

	// After a failure to write, what is in memory may be ahead of the dataset, so no more is stored.
	storeErr := writer.Abandon()
	if _, failedToWrite := errors.AsType[writeError](err); !failedToWrite && storeErr == nil {
		storeErr = f.leave()
	}
	return cmp.Or(storeErr, err)
}

// leave stores the entities and the children, so that the next start need not work them out again.
// If a retraction is pending, it takes back the retracted blocks instead.
func (f *follower) leave() error {
	if f.fetcher != nil {
		if retraction := f.fetcher.Clients.Chain.TakeRetraction(); retraction != nil {
			f.discovered = min(f.discovered, retraction.From)
			return f.dataset.Retract(context.WithoutCancel(f.ctx), retraction.From, f.watch.Resume.Next)
		}
	}

	if err := f.writer.Leave(); err != nil {
		return err
	}
	return f.saveChildren(1)
}

// writeError is a failure to write, after which the dataset must be opened anew.
type writeError struct{ error }

func (e writeError) Unwrap() error { return e.error }

// write changes the dataset, off the loop.
func (f *follower) write(change func() error) error {
	if err := f.loop.Do(change); err != nil {
		return writeError{err}
	}
	return nil
}

func (f *follower) run(l *loop.Loop) (err error) {
	f.loop = l
	f.fetcher, err = fetch.New(l, f.world, fetch.Options{
		Nest:             f.dataset.Nest,
		Settings:         f.watch.Settings,
		Family:           f.dataset.Children.Family,
		OutlivesFailures: true,
		Discovering:      f.reportProgress,
	})
	if err != nil {
		return err
	}

	if f.dataset.Nest.HasDocuments() {
		l.Go(f.seekDocuments)
	}
	if f.watch.HeadHints {
		l.Go(f.listenForHints)
	}

	for failures := 0; ; {
		atHead, err := f.poll()
		if retraction, ok := errors.AsType[*rpc.Retraction](err); ok {
			atHead, err = false, f.retract(retraction)
		}
		f.report(Status{Err: err})

		if err == nil {
			failures = 0
		} else {
			if !fetch.MayPass(err) {
				return err
			}
			// A single failure is how a reorg looks.
			failures++
			if failures > 1 {
				f.world.Log.Warn("indexing waits", "next_block", f.next, "because", err)
			}
		}

		if atHead || err != nil {
			f.pause()
			f.wait(failures)
		}
	}
}

// wait sleeps until the next poll. That is later after each of a run of failures, and sooner after a hint.
func (f *follower) wait(failures int) {
	interval := f.watch.Poll
	if failures > 0 {
		backoff := interval << min(failures-1, 10)
		f.loop.Sleep(max(interval, min(backoff, maxRetryWait)))
		return
	}

	due := f.loop.Now() + interval
	if f.watch.HeadHints {
		f.loop.Sleep(min(interval/hintShare, longestHintPause))
	}
	f.loop.Alarm(due)
	f.loop.Until(func() bool { return f.hinted || f.loop.Now() >= due })
}

// listenForHints is the task that notes each hint at a new head.
func (f *follower) listenForHints() {
	for {
		f.loop.Offload(func(ctx context.Context) {
			// In an exact replay there are no hints, and the script says when one came.
			if f.world.Heads != nil {
				select {
				case <-f.world.Heads:
				case <-ctx.Done():
				}
			}
		})
		f.hinted = true
		f.loop.Until(func() bool { return !f.hinted })
	}
}

// poll looks at the head and moves towards it. It reports whether it has got there.
func (f *follower) poll() (atHead bool, err error) {
	f.hinted = false
	for _, client := range f.fetcher.Clients.Pools() {
		client.Readmit()
	}
	head, err := f.fetcher.Clients.Chain.Latest()
	if err != nil {
		return false, err
	}
	f.head = head.Number

	// Children that are announced below the first block are searched for by range, so those blocks must be final.
	awaitsSearch := f.dataset.Children.Any() && f.discovered < f.unfinal
	if awaitsSearch || head.Number >= f.next+farBehind {
		unfinal, _, err := f.fetcher.Unfinal(head.Number)
		switch {
		case err != nil:
			return false, err
		case unfinal >= f.next+farBehind:
			return false, f.catchUp(unfinal - 1)
		case awaitsSearch && unfinal < f.unfinal:
			return true, nil
		}
		if err := f.discoverFinal(f.unfinal); err != nil {
			return false, err
		}
	}

	// The node may lag, or the first block may be still to come.
	if head.Number+1 < f.unfinal || head.Number < f.unfinal && f.anchor == nil {
		return true, nil
	}
	if err := f.setAnchor(); err != nil {
		return false, err
	}

	movedByHash, err := f.advance(head)
	if err != nil {
		return false, err
	}
	if err := f.lookBack(head, movedByHash); err != nil {
		return false, err
	}
	if err := f.completeBlocks(); err != nil {
		return false, err
	}
	return f.next > head.Number, nil
}

// retract takes back all that the session has stored from a block on, final or not.
func (f *follower) retract(r *rpc.Retraction) error {
	from := max(r.From, f.watch.Resume.Next)
	f.forget(max(from, f.unfinal))
	f.dataset.Children.Forget(r.From)
	f.discovered = min(f.discovered, r.From)
	if from >= f.unfinal && r.From >= f.dataset.Children.Searched {
		return nil
	}

	f.world.Log.Warn("taking back blocks", "from_block", from, "because", r.Reason)
	err := f.write(func() error {
		if from < f.unfinal {
			f.reportFinal(from)
		}
		return f.writer.Retract(f.ctx, r.From, f.watch.Resume.Next)
	})

	if from < f.unfinal {
		f.unfinal = from
		f.next = from
		f.anchor = f.watch.Resume.Anchor
		f.anchored = false
		f.waiting = slices.DeleteFunc(f.waiting, func(u nest.Unresolved) bool { return u.Block >= from })
		f.arrived = nil
	}
	return err
}

func (f *follower) report(s Status) {
	if f.watch.Status == nil {
		return
	}

	s.Head = f.head
	s.Next = f.next
	s.Unfinal = f.unfinal
	f.watch.Status(s)
}

func (f *follower) reportProgress(p fetch.Progress) {
	f.report(Status{})
	if f.watch.Progress != nil {
		f.watch.Progress(p)
	}
}

func (f *follower) reportFinal(unfinal uint64) {
	if f.watch.Final != nil {
		f.watch.Final(unfinal)
	}
}

func (f *follower) pause() {
	if f.watch.Pause != nil {
		f.watch.Pause()
	}
}
