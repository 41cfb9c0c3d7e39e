package fleet_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
)

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func timed(work func()) float64 {
	started := time.Now()
	work()
	return time.Since(started).Seconds()
}

// BenchmarkFourWorkers gives each worker an endpoint that answers one request at a time, in 100 ms.
func BenchmarkFourWorkers(b *testing.B) {
	c, chain, dir := startCluster(b), sim.New(sim.Config{Seed: 1, Workload: sim.ERC20, Blocks: 3199, Events: 16_000}), b.TempDir()
	Check(b, chain.Nest("seal_span = 100").WriteTo(dir))
	Check(b, chain.Warm(b.Context()))
	jobs := 0
	seconds := func(workers int) float64 {
		for range workers {
			var allowance sync.Mutex
			node := c.node(Transport(func(r *http.Request) (*http.Response, error) {
				allowance.Lock()
				defer allowance.Unlock()
				time.Sleep(100 * time.Millisecond)
				return sim.Node{Chain: chain}.RoundTrip(r)
			}))
			worker, _ := c.worker("--rpc", node, "--window", "10", "--max-jobs", "1")
			defer func() { Check(b, worker.Process.Signal(os.Interrupt)); Check(b, worker.Wait()) }()
		}
		jobs++
		return timed(func() { c.backfill(fmt.Sprint("latency", jobs), "--dir", dir) })
	}
	var ones, ratios []float64
	for b.Loop() {
		one := seconds(1)
		ones, ratios = append(ones, one), append(ratios, one/seconds(4))
	}
	b.ReportMetric(median(ones), "one-worker-s")
	b.ReportMetric(median(ratios), "x-one-worker")
}

func metric(t Failer, status, name string) float64 {
	return Must(strconv.ParseFloat(regexp.MustCompile(`\n` + name + ` (.*)`).FindStringSubmatch(fetch(t, status+"/metrics"))[1], 64))(t)
}

// BenchmarkOneWorker replays 4M Transfers in eight spans. Temporal and the S3 server share the machine's cores with the worker.
func BenchmarkOneWorker(b *testing.B) {
	c, dir := startCluster(b), "../../../bin/bench/fleet"
	b.Setenv("AWS_ENDPOINT_URL", c.direct)
	if _, err := os.Stat(dir + "/run.tape"); err != nil {
		Check(b, os.RemoveAll(dir))
		Check(b, sim.New(sim.Config{Seed: 1, Workload: sim.ERC20}).Nest("seal_span = 5000").WriteTo(dir))
		c.mynah(0, "sim", "tape", dir+"/part", "--dir", dir, "--blocks", "39_999", "--events", "4_000_000")
		Check(b, os.Rename(dir+"/part", dir+"/run.tape"))
	}
	// A fleet replays the tapes that it has recorded into its store.
	_, stdout := c.start("tape", "serve", dir+"/run.tape", "--listen", "127.0.0.1:0")
	_, status := c.worker("--rpc", strings.Fields(Must(stdout.ReadString('\n'))(b))[3])
	c.backfill("recorded", "--dir", dir)
	figures := map[string][]float64{}
	for round := 0; b.Loop(); round++ {
		data := b.TempDir()
		local := exec.CommandContext(b.Context(), "mynah", "backfill", "--replay", dir+"/run.tape", "--data", data)
		wall, before := timed(func() { Check(b, local.Run()) }), metric(b, status, "process_cpu_seconds_total")
		spread := timed(func() { c.backfill(fmt.Sprint("replayed", round), "--replay", at("recorded")) })
		cpu := metric(b, status, "process_cpu_seconds_total") - before
		for name, value := range map[string]float64{
			"x-local-wall": spread / wall, "x-local-cpu": cpu / (local.ProcessState.UserTime() + local.ProcessState.SystemTime()).Seconds(),
			"cpu-s/span": cpu / 8, "local-s": wall, "worker-MB": metric(b, status, "process_resident_memory_bytes") / 1e6,
		} {
			figures[name] = append(figures[name], value)
		}
		Check(b, os.RemoveAll(data))
	}
	for name, values := range figures {
		b.ReportMetric(median(values), name)
	}
}
