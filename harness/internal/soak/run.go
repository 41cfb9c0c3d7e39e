package soak

import (
	"context"
	"errors"
	"fmt"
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
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/loop"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/tapes"
)

// A life must end within these virtual times.
const (
	troubledLimit = 6 * time.Hour
	calmLimit     = 20 * time.Minute
	// tapeLimit is for a user's tape, whose size is not known.
	tapeLimit = 1000 * troubledLimit
)

var (
	errStopped = errors.New("stopped")
	errOverdue = errors.New("it did not end in bounded virtual time")
)

// virtualClock moves only when it is told to, or is waited on.
type virtualClock struct {
	elapsed atomic.Int64
	// overdue is called whenever the clock is past limit.
	limit   time.Duration
	overdue func()
}

func (c *virtualClock) Now() time.Time { return time.Unix(0, c.elapsed.Load()) }

func (c *virtualClock) advance(d time.Duration) {
	elapsed := c.elapsed.Add(int64(max(d, 0)))
	if time.Duration(elapsed) > c.limit {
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
	ctx     context.Context
	options Options
	plan    *plan
	dice    dice
	nest    *nest.Nest
	files   *vfs.MemFS

	// node is nil on a user's tape. pastNodes has the node as it was before each reorg.
	node      *sim.Live
	pastNodes []sim.Node

	mu        sync.Mutex
	fired     map[string]int
	sightings []sighting
	// readerErr is the first error that a reader met.
	readerErr error
}

// fire notes that a trouble has really happened.
func (r *run) fire(kind string, times int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if times > 0 {
		r.fired[kind] += times
	}
}

// honest returns a transport that has no trouble.
func (r *run) honest() http.RoundTripper {
	if r.node == nil {
		return r.options.Tape.Tape.Replayer()
	}
	return r.node.Node()
}

// carryOut runs a plan and checks the promises. It returns how often each kind of trouble really happened.
func carryOut(ctx context.Context, o Options, p *plan) (map[string]int, error) {
	r := &run{
		ctx:     ctx,
		options: o,
		plan:    p,
		dice:    newDice(p.seed, runStream),
		files:   vfs.NewCrashableMem(),
		fired:   map[string]int{},
	}
	if err := r.prepare(); err != nil {
		return nil, err
	}
	defer r.release()

	var failures []error
	for life := range p.lives {
		if err := r.runLife(life); err != nil {
			return r.fired, fmt.Errorf("life %d: %w", life+1, err)
		}
		r.read()
		failures = append(failures, r.troubleAfter(life))
	}

	failures = append(failures, r.readerErr, r.checkPromises())
	return r.fired, errors.Join(failures...)
}

// prepare makes the chain and the nest.
func (r *run) prepare() (err error) {
	p := r.plan
	if !p.generated() {
		r.nest = r.options.Tape.Nest
		return nil
	}

	chain := sim.New(p.chain)
	chain.Remember = true
	head := p.head
	if !p.follow {
		head = chain.Blocks + p.depth
	}
	r.node = sim.NewLive(chain, head, p.depth)
	r.node.Forgetful = p.seed%2 == 0

	for kind, present := range chainKinds(p.chain) {
		if present {
			r.fire(kind, 1)
		}
	}

	files := chain.Nest(p.nestSettings)
	if p.entities {
		addEntities(files)
	}
	r.nest, err = nest.Load(files)
	return err
}

// release drops what is large. A hot store whose disk failed is never closed,
// and its goroutines would keep the whole run in memory.
func (r *run) release() {
	r.nest = nil
	r.files = nil
	r.node = nil
	r.pastNodes = nil
	r.sightings = nil
}

// troubleAfter does what happens between a life and the next.
func (r *run) troubleAfter(life int) (err error) {
	for _, t := range r.plan.troublesIn(life) {
		if t.kind == "reorg-while-down" {
			r.reorganize(t, 0)
		}
		if slices.Contains(damageKinds, t.kind) {
			err = errors.Join(err, r.damage(t))
		}
	}
	return err
}

// runLife runs the indexer once. It returns an error if the way in which that ended breaks a promise.
func (r *run) runLife(life int) error {
	p := r.plan
	ctx, cancel := context.WithCancelCause(r.ctx)
	defer cancel(nil)
	stop := func() { cancel(errStopped) }

	// The chain outgrows any shorter fork, so that a depth and the tag agree on what is final.
	if p.isLast(life) && p.follow {
		r.node.Grow(p.depth)
	}

	clock := &virtualClock{limit: p.timeLimit(life), overdue: func() { cancel(errOverdue) }}
	disk := &faultyDisk{run: r, troubles: p.troublesIn(life), stop: stop, counts: map[string]int{}}
	network := r.newNetwork(life, clock, stop)

	o := r.plainOptions(errorfs.Wrap(r.files, errorfs.InjectorFunc(disk.inject)), network)
	to := o.Settings.To
	if p.stepwise {
		to = new(p.chain.Blocks * uint64(life+1) / uint64(len(p.lives)))
	}
	o.Settings = p.lives[life].settings
	o.Settings.To = to
	o.Clock = clock
	o.Order = r.dice.IntN
	o.Log = r.options.Log

	var err error
	if p.follow {
		err = r.follow(ctx, o, p.isLast(life), stop)
	} else {
		err = backfill(ctx, o)
	}

	network.countFaults()
	if !p.isLast(life) {
		r.replaceFiles(disk.remains())
	}
	return r.judgeEnding(life, err, context.Cause(ctx))
}

func (p *plan) timeLimit(life int) time.Duration {
	switch {
	case !p.generated():
		return tapeLimit
	case p.isLast(life):
		return calmLimit
	}
	return troubledLimit
}

// replaceFiles moves on to the next life's files, and frees most of the old ones.
func (r *run) replaceFiles(next *vfs.MemFS) {
	old := r.files
	r.files = next
	_ = old.RemoveAll(tapeDir)
	_ = old.RemoveAll(segmentsDir)
}

// neverExcused are the errors that claim that what is stored is wrong.
var neverExcused = []error{
	indexer.ErrFinalChanged, segment.ErrDamaged, segment.ErrMismatch, tapes.ErrDamaged, tapes.ErrForeign, loop.ErrDiverged,
}

// judgeEnding returns a life's error unless its trouble excuses it. cause is why the life was cancelled, if it was.
func (r *run) judgeEnding(life int, err, cause error) error {
	if errors.Is(cause, errOverdue) {
		return errOverdue
	}
	if err == nil || r.ctx.Err() != nil {
		return r.ctx.Err()
	}

	// If every endpoint is on a fork that lost, a final block does seem to have changed.
	troubles := r.plan.troublesIn(life)
	disagrees := slices.ContainsFunc(troubles, func(t trouble) bool { return t.kind == "endpoint-disagrees" })
	if disagrees && errors.Is(err, indexer.ErrFinalChanged) {
		return nil
	}

	claimsDamage := slices.ContainsFunc(neverExcused, func(target error) bool { return errors.Is(err, target) })
	if r.plan.isLast(life) || claimsDamage || strings.Contains(err.Error(), "internal error:") {
		return err
	}

	mayFail := slices.ContainsFunc(troubles, func(t trouble) bool { return !r.plan.survivable(t) })
	if mayFail || cause != nil {
		return nil
	}
	return err
}

// plainOptions describes a run over the plan's range, with the default settings.
func (r *run) plainOptions(files vfs.FS, transport http.RoundTripper) live.Options {
	o := live.Options{
		Nest:      r.nest,
		Data:      dataDir,
		FS:        files,
		Transport: transport,
		Settings:  indexer.DefaultSettings(),
		Clock:     &env.SkippingClock{},
	}
	o.Settings.Endpoints = []string{"http://node"}
	o.Settings.Gateways = []string{"http://node"}

	if tape := r.options.Tape; tape != nil {
		o.From = &tape.From
		o.Settings.To = &tape.To
	} else if !r.plan.follow {
		o.Settings.To = &r.plan.chain.Blocks
	}
	return o
}

// backfill runs a backfill that adds to the plan's one tape.
func backfill(ctx context.Context, o live.Options) (err error) {
	o.Recorder, err = appendTape(o.FS)
	if err != nil {
		return err
	}
	// By then the tape has been synced, or the life has failed.
	defer o.Recorder.Close()

	_, err = live.Backfill(ctx, o)
	return err
}

// follow runs a follower. It stops the last life once that holds the whole chain, documents and finality included.
func (r *run) follow(ctx context.Context, o live.Options, last bool, stop func()) error {
	folder := &live.Folder{Dir: tapeDir, MaxBytes: 15_000 << (r.plan.seed % 3 * 2), MaxAge: 1000 * time.Hour}
	if r.plan.expire {
		folder.Keep = time.Nanosecond
	}

	idlePolls := 0
	watch := func(status indexer.Status) {
		idlePolls++
		if !last || !r.caughtUp(status) {
			idlePolls = 0
		}
		// Reading the dataset is slow, so it is not done at every poll.
		if idlePolls%10 == 2 && r.complete() {
			stop()
		}
	}
	return live.Follow(ctx, live.Follower{Options: o, Tapes: folder, Status: watch})
}

// caughtUp reports whether the chain has stopped growing, and the follower knows its head and its final block.
func (r *run) caughtUp(status indexer.Status) bool {
	node := r.node.Node()
	if status.Err != nil || node.Tip.Head < node.Blocks || status.Next != node.Tip.Head+1 {
		return false
	}
	return status.Unfinal > 0 && node.AtOrBelow(status.Unfinal-1) == node.Tip.Final
}
