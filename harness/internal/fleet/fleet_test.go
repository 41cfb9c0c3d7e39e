package fleet_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/harness/internal/fleet"
	"github.com/mynah-indexer/mynah/harness/internal/store"
	"github.com/mynah-indexer/mynah/harness/sim"
	"github.com/mynah-indexer/mynah/harness/sim/faulty"
	"github.com/mynah-indexer/mynah/harness/sim/forge"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/tapes"
)

var mixed = sim.New(sim.Config{Seed: 3, Workload: sim.Mixed, Blocks: 300, Events: 1500, Pairs: 30})

func (c cluster) nest(chain *sim.Chain, settings string) string {
	dir, files := c.TempDir(), chain.Nest(settings)
	files[nest.EntitiesFile] = `entities = [{name = "sent", sql = "sent.sql", key = ["k"], max_rows = 100_000}]`
	files["sent.sql"] = `SELECT "from" AS k, sum(value_big) AS total FROM token__transfer GROUP BY 1`
	Check(c, files.WriteTo(dir))
	return dir
}

func TestFleet(t *testing.T) {
	c := startCluster(t)
	for name, test := range map[string]func(cluster){
		"FactoriesThroughTrouble": func(c cluster) {
			throughTrouble(c, "factories", mixed, c.nest(mixed, "seal_span = 20\nseal_rows = 100"))
		},
		"QoSThroughTrouble": func(c cluster) {
			dir := c.TempDir()
			Check(t, os.CopyFS(dir, os.DirFS("../../../examples/qos")))
			config := regexp.MustCompile(`(?m)^seal_span.*$`).ReplaceAllString(string(ReadFile(t, dir+"/nest.toml")), "")
			Check(t, os.WriteFile(dir+"/nest.toml", []byte(strings.Replace(config, "[nest]", "[nest]\nseal_span = 150", 1)), 0o644))
			throughTrouble(c, "qos", sim.New(sim.Config{Seed: 1, Workload: sim.QoS, Blocks: 1500, Scale: 0.02}), dir)
		},
		"TracesAndReceipts":        tracesAndReceipts,
		"OnlyWhatIsMissingIsBuilt": onlyWhatIsMissing, "Copies": copies, "ReplayAndAudit": replayAndAudit, "LateDocuments": lateDocuments, "Workers": workers, "Docs": docs,
	} {
		t.Run(name, func(t *testing.T) { test(c.in(t)) })
	}
}

// tracesAndReceipts has a worker that gets its traces from another endpoint, in the other dialect than a local run.
func tracesAndReceipts(c cluster) {
	chain := sim.New(sim.Config{Seed: 3, Workload: sim.Mixed, Blocks: 40, Events: 150, Pairs: 3, Traced: true, Receipts: sim.EventReceipts})
	behind := func(limits faulty.Limits) string {
		return c.node(&faulty.Provider{Next: sim.Node{Chain: chain}, Limits: limits})
	}
	dir := c.nest(chain, "seal_span = 15")

	c.worker("--rpc", behind(faulty.Limits{NoDebug: true, NoTraceBlock: true}), "--trace-rpc", behind(faulty.Limits{NoDebug: true}))
	c.backfill("traces", "--dir", dir)
	c.same(c.local("--dir", dir, "--rpc", behind(faulty.Limits{})), c.stored("traces"))
}

