package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/mynah-indexer/mynah/harness/internal/live"
	"github.com/mynah-indexer/mynah/harness/sim"
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
	"github.com/mynah-indexer/mynah/reports"
)

// Tip is the benchmark of a follower at the head of the synthetic chain.
type Tip struct {
	// Blocks is how many blocks are timed one by one, in each of two phases.
	Blocks uint64
	// History is how many blocks are indexed between the phases.
	History uint64
	// Events is how many transfers a block holds, on average.
	Events uint64
	// MaxWrites, if set, is the most that the median block may take, in units of one synced write.
	MaxWrites float64
	Scratch   string
}

// DefaultTip has blocks about as busy as a large token's.
func DefaultTip() Tip { return Tip{Blocks: 200, History: 5000, Events: 50} }

// tipDepth is how far below the head a block is final.
const tipDepth = 32

// timedNode answers from memory, and keeps its own time off the clock.
type timedNode struct {
	chain *sim.Live

	mu sync.Mutex
	// announced is when the node last gave the head, plus the time that it has spent answering since.
	announced time.Time
}

func (n *timedNode) RoundTrip(request *http.Request) (*http.Response, error) {
	started := time.Now()
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	request.Body = io.NopCloser(bytes.NewReader(body))
	response, err := n.chain.RoundTrip(request)

	n.mu.Lock()
	defer n.mu.Unlock()
	if bytes.Contains(body, []byte(`"latest"`)) {
		n.announced = time.Now()
	} else {
		n.announced = n.announced.Add(time.Since(started))
	}
	return response, err
}

func (n *timedNode) sinceAnnounced() time.Duration {
	n.mu.Lock()
	defer n.mu.Unlock()
	return time.Since(n.announced)
}

// tipRun is the state of a Tip benchmark. The follower's reports of its status drive it.
type tipRun struct {
	tip    Tip
	node   *timedNode
	source *snapshot.Source
	// yardstick takes the synced writes that each block is compared with.
	yardstick *pebble.DB
	report    *reports.Report

	// awaited is the block that is on its way, or zero if there is none.
	awaited    uint64
	phase      tipPhase
	phasesDone int
}

// tipPhase holds a sample for each block that has been timed.
type tipPhase struct {
	latencies []float64
	writes    []float64
	ratios    []float64
}

var errTipDone = errors.New("measured")

// Run adds the measurements and their verdicts to a report.
func (t Tip) Run(ctx context.Context, r *reports.Report) error {
	blocks := tipDepth + 2*t.Blocks + t.History
	config := sim.Config{Seed: 1, Workload: sim.ERC20, Blocks: blocks, Events: blocks * t.Events}
	if err := config.Check(); err != nil {
		return err
	}
	chain := sim.New(config)
	r.Synthetic = true

	n, err := nest.Load(chain.Nest(""))
	if err != nil {
		return err
	}

	dir, err := os.MkdirTemp(t.Scratch, "tip-")
	if err != nil {
		return err
	}
	yardstick, err := pebble.Open(filepath.Join(dir, "yardstick"), &pebble.Options{MemTableSize: 16 << 20, Logger: quietLogger{Logger: pebble.DefaultLogger}})
	if err != nil {
		return err
	}
	defer yardstick.Close()

	run := &tipRun{
		tip:       t,
		node:      &timedNode{chain: sim.NewLive(chain, tipDepth, tipDepth)},
		yardstick: yardstick,
		report:    r,
	}
	return run.follow(ctx, n, filepath.Join(dir, "data"))
}

// quietLogger drops Pebble's notes, and keeps its errors.
type quietLogger struct {
	pebble.Logger
}

func (quietLogger) Infof(string, ...any) {}

