package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/mynah-indexer/mynah/harness/internal/store"
	"github.com/mynah-indexer/mynah/indexer/ingest"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/audit"
)

// task is one activity on one worker, with the job's inputs.
type task struct {
	*Worker
	plan
	log *slog.Logger
	// home has the job's inputs, and area takes its results.
	home, area *store.Store
	nest       *nest.Nest
	dir        string
	releases   []func()
}

// fitted returns a nest as a job's spans are built with it.
func fitted(n *nest.Nest, kind Kind) *nest.Nest {
	if kind == Audit {
		n = audit.Tamed(n)
	}
	return n.WithoutEntities()
}

func (t *task) open(ctx context.Context) (err error) {
	t.home, t.area = t.Server.At(t.Store), t.Server.At(cmp.Or(t.Area, t.Store))
	within := t.Server.Holds(t.home) && t.Server.Holds(t.area) && t.Server.Holds(t.Server.At(cmp.Or(t.TapeStore, t.Store)))
	if t.Confined && !within {
		return fmt.Errorf("%w: it works only within %s", errUnfit, t.Server)
	}
	if err := t.keepLease(ctx); err != nil {
		return err
	}
	if t.nest, err = use(t, &t.nests, string(t.Kind)+t.Nest.Hash, func() (*nest.Nest, func(), error) {
		n, err := t.home.Nest(ctx, t.Nest)
		if err != nil {
			return nil, nil, err
		}
		return fitted(n, t.Kind), nil, nil
	}); err != nil {
		return err
	} else if store.Key(t.nest, string(t.Kind)) != t.Key {
		return fmt.Errorf("%w: it is a mynah that decodes or stores differently", errUnfit)
	}
	t.dir, err = os.MkdirTemp(t.Scratch, "span-")
	t.releases = append(t.releases, func() { _ = os.RemoveAll(t.dir) }) // the worker's end removes what is left
	return err
}

func (t *task) close() {
	for _, release := range slices.Backward(t.releases) {
		release()
	}
	t.releases = nil
}

// leases remembers which runs' leases this worker has renewed lately.
type leases struct{ renewed sync.Map }

// keepLease renews the job's lease now if that is due, and then for as long as the task lasts.
func (t *task) keepLease(ctx context.Context) error {
	renew := func(ctx context.Context) error {
		if _, fresh := t.leases.renewed.Load(t.Run); fresh {
			return nil
		} else if err := t.home.Lease(ctx, t.Run); err != nil {
			return err
		}
		renewed, run := &t.leases.renewed, t.Run
		renewed.Store(run, true)
		time.AfterFunc(store.LeaseEvery, func() { renewed.Delete(run) })
		return nil
	}
	t.releases = append(t.releases, every(ctx, store.LeaseEvery, func(ctx context.Context) { _ = renew(ctx) })) // it outlasts several failures
	return renew(ctx)
}

// every does some work again and again. stop returns after the last time has ended.
func every(ctx context.Context, interval time.Duration, work func(context.Context)) (stop func()) {
	stopped, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for ticks := time.Tick(interval); ; work(ctx) {
			select {
			case <-ticks:
			case <-stopped:
				return
			}
		}
	}()
	return sync.OnceFunc(func() { close(stopped); <-done })
}

func input[T any](ctx context.Context, t *task, cache *shared[T], from *store.Store, o store.Object) (T, error) {
	return use(t, cache, o.Hash, func() (value T, _ func(), err error) {
		err = from.Input(ctx, o, &value)
		return value, nil, err
	})
}

// lineage returns the children that the rounds so far have found.
func (t *task) lineage(ctx context.Context) (ingest.Lineage, error) {
	if t.Children == nil {
		return nil, nil
	}
	return input(ctx, t, &t.lineages, t.area, *t.Children)
}

// tape opens those of the job's tapes that have some blocks. Spans that need the same ones share them.
func (t *task) tape(ctx context.Context, from, to uint64) (*tapes.Tape, error) {
	all, err := input(ctx, t, &t.lists, t.home, *t.Tapes)
	if err != nil {
		return nil, err
	}
	var needed []store.Entry
	key := string(t.Kind)
	for _, e := range all {
		if e.From <= to && from <= e.To {
			needed, key = append(needed, e), key+e.Tape.Hash
		}
	}
	return use(t, &t.tapes, key, func() (tape *tapes.Tape, free func(), err error) {
		dir, err := os.MkdirTemp(t.Scratch, "tapes-")
		if err != nil {
			return nil, nil, err
		}
		if tape, err = t.Server.At(t.TapeStore).OpenTapes(ctx, needed, dir); err != nil {
			return nil, nil, errors.Join(err, os.RemoveAll(dir))
		}
		free = func() { _ = errors.Join(tape.Close(), os.RemoveAll(dir)) } // they were only read
		if t.Kind == Audit {
			if err := tape.Verify(); err != nil {
				free()
				return nil, nil, err
			}
		}
		return tape, free, nil
	})
}

// settings returns the worker's own. Each run leaves out the endpoints of other chains.
func (t *task) settings() (ingest.Settings, error) {
	s := t.Settings
	if s.Prove = t.Prove; len(s.Endpoints) == 0 {
		return s, fmt.Errorf("%w: it has no endpoint; give it one with --rpc", errUnfit)
	} else if t.nest.HasDocuments() && len(s.Gateways) == 0 {
		return s, fmt.Errorf("%w: the nest has [[ipfs]], so give it a gateway with --ipfs", errUnfit)
	}
	return s, nil
}