// throughTrouble kills one of three workers in the middle of a span, cuts off the store, and kills the submitter.
func throughTrouble(c cluster, prefix string, chain *sim.Chain, dir string) {
	honest, last := c.node(sim.Node{Chain: chain}), chain.Hash(chain.Blocks).Hex()
	want := c.local("--dir", dir, "--rpc", honest, "--ipfs", honest)
	var armed atomic.Bool
	caught, release := make(chan struct{}), make(chan struct{})
	doomed := c.node(Transport(func(r *http.Request) (*http.Response, error) {
		if strings.Contains(RequestBody(r), "eth_getBlockReceipts") && armed.CompareAndSwap(true, false) {
			close(caught)
			<-release
		}
		return sim.Node{Chain: chain}.RoundTrip(r)
	}))
	armed.Store(true)
	victim, _ := c.worker("--rpc", doomed, "--ipfs", doomed)
	job := []string{"--dir", dir, "--prove"}
	submitter, _ := c.start(c.pool(append([]string{"backfill", "--store", at(prefix)}, job...)...)...)
	<-caught
	c.down.Store(true)
	_, first := c.worker("--rpc", honest, "--ipfs", honest)
	c.worker("--rpc", honest, "--ipfs", honest)
	Check(c, victim.Process.Kill())
	Check(c, submitter.Process.Kill())
	close(release)
	Eventually(c, "a worker to miss the store", func() bool { return !strings.Contains(fetch(c, first+"/metrics"), "mynah_worker_failures_total 0") })
	c.down.Store(false)

	data, tape := c.TempDir(), c.TempDir()+"/joined.tape"
	if result := c.backfill(prefix, append(job, "--data", data, "--record", tape)...); result.Built < 10 {
		c.Errorf("it did not attach to the first run: %+v", result.Work)
	}
	c.same(want, c.stored(prefix))
	c.same(want, onDisk(c, data))
	c.says("PASS    trusted hash", 0, "audit", tape, "--trust", last, "--data", data)
	c.says("PASS    built-in parity", 0, c.pool("audit", at(prefix), "--store", at(prefix+"-audit"), "--trust", last, "--data", data)...)
	c.says("PASS    files", 0, "verify", "dataset", "--store", at(prefix))
	if left := slices.Concat(c.keys(prefix+"-audit/audits/"), c.keys(prefix+"/jobs/")); len(left) > 0 {
		c.Error(left)
	}
}

func onlyWhatIsMissing(c cluster) {
	const prefix = "cache"
	var requests atomic.Int64
	chain := sim.NewLive(mixed, 310, 10)
	node, dir, data := c.node(Transport(func(r *http.Request) (*http.Response, error) { requests.Add(1); return chain.RoundTrip(r) })), c.nest(mixed, "seal_span = 50\nseal_rows = 200"), c.TempDir()
	local := func(to string) map[string]string { return c.local("--dir", dir, "--rpc", node, "--to", to) }
	c.worker("--rpc", node)
	builds := func(spans int, flags ...string) {
		c.Helper()
		if result := c.backfill(prefix, append(flags, "--dir", dir, "--data", data)...); result.Built != spans {
			c.Fatalf("%+v", result.Work)
		}
	}
	const stages = 3 // two rounds of the search, as factories are nested, and the rows
	builds(3*stages, "--to", "120")
	c.same(local("120"), c.stored(prefix))
	firstRows := Must(segment.Open(vfs.Default, data))(c).Rows
	requests.Store(0)
	if builds(0, "--to", "120"); requests.Load() > 3 {
		c.Error(requests.Load())
	}
	added := c.backfill(prefix, "--dir", dir, "--data", data, "--to", "230")
	if added.Built != 3*stages || added.Rows-added.NewRows != firstRows {
		c.Errorf("it fetched more than was missing: %+v", added)
	}
	want := local("230")
	c.same(want, onDisk(c, data))

	c.remove(c.keys(prefix + "/segments/token__transfer/0000000050")[0])
	c.spoil(c.keys(prefix + "/segments/pair__swap/0000000150")[0])
	c.spoil(slices.DeleteFunc(c.keys(prefix+"/spans/"), func(key string) bool { return !strings.HasSuffix(key, "0000000049-rows.json.gz") })[0])
	c.says("blocks 50 to", 1, "verify", "dataset", "--store", at(prefix))
	builds(3, "--to", "100")

	gc := func(flags ...string) (g store.Garbage) {
		Check(c, json.Unmarshal([]byte(c.mynah(0, append(append([]string{"store", "gc", "--store", at(prefix)}, flags...), "--json")...)), &g))
		return g
	}
	c.put(prefix+"/segments/notes.txt", []byte("not ours"))
	before, s := len(c.keys(prefix+"/")), Must(store.Open(at(prefix)))(c)
	young, planned := gc(), gc("--grace", "0s", "--dry-run")
	const job = "00000000-0000-0000-0000-000000000000"
	Check(c, s.Lease(c.Context(), job))
	busy := gc("--grace", "0s", "--dry-run")
	c.says("a job worked on it", 2, "rewind", "--store", at(prefix), "--to", "77")
	Check(c, s.EndLease(c.Context(), job))
	if len(young.Objects) > 0 || young.Young != len(planned.Objects) || len(c.keys(prefix+"/")) != before || !busy.Busy || len(busy.Objects) > 0 {
		c.Fatal(young, planned, busy)
	}
	if removed := gc("--grace", "0s"); !slices.Equal(removed.Objects, planned.Objects) || len(c.keys(prefix+"/")) != before-len(removed.Objects) {
		c.Fatal(removed, planned)
	}
	c.get(prefix + "/segments/notes.txt")
	c.remove(prefix + "/segments/notes.txt")
	c.same(want, c.stored(prefix))
	builds(0, "--to", "230")

	c.says("now 77", 0, "rewind", "--store", at(prefix), "--to", "77")
	gc("--grace", "0s")
	c.same(local("77"), c.stored(prefix))
	builds(4*stages, "--to", "230")

	c.says("equal DuckDB's recomputation", 0, "verify", "entities", "--dir", dir, "--data", data)
	run, stdout := c.start("run", "--dir", dir, "--data", data, "--rpc", node, "--listen", "127.0.0.1:0", "--poll", "20ms")
	base := strings.Fields(Must(stdout.ReadString('\n'))(c))[2]
	Eventually(c, "the head", func() bool {
		return strings.Contains(fetch(c, base+"/tables"), `"final_through":300,"sealed_through":299`)
	})
	Check(c, run.Process.Signal(syscall.SIGTERM))
	Check(c, run.Wait())
	c.same(local("299"), onDisk(c, data))

	c.says("starts at block 1, not 60", 2, c.pool("backfill", "--dir", dir, "--store", at(prefix), "--from", "60")...)
	c.says("another nest", 2, c.pool("backfill", "--dir", c.nest(mixed, ""), "--store", at(prefix))...)
	c.says("past finality", 2, c.pool("backfill", "--dir", dir, "--store", at(prefix), "--to", "305")...)
	c.says("no such bucket", 2, c.pool("backfill", "--dir", dir, "--store", "s3://absent/x")...)

	if leases := c.keys(prefix + "/jobs/"); len(leases) > 0 {
		c.Error("a failed job kept its lease")
	}
	var both sync.WaitGroup // whichever commits last, the longer range stands
	for _, to := range []string{"260", "299", "240"} {
		both.Go(func() { c.backfill(prefix, "--dir", dir, "--to", to) })
	}
	both.Wait()
	c.says("as of block 299", 0, "sql", "--store", at(prefix), "SELECT 1")
}

