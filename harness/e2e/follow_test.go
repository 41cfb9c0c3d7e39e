package e2e

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/big"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/mynah-indexer/mynah/harness/internal/live"
	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/recording"
	"github.com/mynah-indexer/mynah/verify/replay"
)

func follower(n *nest.Nest, transport http.RoundTripper) live.Follower {
	return live.Follower{Options: liveRun(n, transport), Tapes: &live.Folder{Dir: "/tapes", MaxBytes: 1 << 30, MaxAge: 1000 * time.Hour}}
}

// follow runs a follower and takes a step each time it has been idle at the head, until step says no more.
// It returns how many blocks were taken back.
func follow(f live.Follower, step func(n int) (more bool)) (reorged uint64, err error) {
	ctx, stop := context.WithCancel(background)
	defer stop()
	var last indexer.Status
	steps, calm, failures := 0, 0, 0
	f.Status = func(s indexer.Status) {
		if reorged += s.Reorged; s.Err != nil {
			if failures++; failures > 50 {
				err = s.Err
				stop()
			}
		}
		if calm++; s.Err != nil || s.Next != last.Next || s.Unfinal != last.Unfinal || s.Reorged > 0 {
			calm = 0
		}
		if last = s; calm >= 2 && s.Next > s.Head && ctx.Err() == nil {
			if calm, steps = -1, steps+1; !step(steps - 1) {
				stop()
			}
		}
	}
	followErr := live.Follow(ctx, f)
	return reorged, errors.Join(err, followErr)
}

// allRows returns what a dataset holds, hot rows too.
func allRows(t Failer, files vfs.FS, dir string, n *nest.Nest) *rows.Batch {
	snap := Must(snapshot.New(files, dir, n).Take(background))(t)
	defer snap.Release()
	all := rows.NewBatch(n.Tables)
	all.From, all.To = snap.From, snap.Next-1
	Check(t, snap.Read(all.From, all.To, snapshot.AllTables, func(b *rows.Batch) error { all.AddFrom(b, b.From, b.To); return nil }))
	return all
}

func digestOf(b *rows.Batch) string {
	return fmt.Sprint(b.From, b.To, b.Len(), b.Tree().Digest(b.From, b.To))
}

// equalsBackfill holds a followed dataset against backfills from a node on which all is final.
func equalsBackfill(t *testing.T, f live.Follower, final http.RoundTripper, head uint64) {
	t.Helper()
	o := f.Options
	o.FS, o.Data, o.Transport, o.Nest = vfs.NewMem(), data, final, f.Nest.WithoutEntities()
	o.Nest.Finality, o.Settings.To = new(uint64(0)), &Must(segment.Open(f.FS, f.Data))(t).SealedThrough
	if Must(live.Backfill(background, o))(t); !maps.Equal(hashes(t, o.FS, data), hashes(t, f.FS, f.Data)) {
		t.Error("the sealed files are not a backfill's")
	}
	o.Settings.To = &head
	if Must(live.Backfill(background, o))(t); digestOf(allRows(t, o.FS, data, o.Nest)) != digestOf(allRows(t, f.FS, f.Data, f.Nest)) {
		t.Error("the rows are not the canonical ones")
	}
}

func folderRun(t Failer, f live.Follower) replay.Options {
	tape := Must(tapes.Join(f.Tapes.Dir, Must(recording.Parts(f.FS, f.Tapes.Dir))(t), recording.Opener(f.FS)))(t)
	return replay.Options{Tape: tape, Nest: Must(replay.Nest(tape))(t), Data: data, Settings: indexer.DefaultSettings(), FS: vfs.NewMem()}
}

// replaysAlike repeats a followed run exactly, and backfills from its tapes.
func replaysAlike(t *testing.T, f live.Follower) {
	t.Helper()
	exact, content := folderRun(t, f), folderRun(t, f)
	defer exact.Tape.Close()
	defer content.Tape.Close()
	Check(t, exact.Tape.Verify())
	if _, err := replay.Exact(background, exact); err != nil {
		t.Fatal(err)
	}
	got, own := allRows(t, exact.FS, data, exact.Nest), allRows(t, f.FS, f.Data, f.Nest)
	if digestOf(got) != digestOf(own.Slice(got.From, own.To)) {
		t.Errorf("exact replay gives %s, not %s", digestOf(got), digestOf(own))
	}
	if _, err := replay.Backfill(background, content); err != nil {
		t.Fatal(err)
	}
	if got = allRows(t, content.FS, data, content.Nest); digestOf(got) != digestOf(own.Slice(got.From, got.To)) {
		t.Error("replay by content gives other rows")
	}
	passes(t, builtinParity(t, content, Must(segment.Open(content.FS, data))(t)))
	if content.FS, content.Settings.To = vfs.NewMem(), &Must(segment.Open(f.FS, f.Data))(t).SealedThrough; got.From == own.From {
		Must(replay.Backfill(background, content))(t)
		sameBytes(t, "by content", hashes(t, f.FS, f.Data), content.FS)
	}
	content.FS, content.Settings.To = vfs.NewMem(), new(own.To)
	if _, err := replay.Backfill(background, content); !errors.Is(err, replay.ErrNotCovered) {
		t.Errorf("a replay past the recorded final block: %v", err)
	}
}

