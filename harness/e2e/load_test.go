package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mynah-indexer/mynah/harness/internal/bench"
	"github.com/mynah-indexer/mynah/harness/internal/live"
	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/api"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

// forks knows the chain's latest forks, and how many transfers its final blocks hold.
type forks struct {
	mu     sync.Mutex
	latest []sim.Node
	totals []int // up to each block
}

func (f *forks) add(n sim.Node) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.latest) == 0 || f.latest[0].Chain != n.Chain {
		f.latest = append([]sim.Node{n}, f.latest[:min(len(f.latest), 15)]...)
	}
}

// explains reports whether some fork has that many transfers up to a block, and those in the last of the blocks.
func (f *forks) explains(asOf, recent uint64, total int, got []string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	for block := uint64(len(f.totals)); block <= asOf-recent; block++ {
		f.totals = append(f.totals, f.totals[block-1]+len(f.latest[0].Expected(block)["token__transfer"]))
	}
	return slices.ContainsFunc(f.latest, func(n sim.Node) bool {
		var want []string
		for block := asOf - recent + 1; block <= asOf; block++ {
			for _, row := range n.Expected(block)["token__transfer"] {
				want = append(want, row["block_hash"]+row["value"])
			}
		}
		return slices.Equal(got, want) && total == f.totals[asOf-recent]+len(want)
	})
}

// ask reports whether there was an answer, and fails the test if that is wrong for the block that it names.
func (f *forks) ask(t *testing.T, base string) bool {
	const recent = 20
	text := sqlAt(t, base, fmt.Sprint(`SELECT block_hash || value AS cells, (SELECT count(*) FROM token__transfer) AS total, (SELECT sum(n) FROM e0)::BIGINT AS kept
		FROM token__transfer WHERE block_number + `, recent, ` > (SELECT as_of_block FROM _dataset) ORDER BY block_number, log_index`))
	var answer struct {
		Provenance query.Provenance
		Rows       []struct {
			Cells       string
			Total, Kept int
		}
	}
	if strings.HasPrefix(text, "503") {
		return false
	} else if json.Unmarshal([]byte(text[4:]), &answer) != nil || len(answer.Rows) == 0 {
		t.Errorf("%.500s", text)
		return false
	}
	var got []string
	for _, row := range answer.Rows {
		got = append(got, row.Cells)
	}
	if first := answer.Rows[0]; first.Kept != first.Total || !f.explains(answer.Provenance.AsOf, recent, first.Total, got) {
		t.Errorf("no fork gives %.500s", text)
	}
	return true
}

func TestQueriesAreRightAndResourcesFlatUnderLoad(t *testing.T) {
	const budget, depth = 2 << 30, 12
	blocks := uint64(2000)
	if os.Getenv("MYNAH_SOAK") != "" {
		blocks = 100_000
	}
	chain := sim.New(sim.Config{Seed: 4, Workload: sim.ERC20, Blocks: blocks, Events: 2 * blocks})
	node, known, random := sim.NewLive(chain, 60, depth), &forks{totals: []int{0}}, rand.New(rand.NewPCG(1, 1))
	known.add(node.Node())
	f := live.Follower{Options: onDisk(t, chain, withEntities(chain.Nest(fmt.Sprint("seal_span = ", blocks/50)), 1000, "SELECT block_number % 50 AS k, count(*) AS n FROM token__transfer GROUP BY 1"))}
	f.Transport, f.Tapes = node, &live.Folder{Dir: t.TempDir(), MaxBytes: 400 * blocks, MaxAge: 1000 * time.Hour}
	limits := query.DefaultLimits()
	limits.Memory = Must(live.PlanMemory(budget, f.Nest, &f.Settings, 2))(t).Statement
	var answers atomic.Int64
	f.Serve = func(source *snapshot.Source) func() {
		handler := Must(api.New(source, api.Options{Slots: 2, SlotWait: time.Second, Limits: limits, Monitor: api.NewMonitor()}))(t)
		server := httptest.NewServer(handler)
		ctx, stop := context.WithCancel(background)
		var clients sync.WaitGroup
		for range 3 {
			clients.Go(func() {
				for ; ctx.Err() == nil && !t.Failed(); time.Sleep(100 * time.Millisecond) {
					if known.ask(t, server.URL) {
						answers.Add(1)
					}
				}
			})
		}
		return func() { stop(); clients.Wait(); server.Close(); Check(t, handler.Close()) }
	}
	var goroutines, files []int
	var peak uint64
	reorged := Must(follow(f, func(n int) bool {
		goroutines, files = append(goroutines, runtime.NumGoroutine()), append(files, len(Must(os.ReadDir("/proc/self/fd"))(t)))
		if peak = max(peak, Must(bench.TreePeakRSS(os.Getpid()))(t)); n%8 == 7 {
			dropped := 1 + random.Uint64N(depth-1)
			node.Reorg(dropped, dropped+1)
			known.add(node.Node())
		} else {
			node.Grow(1 + random.Uint64N(30))
		}
		return node.Node().Tip.Head < blocks && !t.Failed()
	}))(t)
	// Compactions and requests come and go, so it is the usual level that must not rise.
	level := func(samples []int, third int) int {
		part := slices.Sorted(slices.Values(samples[third*len(samples)/3 : (third+1)*len(samples)/3]))
		return part[len(part)/2]
	}
	t.Logf("%d blocks, %d taken back, %d answers; goroutines %d then %d, open files %d then %d; peak %d MB",
		blocks, reorged, answers.Load(), level(goroutines, 1), level(goroutines, 2), level(files, 1), level(files, 2), peak/1e6)
	if reorged == 0 || answers.Load() == 0 || peak > budget || level(goroutines, 2) > level(goroutines, 1)+15 || level(files, 2) > level(files, 1)+15 {
		t.Fail()
	}
}