func copies(c cluster) {
	node, dir := c.node(sim.Node{Chain: mixed}), c.TempDir()
	Check(c, mixed.Nest("seal_span = 100").WriteTo(dir))
	c.worker("--rpc", node)
	c.backfill("first", "--dir", dir, "--from", "130", "--prove", "--data", dir+"/data")
	c.same(c.local("--dir", dir, "--rpc", node, "--from", "130"), c.stored("first"))
	audit := c.pool("audit", at("first"), "--trust", mixed.Hash(300).Hex())
	c.says("a store of your own", 2, audit...)
	audit = append(audit, "--store", at("auditor"))
	c.says("PASS    stored dataset", 0, audit...)
	for _, key := range c.keys("first/segments/") {
		c.put("second"+strings.TrimPrefix(key, "first"), c.get(key))
	}
	const statement = "SELECT count(*), sum(value_big) FROM token__transfer"
	want := c.mynah(0, "sql", "--dir", dir, "--format", "csv", statement)
	files, gone := c.keys("first/segments/token__transfer/"), at("first")+"?endpoint="+c.serve(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	c.spoil(files[0])
	c.says("does not match its hash", 1, audit...)
	c.remove("second" + strings.TrimPrefix(files[1], "first"))
	all := []string{"--store", gone, "--store", at("first"), "--store", at("second")}
	if out := c.mynah(0, append([]string{"sql", "--format", "csv", statement}, all...)...); !strings.HasPrefix(out, want) || strings.Count(out, "does not match its hash") != 1 {
		c.Error(out)
	}
	c.says("PASS    digest", 0, append([]string{"verify", "dataset"}, all...)...)
	c.says("no good copy of blocks 130 to 199", 3, "sql", "--store", at("first"), statement)
	c.says("no good copy of the manifest", 3, "sql", "--store", gone, statement)
	c.says("no dataset", 2, "sql", "--store", at("third"), statement)
	_, stdout := c.start("serve", "--store", at("second"), "--listen", "127.0.0.1:0")
	base := strings.Fields(Must(stdout.ReadString('\n'))(c))[2]
	if held, lost := fetch(c, base+"/tables/token__transfer/150"), fetch(c, base+"/tables/token__transfer/250"); !strings.HasPrefix(held, "200") || !regexp.MustCompile(`^502 .*no_copy.*blocks 200 to 299`).MatchString(lost) {
		c.Error(held, lost)
	}
}

func replayAndAudit(c cluster) {
	node, dir, last := c.node(sim.Node{Chain: mixed}), c.nest(mixed, "seal_span = 60"), mixed.Hash(300).Hex()
	tape := dir + "/run.tape"
	want := c.local("--dir", dir, "--rpc", node, "--prove", "--record", tape)
	c.worker() // with no endpoint
	c.worker()
	c.backfill("replayed", "--replay", tape)
	c.same(want, c.stored("replayed"))
	whole := Must(Must(store.Open(at("replayed")))(c).Dataset(c.Context()))(c)
	var middle fleet.Result
	Check(c, json.Unmarshal([]byte(c.mynah(0, "backfill", "--dir", c.TempDir(), "--replay", tape, "--to", "133", "--json")), &middle))
	if digest := Must(whole.DigestOf(c.Context(), 1, 133))(c); digest != middle.Digest {
		c.Error(digest, middle.Digest)
	}
	c.says("has blocks 1 to 300", 3, c.pool("backfill", "--store", at("replayed"), "--replay", tape, "--to", "301")...)
	c.says("from a replay run", 2, c.pool("backfill", "--store", at("replayed"), "--dir", dir)...)
	audit := func(tape string, flags ...string) []string {
		return c.pool(append([]string{"audit", tape, "--store", at("work")}, flags...)...)
	}
	c.says("PASS    entity sent", 0, audit(tape, "--trust", last)...)
	c.says("FAIL    trusted hash", 1, audit(tape, "--trust", mixed.Hash(299).Hex())...)
	c.says("The tape says "+last, 3, audit(tape)...)

	forged := Must(tapes.Append(dir + "/forged.tape"))(c)
	changed := Must(forge.Tape(c.Context(), Must(tapes.Open(tape))(c), forged, forge.Objects(func(o forge.Object) []forge.Object {
		if o["blockNumber"] == "0xc8" && o["logIndex"] != nil {
			return nil
		}
		return []forge.Object{o}
	})))(c)
	if Check(c, forged.Close()); !changed {
		c.Fatal("block 200 has no log")
	}
	c.says("block 200", 1, audit(dir+"/forged.tape", "--trust", last)...)

	cid := strings.Fields(c.mynah(0, "tape", "publish", tape, at("public")))[1]
	if c.mynah(0, "tape", "fetch", at("public/ipfs/"+cid), dir+"/fetched.tape"); string(ReadFile(c, dir+"/fetched.tape")) != string(ReadFile(c, tape)) {
		c.Error("the published tape differs")
	}
}

func lateDocuments(c cluster) {
	chain := sim.New(sim.Config{Seed: 5, Workload: sim.Everything, Blocks: 60, Events: 120, Pairs: 4})
	var hidden atomic.Pointer[string]
	var healed atomic.Bool
	honest := c.node(sim.Node{Chain: chain})
	flaky := c.node(Transport(func(r *http.Request) (*http.Response, error) {
		if name := strings.Split(r.URL.Path+"//", "/")[2]; r.Method == http.MethodGet && (hidden.CompareAndSwap(nil, &name) || *hidden.Load() == name) != healed.Load() {
			return sim.Respond(r, http.StatusGatewayTimeout, nil), nil // at first one document is missing, and later all the others
		}
		return sim.Node{Chain: chain}.RoundTrip(r)
	}))
	dir, data := c.nest(chain, "seal_span = 20"), c.TempDir()
	c.worker("--rpc", honest, "--ipfs", flaky, "--ipfs-deadline", "1s", "--max-jobs", "1")
	if out := c.mynah(3, c.pool("backfill", "--dir", dir, "--store", at("late"), "--data", data)...); !strings.Contains(out, *hidden.Load()) {
		c.Fatal(out)
	}
	healed.Store(true)
	if result := c.backfill("late", "--dir", dir, "--data", data); result.Built != 1 {
		c.Errorf("%+v", result.Work)
	}
	want := c.local("--dir", dir, "--rpc", honest, "--ipfs", honest)
	c.same(want, onDisk(c, data))
	c.backfill("again", "--replay", at("late"))
	c.same(want, c.stored("again"))
}

func workers(c cluster) {
	polygon := sim.New(sim.Config{Seed: 2, Workload: sim.ERC20, Blocks: 40, Events: 100, Polygon: true})
	var refusing atomic.Bool
	var hold sync.RWMutex
	node := c.node(Transport(func(r *http.Request) (*http.Response, error) {
		if strings.Contains(RequestBody(r), "eth_getLogs") {
			hold.RLock()
			defer hold.RUnlock()
		}
		if refusing.Load() {
			return sim.Respond(r, http.StatusUnauthorized, []byte("no access to "+r.Host+r.URL.Path)), nil
		}
		return sim.Node{Chain: mixed}.RoundTrip(r)
	}))
	other, dir := c.node(sim.Node{Chain: polygon}), c.nest(mixed, "")
	worker, status := c.worker("--rpc", node+"/SECRETofTheNode", "--rpc", other, "--max-jobs", "1", "--store", at("pool"))
	c.backfill("pool/polygon", "--dir", c.nest(polygon, ""), "--data", dir+"/polygon", "--record", dir+"/polygon.tape")
	c.same(c.local("--replay", dir+"/polygon.tape"), c.stored("pool/polygon"))
	c.says("works only within", 2, c.pool("backfill", "--dir", dir, "--store", at("elsewhere"))...)

	refusing.Store(true)
	submitter, _ := c.start(c.pool("backfill", "--dir", dir, "--store", at("pool/mixed")+"?endpoint="+c.direct)...)
	var history string
	Eventually(c, "a failure in the history", func() bool { history = c.histories(); return strings.Contains(history, "no access to") })
	for _, private := range []string{"SECRET", "127.0.0.1"} {
		if i := strings.Index(history, private); i >= 0 || !strings.Contains(history, at("pool/mixed")) {
			c.Errorf("%.300s", history[max(0, i-150):])
		}
	}
	hold.Lock()
	refusing.Store(false)
	Eventually(c, "a span", func() bool { return strings.Contains(fetch(c, status+"/status"), `"work":"blocks 1 to 300"`) })
	if ready, metrics := fetch(c, status+"/ready"), fetch(c, status+"/metrics"); !strings.Contains(ready, `503 {"ready":false,"reason":"full"}`) || !strings.Contains(metrics, "\nmynah_worker_jobs 1\n") {
		c.Error(ready, metrics)
	}
	Check(c, worker.Process.Signal(syscall.SIGTERM))
	Eventually(c, "draining", func() bool { return strings.Contains(fetch(c, status+"/ready"), "draining") })
	hold.Unlock()
	if Check(c, worker.Wait()); len(c.keys("pool/mixed/spans/")) != 1 {
		c.Error("the span under way was not finished")
	}
	_, status = c.worker("--rpc", node)
	Check(c, submitter.Wait())
	Eventually(c, "an idle worker to be ready", func() bool { return strings.HasPrefix(fetch(c, status+"/ready"), "200") })
}

// histories returns all that Temporal has of this test's workflows, with the payloads decoded.
func (c cluster) histories() (text string) {
	temporal := func(args ...string) []byte {
		return Must(exec.CommandContext(c.Context(), "temporal", append(args, "--address", c.temporal, "--output", "json")...).Output())(c)
	}
	var all []struct {
		Execution struct{ WorkflowID, RunID string }
	}
	Check(c, json.Unmarshal(temporal("workflow", "list", "--query", fmt.Sprintf("TaskQueue = %q", c.Name())), &all))
	for _, w := range all {
		for _, command := range []string{"show", "describe"} {
			text += string(temporal("workflow", command, "--workflow-id", w.Execution.WorkflowID, "--run-id", w.Execution.RunID))
		}
	}
	time.Sleep(200 * time.Millisecond) // each look starts many processes
	return regexp.MustCompile(`"data": ?"[\w+/=]+"`).ReplaceAllStringFunc(text, func(field string) string {
		return string(Must(base64.StdEncoding.DecodeString(strings.Split(field, `"`)[3]))(c))
	})
}

func docs(c cluster) {
	dir := c.TempDir()
	Check(c, mixed.Nest("seal_span = 100").WriteTo(dir))
	env := []string{"TEMPORAL=" + c.temporal, "RPC_URL=" + c.node(sim.Node{Chain: mixed}), "TRUSTED=" + mixed.Hash(mixed.Blocks).Hex()}
	if out := RunScript(c, dir, env, ShellBlocks(c, "../../../docs/scaling.md")); !strings.Contains(out, "would remove") {
		c.Error(out)
	}
}