func finalNode(l *sim.Live) sim.Node {
	n := l.Node()
	n.Tip = &sim.Tip{Head: n.Tip.Head, Final: n.Tip.Head}
	return n
}

func everyKind(blocks uint64) *sim.Chain {
	return sim.New(sim.Config{Seed: 3, Workload: sim.Everything, Blocks: blocks, Events: 2 * blocks, Pairs: blocks / 3})
}

func TestFollowingThroughReorgsRestartsAndRotation(t *testing.T) {
	t.Parallel()
	for _, prove := range []bool{false, true} {
		chain := everyKind(250)
		node := sim.NewLive(chain, 130, 12)
		f := follower(simNest(t, chain, "seal_span = 25\nseal_rows = 200"), node)
		f.Settings.Prove, f.Tapes.MaxBytes, node.Forgetful = prove, 60_000, prove
		changes := [][2]uint64{{0, 1}, {1, 1}, {0, 3}, {12, 13}, {5, 2}, {0, 20}, {3, 4}, {0, 1}}
		reorged := Must(follow(f, func(n int) bool { node.Reorg(changes[n][0], changes[n][1]); return n+1 < len(changes) }))(t)
		node.Reorg(6, 9) // while it is down
		reorged += Must(follow(f, func(n int) bool { node.Reorg(uint64(2*(1-n)), uint64(120*(1-n))); return n == 0 }))(t)
		if parts := len(Must(recording.Parts(f.FS, "/tapes"))(t)); reorged < 1+12+5+3+5 || parts < 4 {
			t.Errorf("%d blocks taken back, %d tapes", reorged, parts)
		}
		head := node.Node().Tip.Head
		Check(t, node.Node().CheckBatch(allRows(t, f.FS, data, f.Nest)))
		equalsBackfill(t, f, finalNode(node), head)
		replaysAlike(t, f)
		if prove {
			last := node.Node().Hash(head - 12)
			passes(t, auditOf(t, folderRun(t, f).Tape, &last, true))
		}
	}
}

func TestRealPolygonReorgsEndInTheCanonicalRows(t *testing.T) {
	t.Parallel()
	n := Must(nest.Load(commonEvents(t, "finality = 8\n")))(t)
	for _, dir := range Corpus(t, "polygon-follow/watch[14]") {
		node, byHash := &Node{ChainID: 1}, map[string]*Block{}
		for _, file := range Must(filepath.Glob(dir + "/*/*.json.gz"))(t) {
			node.Orphans = append(node.Orphans, ReadBlock(t, file))
			byHash[node.Orphans[len(node.Orphans)-1].Hash] = node.Orphans[len(node.Orphans)-1]
		}
		// The heads in the order in which the real watcher saw them.
		var heads []*Block
		for _, exchange := range jsonLines(t, dir+"/exchanges.jsonl.gz") {
			block, _ := exchange["response"].(map[string]any)["result"].(map[string]any)
			if head := byHash[fmt.Sprint(block["hash"])]; head != nil && exchange["request"].(map[string]any)["method"] == "eth_getBlockByNumber" {
				heads = append(heads, head)
			}
		}
		var current atomic.Pointer[Node]
		moveTo := func(head *Block) {
			now := *node
			for b := head; b != nil; b = byHash[b.Parent] {
				now.Blocks = slices.Insert(now.Blocks, 0, b)
			}
			current.Store(&now)
		}
		transport := Transport(func(r *http.Request) (*http.Response, error) {
			w := httptest.NewRecorder()
			current.Load().ServeHTTP(w, r)
			return w.Result(), nil
		})
		moveTo(heads[0])
		f := follower(n, transport)
		f.From = &heads[0].Number
		reorged := Must(follow(f, func(n int) bool { moveTo(heads[min(n+1, len(heads)-1)]); return n+1 < len(heads) }))(t)
		if orphans := len(Must(filepath.Glob(dir + "/orphaned/*"))(t)); reorged != uint64(orphans) {
			t.Errorf("%s: %d blocks taken back, of %d orphans", dir, reorged, orphans)
		}
		equalsBackfill(t, f, transport, heads[len(heads)-1].Number)
		replaysAlike(t, f)
	}
}