// follow runs a follower until both phases are done.
func (t *tipRun) follow(ctx context.Context, n *nest.Nest, data string) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	follower := live.Follower{Options: live.Options{
		Nest:      n,
		Data:      data,
		Settings:  indexer.DefaultSettings(),
		Transport: t.node,
		Clock:     &env.SkippingClock{},
	}}
	follower.Settings.Endpoints = []string{"http://synthetic"}
	follower.Serve = func(source *snapshot.Source) func() {
		t.source = source
		return func() {}
	}
	follower.Status = func(status indexer.Status) {
		if ctx.Err() != nil {
			return
		}
		if err := t.step(ctx, status); err != nil {
			stop(err)
		}
	}

	if err := live.Follow(ctx, follower); err != nil {
		return err
	}
	if cause := context.Cause(ctx); !errors.Is(cause, errTipDone) {
		return cause
	}
	return nil
}

// step times the block that has come in. Once the follower has nothing left to do, it lets the next one arrive.
func (t *tipRun) step(ctx context.Context, status indexer.Status) error {
	if status.Err != nil {
		return status.Err
	}

	if t.awaited > 0 {
		if status.Next > t.awaited {
			return t.measure(ctx)
		}
		return nil
	}

	chain := t.node.chain
	tip := chain.Node().Tip
	caughtUp := status.Next > tip.Head && status.Unfinal > tip.Final
	if !caughtUp {
		return nil
	}

	if uint64(len(t.phase.latencies)) < t.tip.Blocks {
		chain.Grow(1)
		t.awaited = tip.Head + 1
		return nil
	}

	if err := t.endPhase(ctx, tip.Head-t.tip.Blocks); err != nil {
		return err
	}
	if t.phasesDone == 2 {
		return errTipDone
	}
	chain.Grow(t.tip.History)
	return nil
}

// measure takes the awaited block's time, checks its rows, and times one synced write of them.
func (t *tipRun) measure(ctx context.Context) error {
	snap, err := t.source.Take(ctx)
	if err != nil {
		return err
	}
	defer snap.Release()
	latency := t.node.sinceAnnounced().Seconds()

	block := t.awaited
	t.awaited = 0
	if snap.Next <= block {
		return fmt.Errorf("block %d is stored, but cannot be queried", block)
	}

	var encoded []byte
	err = snap.Read(block, block, snapshot.AllTables, func(batch *rows.Batch) error {
		for b := range batch.Blocks() {
			encoded = b.Encode(nil)
		}
		return t.node.chain.Node().CheckBatch(batch)
	})
	if err != nil {
		return err
	}

	started := time.Now()
	if err := t.yardstick.Set(fmt.Appendf(nil, "%020d", block), encoded, pebble.Sync); err != nil {
		return err
	}
	write := time.Since(started).Seconds()

	t.phase.latencies = append(t.phase.latencies, latency)
	t.phase.writes = append(t.phase.writes, write)
	t.phase.ratios = append(t.phase.ratios, latency/write)
	return nil
}

// endPhase reports the blocks that were timed after the given number of blocks of history.
func (t *tipRun) endPhase(ctx context.Context, history uint64) error {
	writes := reports.NewMetric("writes", reports.Count, t.phase.ratios)

	r := reports.New("")
	r.Benchmarks = []reports.Benchmark{{
		Name: "tip",
		Metrics: []reports.Metric{
			reports.NewMetric("arrival to queryable", reports.Seconds, t.phase.latencies),
			reports.NewMetric("synced write", reports.Seconds, t.phase.writes),
			writes,
		},
	}}

	summary := fmt.Sprintf("%d blocks gave the generator's rows, the median in the time of %.2f synced writes", len(t.phase.ratios), writes.Median)
	r.Add(reports.Judge("tip", summary, nil))
	if t.tip.MaxWrites > 0 {
		r.Add(reports.AtMost("synced writes a block", writes.Median, t.tip.MaxWrites, reports.Count))
	}
	if _, err := PointReads(ctx, r, t.source); err != nil {
		return err
	}

	r.Prefix(fmt.Sprintf("after %d blocks: ", history))
	t.report.Include(r)

	t.phase = tipPhase{}
	t.phasesDone++
	return nil
}
