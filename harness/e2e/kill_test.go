package e2e

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/google/go-cmp/cmp"

	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// victim is a nest whose indexer is killed again and again.
type victim struct {
	*testing.T
	random *rand.Rand
	node   *sim.Live
	dir    string
	url    string
	asked  chan struct{}
	kills  int
	// final is the first block that was not final, as of the last kill.
	final uint64
}

const killedSettings = "seal_span = 40\nseal_rows = 150"

func newVictim(t *testing.T, seed, head uint64) *victim {
	chain := sim.New(sim.Config{Seed: seed, Workload: sim.Mixed, Blocks: 240, Events: 1200, Pairs: 12})
	chain.Remember = true
	v := &victim{T: t, random: rand.New(rand.NewPCG(seed, 1)), node: sim.NewLive(chain, head, 6), dir: t.TempDir(), asked: make(chan struct{}, 1)}
	Check(t, chain.Nest(killedSettings).WriteTo(v.dir))
	server := httptest.NewServer(tapes.Handler(Transport(func(r *http.Request) (*http.Response, error) {
		select {
		case v.asked <- struct{}{}:
		default:
		}
		return v.node.RoundTrip(r)
	})))
	t.Cleanup(server.Close)
	v.url = server.URL
	return v
}

func (v *victim) start(args ...string) (*exec.Cmd, chan error) {
	cmd, ended := exec.CommandContext(v.Context(), "mynah", append(args, "--dir", v.dir, "--rpc", v.url, "--window", "9")...), make(chan error, 1)
	cmd.Stderr = &bytes.Buffer{}
	Check(v, cmd.Start())
	go func() { ended <- cmd.Wait() }()
	return cmd, ended
}

// kill ends a process at a random moment after its first request, and reports whether it had finished by then.
func (v *victim) kill(args ...string) (finished bool) {
	cmd, ended := v.start(args...)
	select {
	case <-v.asked:
	case err := <-ended:
		ended <- err
	}
	time.Sleep(time.Duration(v.random.Int64N(int64(time.Duration(40+8*v.kills) * time.Millisecond))))
	_ = cmd.Process.Kill() // it may just have finished
	if err := <-ended; err == nil {
		return true
	} else if cmd.ProcessState.Exited() {
		v.Fatalf("%v: %s", err, cmd.Stderr)
	}
	select {
	case <-v.asked:
	default:
	}
	v.kills++
	if final := v.finalBelow(); final < v.final {
		v.Fatalf("blocks below %d were final, and now only those below %d", v.final, final)
	} else {
		v.final = final
	}
	return false
}

func (v *victim) finalBelow() uint64 {
	snap, err := snapshot.New(vfs.Default, v.dir+"/data", simNest(v, v.node.Node().Chain, killedSettings)).Take(background)
	if err != nil {
		return 0
	}
	snap.Release()
	return snap.Unfinal
}

// check holds the dataset, and both kinds of replay of its tape, against a clean run's bytes.
func (v *victim) check(tape string, to uint64) {
	chain := v.node.Node().Chain
	want := cleanRun(v, chain, simNest(v, chain, killedSettings), nil, &to)
	if got := hashes(v, vfs.Default, v.dir+"/data"); !maps.Equal(want, got) {
		v.Fatalf("after %d kills: %s", v.kills, cmp.Diff(want, got))
	}
	for name, run := range map[string]func(replay.Options) (indexer.Result, error){
		"by content": func(o replay.Options) (indexer.Result, error) {
			o.Settings.To = &to
			return replay.Backfill(background, o)
		},
		"exact": func(o replay.Options) (indexer.Result, error) { return replay.Exact(background, o) },
	} {
		o := replay.Options{Tape: Must(tapes.Open(tape))(v), Nest: simNest(v, chain, killedSettings), Data: data, Settings: indexer.DefaultSettings(), FS: vfs.NewMem()}
		if _, err := run(o); err != nil {
			v.Fatalf("%s: %v", name, err)
		}
		sameBytes(v, name, want, o.FS)
		Check(v, o.Tape.Close())
	}
}

func killBackfills(v *victim) {
	for !v.kill("backfill", "--record", v.dir+"/t.tape", "--to", "200", "--path", string(indexer.Paths[v.kills%3])) {
	}
	v.check(v.dir+"/t.tape", 200)
}

func killFollowers(v *victim) {
	args := []string{"run", "--record", v.dir + "/tapes", "--listen", "127.0.0.1:0", "--poll", "5ms", "--rotate-size", "60kB"}
	for v.node.Node().Tip.Head < 190 {
		if v.node.Reorg(v.random.Uint64N(5), 5+v.random.Uint64N(20)); v.kill(args...) {
			v.Fatal("it ended by itself")
		}
	}
	v.node.Grow(245 - v.node.Node().Tip.Head) // so that the last final block ends a span
	cmd, ended := v.start(args...)
	Eventually(v, "the head", func() bool { return v.finalBelow() == 240 })
	if Check(v, cmd.Process.Signal(syscall.SIGTERM)); <-ended != nil {
		v.Fatal(cmd.Stderr)
	}
	v.check(v.dir+"/tapes", 239)
}

func TestKilledRecordingsLoseNothing(t *testing.T) {
	t.Parallel()
	wanted := QuickOrFull(5, 100)
	for name, c := range map[string]struct {
		head uint64
		kill func(*victim)
	}{"backfill": {210, killBackfills}, "run": {20, killFollowers}} {
		kills := 0
		for seed := uint64(1); kills < wanted && !t.Failed() && seed < 200; seed++ {
			t.Run(fmt.Sprint(name, seed), func(t *testing.T) {
				v := newVictim(t, seed, c.head)
				c.kill(v)
				kills += v.kills
			})
		}
		if t.Logf("%s: %d kills", name, kills); kills < wanted {
			t.Fail()
		}
	}
}