func TestForksOnARealNode(t *testing.T) {
	t.Parallel()
	g := startGeth(t)
	defer g.Close()
	g.grow(36)
	f := follower(Must(nest.Load(g.nest(`extract = {top_level_calls = true, contracts = ["token"], blocks = true}
calls = [{name = "balance", on = "token__transfer", contract = "token", signature = "balanceOf(address)", args = ["{to}"]}]`)))(t), nil)
	f.Settings.Endpoints, f.Settings.Prove = []string{g.url}, true
	head := func() uint64 { return Must(g.Client().BlockNumber(background))(t) }
	reorged := Must(follow(f, func(n int) bool {
		if g.grow(5 * (n % 2)); n%2 == 0 && n < 4 {
			Check(t, g.Fork(Must(g.Client().HeaderByNumber(background, new(big.Int).SetUint64(head()-3)))(t).Hash()))
			for range 4 { // the pool has the orphans' transactions again, and the first block takes them all
				g.Commit()
			}
		}
		return n < 4
	}))(t)
	if reorged != 6 {
		t.Errorf("%d blocks taken back", reorged)
	}
	equalsBackfill(t, f, nil, head())
	replaysAlike(t, f)
}

func TestAChangeBelowFinalityStopsUntilARewind(t *testing.T) {
	t.Parallel()
	chain := everyKind(100)
	node := sim.NewLive(chain, 60, 5)
	f := follower(simNest(t, chain, "seal_span = 20"), node)
	_, err := follow(f, func(int) bool { node.Reorg(25, 30); return true })
	WantError(t, err, "block 55 is no longer")
	_, again := follow(f, func(int) bool { return false })
	changed, _ := errors.AsType[*indexer.FinalChangedError](err)
	to := changed.Intact.Number
	if !errors.Is(again, indexer.ErrFinalChanged) || to > 35 || to < 15 {
		t.Fatal(to, again)
	}
	dataset := Must(indexer.Open(background, f.World(), indexer.Options{Dir: data, Nest: f.Nest}))(t)
	Check(t, errors.Join(dataset.Rewind(background, to), dataset.Close()))
	sameBytes(t, "rewound", cleanRun(t, chain, f.Nest, nil, &to), f.FS)
	Must(follow(f, func(int) bool { return false }))(t)
	equalsBackfill(t, f, finalNode(node), 65)
	replaysAlike(t, f)
}

func TestABackfillNeverContinuesADatasetOfAnotherFork(t *testing.T) {
	t.Parallel()
	chain := everyKind(100)
	node := sim.NewLive(chain, 60, 5)
	o := liveRun(simNest(t, chain, "seal_span = 20"), node)
	Must(live.Backfill(background, o))(t)
	before := hashes(t, o.FS, data)
	node.Reorg(25, 30)
	_, err := live.Backfill(background, o)
	WantError(t, err, "block 55 is no longer", "block 24 is still on the chain")
	sameBytes(t, "refused", before, o.FS)
}

func TestIndexingWaitsWhileTheTapeCannotBeWritten(t *testing.T) {
	t.Parallel()
	chain := everyKind(60)
	node, memory := sim.NewLive(chain, 30, 5), vfs.NewMem()
	f := follower(simNest(t, chain, "seal_span = 10"), node)
	var refusals atomic.Int64
	var log strings.Builder
	f.Log, f.FS = slog.New(slog.NewTextHandler(&log, nil)), errorfs.Wrap(memory, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if !strings.HasSuffix(op.Path, ".tape") || op.Kind != errorfs.OpFileWriteAt || refusals.Add(-1) < 0 {
			return nil
		} else if allRows(t, memory, data, f.Nest).To != 30 {
			t.Error("blocks were stored without their answers")
		}
		return syscall.ENOSPC
	}))
	Must(follow(f, func(n int) bool { refusals.Store(int64(4 * (1 - n))); node.Grow(uint64(15 * (1 - n))); return n == 0 }))(t)
	if strings.Count(log.String(), "indexing waits until the tape can be written") != 4 {
		t.Error(log.String())
	}
	equalsBackfill(t, f, finalNode(node), 45)
	replaysAlike(t, f)
}

