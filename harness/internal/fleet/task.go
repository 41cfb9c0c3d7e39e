package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/mynah-indexer/mynah/harness/internal/store"
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/audit"
)

// task is one activity on one worker, with the job's inputs.
type task struct {
	worker *Worker
	plan   plan
	log    *slog.Logger

	// home has the job's inputs, and area takes its results. They differ only for an audit.
	home, area *store.Store
	nest       *nest.Nest
	// dir is an empty folder that lasts as long as the task.
	dir string
	// releases are called when the task ends, the last first.
	releases []func()
}

// nestForSpans returns a nest as a job's spans are built with it. Entities need all blocks, so no span has them.
func nestForSpans(n *nest.Nest, kind Kind) *nest.Nest {
	if kind == Audit {
		n = audit.WithDefaultCuts(n)
	}
	return n.WithoutEntities()
}

// open makes sure that this worker can do the job, and prepares what all activities need.
func (t *task) open(ctx context.Context) error {
	server := t.worker.Server
	t.home = server.At(t.plan.Store)
	t.area = server.At(cmp.Or(t.plan.Area, t.plan.Store))
	tapeStore := server.At(cmp.Or(t.plan.TapeStore, t.plan.Store))

	within := server.Holds(t.home) && server.Holds(t.area) && server.Holds(tapeStore)
	if t.worker.Confined && !within {
		return fmt.Errorf("%w: it works only within %s", errUnfit, server)
	}

	if err := t.keepLease(ctx); err != nil {
		return err
	}
	if err := t.loadNest(ctx); err != nil {
		return err
	}

	dir, err := os.MkdirTemp(t.worker.Scratch, "span-")
	if err != nil {
		return err
	}
	t.dir = dir
	t.onClose(func() { _ = os.RemoveAll(dir) }) // The worker's end removes what is left.
	return nil
}

func (t *task) onClose(release func()) { t.releases = append(t.releases, release) }

func (t *task) close() {
	for _, release := range slices.Backward(t.releases) {
		release()
	}
	t.releases = nil
}

// keepLease renews the job's lease now if that is due, and then for as long as the task lasts.
func (t *task) keepLease(ctx context.Context) error {
	t.onClose(every(ctx, store.LeaseEvery, func(ctx context.Context) {
		_ = t.renewLease(ctx) // A lease outlasts several failures.
	}))
	return t.renewLease(ctx)
}

// renewLease does nothing if any task of this worker has renewed the lease lately.
func (t *task) renewLease(ctx context.Context) error {
	renewed := &t.worker.renewedLeases
	run := t.plan.Run
	if _, isFresh := renewed.Load(run); isFresh {
		return nil
	}
	if err := t.home.Lease(ctx, run); err != nil {
		return err
	}

	renewed.Store(run, true)
	time.AfterFunc(store.LeaseEvery, func() { renewed.Delete(run) })
	return nil
}

// borrow returns a value of one of the worker's caches, which stays valid until the task ends.
func borrow[T any](t *task, from *cache[T], key string, load loader[T]) (T, error) {
	value, release, err := from.get(key, load)
	t.onClose(release)
	return value, err
}

// borrowInput is borrow for an input in a store.
func borrowInput[T any](ctx context.Context, t *task, from *cache[T], holder *store.Store, input store.Object) (T, error) {
	return borrow(t, from, input.Hash, func() (T, func(), error) {
		var value T
		err := holder.Input(ctx, input, &value)
		return value, nil, err
	})
}

func (t *task) loadNest(ctx context.Context) error {
	kind := t.plan.Kind
	n, err := borrow(t, &t.worker.nests, string(kind)+t.plan.Nest.Hash, func() (*nest.Nest, func(), error) {
		n, err := t.home.Nest(ctx, t.plan.Nest)
		if err != nil {
			return nil, nil, err
		}
		return nestForSpans(n, kind), nil, nil
	})
	if err != nil {
		return err
	}

	if store.Key(n, string(kind)) != t.plan.Key {
		return fmt.Errorf("%w: it is a mynah that decodes or stores differently", errUnfit)
	}
	t.nest = n
	return nil
}

// knownChildren returns the children that the rounds so far have found.
func (t *task) knownChildren(ctx context.Context) (indexer.Lineage, error) {
	if t.plan.Children == nil {
		return nil, nil
	}
	return borrowInput(ctx, t, &t.worker.children, t.area, *t.plan.Children)
}

// tape opens those of the job's tapes that have some blocks. Spans that need the same ones share them.
func (t *task) tape(ctx context.Context, from, to uint64) (*tapes.Tape, error) {
	all, err := borrowInput(ctx, t, &t.worker.tapeLists, t.home, *t.plan.Tapes)
	if err != nil {
		return nil, err
	}

	var needed []store.Entry
	key := string(t.plan.Kind)
	for _, entry := range all {
		if entry.From <= to && from <= entry.To {
			needed = append(needed, entry)
			key += entry.Tape.Hash
		}
	}
	return borrow(t, &t.worker.tapes, key, func() (*tapes.Tape, func(), error) { return t.downloadTapes(ctx, needed) })
}

func (t *task) downloadTapes(ctx context.Context, entries []store.Entry) (tape *tapes.Tape, free func(), err error) {
	dir, err := os.MkdirTemp(t.worker.Scratch, "tapes-")
	if err != nil {
		return nil, nil, err
	}
	tape, err = t.worker.Server.At(t.plan.TapeStore).OpenTapes(ctx, entries, dir)
	if err != nil {
		return nil, nil, errors.Join(err, os.RemoveAll(dir))
	}

	// The tapes were only read, so nothing is lost if these fail.
	free = func() {
		_ = tape.Close()
		_ = os.RemoveAll(dir)
	}

	if t.plan.Kind == Audit {
		if err := tape.Verify(); err != nil {
			free()
			return nil, nil, err
		}
	}
	return tape, free, nil
}

// liveSettings returns the worker's own settings for fetching, if they have what the job needs.
func (t *task) liveSettings() (indexer.Settings, error) {
	settings := t.worker.Settings
	settings.Prove = t.plan.Prove

	switch {
	case len(settings.Endpoints) == 0:
		return settings, ErrNoEndpoint
	case t.nest.HasDocuments() && len(settings.Gateways) == 0:
		return settings, ErrNoGateway
	default:
		return settings, nil
	}
}
