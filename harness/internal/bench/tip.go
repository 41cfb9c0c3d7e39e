package bench

import (
	"bytes"
	"cmp"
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
	"github.com/mynah-indexer/mynah/indexer/ingest"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// Tip is the benchmark of a follower at the head of the synthetic chain.
type Tip struct {
	// Blocks are timed one by one, before and after History more. Each has about Events transfers.
	Blocks, History, Events uint64
	// MaxWrites, if set, is the most synced writes' time that the median block may take.
	MaxWrites float64
	Scratch   string
}

// DefaultTip has blocks about as busy as a large token's.
func DefaultTip() Tip { return Tip{Blocks: 200, History: 5000, Events: 50} }

// tipDepth is how deep its blocks are final.
const tipDepth = 32

// timedNode answers from memory, and keeps its own time off the clock.
type timedNode struct {
	*sim.Live
	mu sync.Mutex
	// announced is when it last gave the head, moved on by the time that it has taken since.
	announced time.Time
}

func (n *timedNode) RoundTrip(request *http.Request) (*http.Response, error) {
	started := time.Now()
	body, _ := io.ReadAll(request.Body) // it is in memory
	request.Body = io.NopCloser(bytes.NewReader(body))
	response, err := n.Live.RoundTrip(request)
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.announced = n.announced.Add(time.Since(started)); bytes.Contains(body, []byte(`"latest"`)) {
		n.announced = time.Now()
	}
	return response, err
}

type tipRun struct {
	Tip
	node     *timedNode
	source   *snapshot.Source
	baseline *pebble.DB
	report   *reports.Report
	// timed is the block that is on its way, if there is one.
	timed                   uint64
	latency, writes, ratios []float64
	phases                  int
}

var errTipDone = errors.New("measured")

// Run adds the measurements and their verdicts to a report.
func (t Tip) Run(ctx context.Context, r *reports.Report) (err error) {
	blocks := tipDepth + 2*t.Blocks + t.History
	config := sim.Config{Seed: 1, Workload: sim.ERC20, Blocks: blocks, Events: blocks * t.Events}
	if err := config.Check(); err != nil {
		return err
	}
	if t.Scratch, err = os.MkdirTemp(t.Scratch, "tip-"); err != nil {
		return err
	}
	chain := sim.New(config)
	run := &tipRun{Tip: t, node: &timedNode{Live: sim.NewLive(chain, tipDepth, tipDepth)}, report: r}
	if run.baseline, err = pebble.Open(filepath.Join(t.Scratch, "baseline"), &pebble.Options{MemTableSize: 16 << 20, Logger: quiet{}}); err != nil {
		return err
	}
	defer run.baseline.Close()
	f := live.Follower{Options: live.Options{Data: filepath.Join(t.Scratch, "data"), Settings: ingest.DefaultSettings(), Transport: run.node, Clock: &replay.SkippingClock{}}}
	if f.Nest, err = nest.Load(chain.Nest("")); err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	f.Settings.Endpoints, r.Synthetic = []string{"http://synthetic"}, true
	f.Serve = func(source *snapshot.Source) func() { run.source = source; return func() {} }
	f.Status = func(s ingest.Status) {
		if ctx.Err() != nil {
			return
		} else if err := cmp.Or(s.Err, run.step(ctx, s)); err != nil {
			stop(err)
		}
	}
	if err := live.Follow(ctx, f); err != nil || errors.Is(context.Cause(ctx), errTipDone) {
		return err
	}
	return context.Cause(ctx)
}

type quiet struct{}

func (quiet) Infof(string, ...any)              {}
func (quiet) Errorf(string, ...any)             {}
func (quiet) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

// step times the block that has come in and, once the follower has nothing left to do, lets the next one arrive.
func (t *tipRun) step(ctx context.Context, s ingest.Status) error {
	tip := t.node.Node().Tip
	if t.timed > 0 && s.Next > t.timed {
		return t.measure(ctx)
	} else if t.timed > 0 || s.Next <= tip.Head || s.Unfinal <= tip.Final {
		return nil
	}
	if uint64(len(t.latency)) < t.Blocks {
		t.node.Grow(1)
		t.timed = tip.Head + 1
		return nil
	}
	if err := t.endPhase(ctx, tip.Head-t.Blocks); err != nil {
		return err
	} else if t.phases++; t.phases == 2 {
		return errTipDone
	}
	t.node.Grow(t.History)
	return nil
}

func (t *tipRun) measure(ctx context.Context) error {
	snap, err := t.source.Take(ctx)
	if err != nil {
		return err
	}
	defer snap.Release()
	block, latency := t.timed, time.Since(t.node.announced)
	if t.timed = 0; snap.Next <= block {
		return fmt.Errorf("block %d is stored, but cannot be queried", block)
	}
	var encoded []byte
	if err := snap.Read(block, block, snapshot.AllTables, func(batch *rows.Batch) error {
		for b := range batch.Blocks() {
			encoded = b.Encode(nil)
		}
		return t.node.Node().CheckBatch(batch)
	}); err != nil {
		return err
	}
	started := time.Now()
	err = t.baseline.Set(fmt.Appendf(nil, "%020d", block), encoded, pebble.Sync)
	write := time.Since(started).Seconds()
	t.latency, t.writes, t.ratios = append(t.latency, latency.Seconds()), append(t.writes, write), append(t.ratios, latency.Seconds()/write)
	return err
}

func (t *tipRun) endPhase(ctx context.Context, history uint64) error {
	r, ratio := reports.New(""), reports.NewEstimate(t.ratios, confidence).Median
	r.Benchmarks = []reports.Benchmark{{Name: "tip", Metrics: []reports.Metric{
		reports.NewMetric("arrival to queryable", reports.Seconds, t.latency), reports.NewMetric("synced write", reports.Seconds, t.writes), reports.NewMetric("writes", reports.Count, t.ratios),
	}}}
	if r.Add(reports.Judge("tip", fmt.Sprintf("%d blocks gave the generator's rows, the median in the time of %.2f synced writes", len(t.ratios), ratio), nil)); t.MaxWrites > 0 {
		r.Add(reports.AtMost("synced writes a block", ratio, t.MaxWrites, reports.Count))
	}
	_, err := PointReads(ctx, r, t.source)
	r.Prefix(fmt.Sprintf("after %d blocks: ", history))
	t.report.Include(r)
	t.latency, t.writes, t.ratios = nil, nil, nil
	return err
}
