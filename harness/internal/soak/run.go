package soak

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/mynah-indexer/mynah/harness/internal/live"
	"github.com/mynah-indexer/mynah/harness/sim"
	"github.com/mynah-indexer/mynah/indexer/ingest"
	"github.com/mynah-indexer/mynah/indexer/loop"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// The virtual time within which a life must end, with trouble and without.
const troubledLimit, calmLimit = 6 * time.Hour, 20 * time.Minute

// virtualClock moves only when it is told to, or is waited on.
type virtualClock struct {
	elapsed atomic.Int64
	limit   time.Duration
	overdue func()
}

func (c *virtualClock) Now() time.Time { return time.Unix(0, c.elapsed.Load()) }

func (c *virtualClock) advance(d time.Duration) {
	if time.Duration(c.elapsed.Add(int64(max(d, 0)))) > c.limit {
		c.overdue()
	}
}

func (c *virtualClock) After(d time.Duration, _ bool) <-chan time.Time {
	c.advance(d)
	fired := make(chan time.Time, 1)
	fired <- c.Now()
	return fired
}

// run is one plan being carried out.
type run struct {
	Options
	plan
	ctx    context.Context
	dice   dice
	nest   *nest.Nest
	memory *vfs.MemFS
	clock  *virtualClock
	// live is nil on a user's tape. past is the node as it was before each reorg.
	live *sim.Live
	past []sim.Node

	mu        sync.Mutex
	fired     map[string]int
	sightings []sighting
	broken    error
}

func (r *run) fire(kind string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.fired[kind]++
}

func (r *run) honest() http.RoundTripper {
	if r.live == nil {
		return r.Tape.Replayer()
	}
	return r.live.Node()
}

// carryOut runs a plan and checks the promises. It returns how often each kind of trouble really happened.
func carryOut(ctx context.Context, o Options, p plan) (fired map[string]int, err error) {
	r := &run{Options: o, plan: p, ctx: ctx, dice: dice{rand.New(rand.NewPCG(p.seed, 1))}, memory: vfs.NewCrashableMem(), fired: map[string]int{}}
	if err := r.prepare(); err != nil {
		return nil, err
	}
	// A hot store whose disk failed is never closed, and its goroutines would keep all this.
	defer func() { r.nest, r.memory, r.live, r.past, r.sightings = nil, nil, nil, nil, nil }()
	for i := range r.lives {
		if err := r.runLife(i); err != nil {
			return r.fired, fmt.Errorf("life %d: %w", i+1, err)
		}
		r.read()
		for _, t := range r.troubles {
			if t.life == i && t.kind == "reorg-while-down" {
				r.reorganize(t, -1)
			} else if t.life == i && strings.HasPrefix(t.kind, "damaged") {
				err = errors.Join(err, r.damage(t))
			}
		}
	}
	return r.fired, errors.Join(err, r.broken, r.checkPromises())
}

func (r *run) prepare() (err error) {
	if r.Tape != nil {
		r.nest = r.Tape.Nest
		return nil
	}
	chain := sim.New(r.chain)
	if chain.Remember = true; !r.follow {
		r.head = chain.Blocks + r.depth
	}
	r.live = sim.NewLive(chain, r.head, r.depth)
	r.live.Forgetful = r.seed%2 == 0
	files := chain.Nest(r.nestSettings)
	if r.entities {
		addEntities(files)
	}
	for kind, present := range map[string]bool{
		"odd-indexes-and-blooms": chain.Quirks, "odd-strings": chain.Strings, "state-sync-logs": chain.Polygon, "odd-logs-and-early-children": chain.Workload != sim.ERC20,
	} {
		if present {
			r.fire(kind)
		}
	}
	r.nest, err = nest.Load(files)
	return err
}

var errStopped, errOverdue = errors.New("stopped"), errors.New("it did not end in bounded virtual time")