func TestRetentionKeepsWhatDiscoveryNeeds(t *testing.T) {
	t.Parallel()
	chain := everyKind(150)
	node := sim.NewLive(chain, 20, 4)
	f := follower(simNest(t, chain, "seal_span = 10"), node)
	f.Tapes.MaxBytes = 50_000
	Must(follow(f, func(n int) bool { node.Grow(uint64(min(6-n, 1) * 10)); return n < 6 }))(t)
	whole := folderRun(t, f)
	Check(t, f.FS.Rename("/tapes/00000002.tape", "/tapes/away"))
	_, err := tapes.Join("", Must(recording.Parts(f.FS, "/tapes"))(t), recording.Opener(f.FS))
	WantError(t, err, "00000003.tape does not follow")
	Check(t, f.FS.Rename("/tapes/away", "/tapes/00000002.tape"))
	f.Tapes.Keep, f.Tapes.MaxBytes = time.Nanosecond, 1<<30
	for range 2 {
		Must(follow(f, func(n int) bool { node.Grow(uint64(25 * (1 - n))); return n == 0 }))(t)
	}
	kept := folderRun(t, f).Tape
	if parts := Must(recording.Parts(f.FS, "/tapes"))(t); len(parts) != 2 || kept.Range().From != whole.Tape.Range().To+26 {
		t.Errorf("%v cover %v", parts, kept.Range())
	}
	replaysAlike(t, f)
}

func TestALiveRunResealsWhenADocumentArrives(t *testing.T) {
	t.Parallel()
	chain := everyKind(80)
	node := sim.NewLive(chain, 60, 5)
	var gatewayDown atomic.Bool
	gatewayDown.Store(true)
	f := follower(simNest(t, chain, "seal_span = 20\nseal_rows = 150"), Transport(func(r *http.Request) (*http.Response, error) {
		if r.Method == http.MethodGet && gatewayDown.Load() {
			return sim.Respond(r, http.StatusGatewayTimeout, nil), nil
		}
		return node.RoundTrip(r)
	}))
	f.Settings.IPFSDeadline = time.Second
	waiting := func() int { return len(f.Nest.Unresolved(allRows(t, f.FS, data, f.Nest), 0, 60)) }
	Must(follow(f, func(int) bool { return false }))(t)
	if !Must(segment.Open(f.FS, data))(t).Summary().Incomplete || waiting() < 3 {
		t.Fatal("no sealed row waits")
	}
	Must(follow(f, func(n int) bool {
		if gatewayDown.Store(n < 3); n == 3 {
			node.Grow(5)
		}
		return n < 300 && waiting() > 0
	}))(t)
	equalsBackfill(t, f, finalNode(node), 65)
	replaysAlike(t, f)
}

func TestEntitiesNeverKeepAForkThatWasLostWhileDown(t *testing.T) {
	t.Parallel()
	chain := sim.New(sim.Config{Seed: 1, Workload: sim.ERC20, Blocks: 200, Events: 600})
	node, files := sim.NewLive(chain, 20, 5), chain.Nest("")
	files[nest.EntitiesFile] = `entities = [{name = "total", sql = "total.sql", key = ["address"], max_rows = 10}]`
	files["total.sql"] = "SELECT address, max(block_hash) AS hash, sum(value_big) AS sum FROM token__transfer GROUP BY 1"
	f := follower(Must(nest.Load(files))(t), node)
	f.FS, f.Data, f.Tapes.Dir, f.Settings.Window = vfs.Default, t.TempDir(), t.TempDir(), 30
	Must(follow(f, func(int) bool { return false }))(t)
	node.Reorg(4, 150)
	ctx, stop := context.WithCancel(background)
	defer stop()
	crashed := t.TempDir()
	f.Status = func(s indexer.Status) {
		if s.Next > 30 && ctx.Err() == nil {
			Check(t, os.CopyFS(crashed, os.DirFS(f.Data)))
			stop()
		}
	}
	Check(t, live.Follow(ctx, f))
	dir := t.TempDir()
	Check(t, files.WriteTo(dir))
	mynah(t, 0, "verify", "entities", "--dir", dir, "--data", crashed)
	if out := mynah(t, 0, "parity", "--dir", dir, "--data", f.Data, "--replay", f.Tapes.Dir); !strings.Contains(out, "parity of token__transfer") {
		t.Error("the hot rows were not compared:", out)
	}
}

func TestADepthNeverStandsInForATagThatHasAnswered(t *testing.T) {
	t.Parallel()
	chain := sim.New(sim.Config{Seed: 1, Workload: sim.ERC20, Blocks: 200, Events: 200})
	node := sim.NewLive(chain, 100, 50)
	var broken atomic.Bool
	f := follower(simNest(t, chain, ""), EditAnswers(node, func(request, answer string) string {
		if broken.Load() && strings.Contains(request, "finalized") {
			return `{"jsonrpc":"2.0",` + idPattern.FindString(request) + `,"result":null}`
		}
		return answer
	}))
	_, err := follow(f, func(n int) bool { broken.Store(true); node.Grow(1); return n < 100 })
	WantError(t, err, "stopped giving the finalized block")
}
