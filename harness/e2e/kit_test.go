package e2e

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/google/go-cmp/cmp"

	"github.com/mynah-indexer/mynah/harness/internal/live"
	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/disk"
	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify"
	"github.com/mynah-indexer/mynah/verify/replay"
)

const data = "/data"

var background = context.Background()

func simNest(t Failer, chain *sim.Chain, settings string) *nest.Nest {
	return Must(nest.Load(chain.Nest(settings)))(t)
}

// liveRun is a backfill into memory that waits for nothing.
func liveRun(n *nest.Nest, transport http.RoundTripper) live.Options {
	o := live.Options{Nest: n, Data: data, Settings: indexer.DefaultSettings(), Transport: transport, FS: vfs.NewMem(), Clock: &env.SkippingClock{}}
	o.Settings.Endpoints, o.Settings.Gateways = []string{"http://a"}, []string{"http://a"}
	return o
}

func replayRun(t Failer, path string) replay.Options {
	tape := Must(tapes.Read(path, strings.NewReader(string(ReadFile(t, path))), Must(os.Stat(path))(t).Size()))(t)
	return replay.Options{Tape: tape, Nest: Must(replay.Nest(tape))(t), Data: data, Settings: indexer.DefaultSettings(), FS: vfs.NewMem()}
}

func newTape(t Failer, dir string) string {
	return filepath.Join(Must(os.MkdirTemp(dir, ""))(t), "t.tape")
}

func record(t Failer, ctx context.Context, o live.Options, tape string) (indexer.Result, error) {
	o.Recorder = Must(tapes.Append(tape))(t)
	result, err := live.Backfill(ctx, o)
	return result, errors.Join(err, o.Recorder.Close())
}

// hashes returns the hash of every file in a dataset's segments folder.
func hashes(t Failer, files vfs.FS, dir string) map[string]string {
	all := map[string]string{}
	var walk func(name string)
	walk = func(name string) {
		path := files.PathJoin(dir, segment.Folder, name)
		if info, err := files.Stat(path); err == nil && info.IsDir() {
			for _, entry := range Must(files.List(path))(t) {
				walk(files.PathJoin(name, entry))
			}
		} else if err == nil {
			all[name] = fmt.Sprintf("%x", sha256.Sum256(Must(disk.ReadFile(files, path))(t)))
		}
	}
	walk("")
	return all
}

func sameBytes(t Failer, what string, want map[string]string, files vfs.FS) {
	t.Helper()
	if diff := cmp.Diff(want, hashes(t, files, data)); diff != "" || len(want) == 0 {
		t.Fatalf("%s: other bytes in %v:\n%s", what, slices.Collect(maps.Keys(want))[:min(len(want), 1)], diff)
	}
}

// cleanRun backfills from an honest node, checks the rows against the
// generator's, and returns the hashes that any other run must give.
func cleanRun(t Failer, chain *sim.Chain, n *nest.Nest, from, to *uint64) map[string]string {
	t.Helper()
	o := liveRun(n, sim.Node{Chain: chain})
	o.From, o.Settings.To = from, to
	Must(live.Backfill(background, o))(t)
	if err := chain.CheckDataset(Must(segment.Open(o.FS, data))(t)); err != nil {
		t.Fatalf("%v", err)
	}
	return hashes(t, o.FS, data)
}

func text(t Failer, r *reports.Report) string {
	var out strings.Builder
	Check(t, r.WriteText(&out))
	return out.String()
}

func passes(t Failer, r *reports.Report) {
	t.Helper()
	if r.Status != reports.Pass {
		t.Fatalf("%s", text(t, r))
	}
}

// pathsAgree replays a tape on all paths, and checks them against the live run's bytes.
func pathsAgree(t Failer, tape string, want map[string]string) {
	t.Helper()
	o := verify.PathsOptions{Options: replayRun(t, tape)}
	r, err := verify.Paths(background, o)
	if err != nil {
		t.Fatalf("%v", err)
	}
	if r.Status == reports.Fail || !maps.Equal(want, hashes(t, o.FS, data+"/hot")) {
		t.Fatalf("the replays differ from each other or from the recording:\n%s", text(t, r))
	}
	if d := Must(segment.Open(o.FS, data+"/hot"))(t); d.Rows > 0 {
		passes(t, builtinParity(t, o.Options, d))
	}
}