func (r *run) runLife(i int) error {
	ctx, cancel := context.WithCancelCause(r.ctx)
	defer cancel(nil)
	if i+1 == len(r.lives) && r.follow { // past any shorter fork, so that a depth and the tag agree
		r.live.Grow(r.depth)
	}
	calm, stop := i+1 == len(r.lives), func() { cancel(errStopped) }
	limit := troubledLimit
	if calm {
		limit = calmLimit
	}
	r.clock = &virtualClock{limit: limit, overdue: func() { cancel(errOverdue) }}
	if r.Tape != nil { // its size is not known
		r.clock.limit = 1000 * troubledLimit
	}
	files, net := &faultyDisk{run: r, life: i, stop: stop, counts: map[string]int{}}, r.newNetwork(i, stop)
	o := r.options(errorfs.Wrap(r.memory, errorfs.InjectorFunc(files.inject)), net)
	to := o.Settings.To
	o.Settings, o.Clock, o.Order, o.Log = r.lives[i].settings, r.clock, r.dice.IntN, r.Log
	if o.Settings.To = to; r.stepwise {
		o.Settings.To = new(r.chain.Blocks * uint64(i+1) / uint64(len(r.lives)))
	}
	var err error
	if r.follow {
		err = r.followUntilCalm(ctx, o, calm, stop)
	} else if o.Recorder, err = appendTape(o.FS); err == nil {
		_, err = live.Backfill(ctx, o)
		_ = o.Recorder.Close() // it has been synced, or the life has failed
	}
	if !calm {
		dead := r.memory
		r.memory = files.remains()
		_ = errors.Join(dead.RemoveAll(tapeDir), dead.RemoveAll(dataDir+"/"+segment.Folder)) // only to free them
	}
	for _, p := range net.providers {
		for fault, count := range p.Fired() {
			r.fired[string(fault)] += count
		}
	}
	// Trouble may end a life, but never with a claim that what is stored is wrong.
	switch {
	case errors.Is(context.Cause(ctx), errOverdue):
		return errOverdue
	case err == nil || r.ctx.Err() != nil:
		return r.ctx.Err()
	case errors.Is(err, ingest.ErrFinalChanged) && slices.ContainsFunc(r.troubles, func(t trouble) bool { return t.life == i && t.kind == "endpoint-disagrees" }):
		// If every endpoint is on a fork that lost, a final block does seem to have changed.
	case calm || strings.Contains(err.Error(), "internal error:") || slices.ContainsFunc(neverExcused, func(target error) bool { return errors.Is(err, target) }):
		return err
	}
	return nil
}

var neverExcused = []error{ingest.ErrFinalChanged, segment.ErrDamaged, segment.ErrMismatch, tapes.ErrDamaged, tapes.ErrForeign, loop.ErrDiverged}

// options is those of a run with no settings of the plan's.
func (r *run) options(files vfs.FS, transport http.RoundTripper) live.Options {
	o := live.Options{Nest: r.nest, Data: dataDir, FS: files, Transport: transport, Settings: ingest.DefaultSettings(), Clock: &replay.SkippingClock{}}
	o.Settings.Endpoints, o.Settings.Gateways = replay.Endpoints, replay.Endpoints
	if r.Tape != nil {
		o.From, o.Settings.To = &r.Tape.From, &r.Tape.To
	} else if !r.follow {
		o.Settings.To = &r.chain.Blocks
	}
	return o
}

// followUntilCalm stops the last life once it holds the whole chain, documents and finality included.
func (r *run) followUntilCalm(ctx context.Context, o live.Options, calm bool, stop func()) error {
	f := live.Follower{Options: o, Tapes: &live.Folder{Dir: tapeDir, MaxBytes: 15_000 << (r.seed % 3 * 2), MaxAge: 1000 * time.Hour}}
	if r.expire {
		f.Tapes.Keep = time.Nanosecond
	}
	idle := 0
	f.Status = func(s ingest.Status) {
		tip := r.live.Node().Tip
		if idle++; !calm || s.Err != nil || tip.Head < r.chain.Blocks || s.Next != tip.Head+1 || s.Unfinal != tip.Final+1 {
			idle = 0
		}
		if idle%10 == 2 && r.complete() {
			stop()
		}
	}
	return live.Follow(ctx, f)
}
