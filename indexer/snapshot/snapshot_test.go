package snapshot_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/harness/testkit/fixture"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

func tokenChain(t *testing.T) (*sim.Chain, *nest.Nest) {
	chain := sim.New(sim.Config{Seed: 1, Workload: sim.ERC20, Blocks: 100, Events: 500})
	return chain, Must(nest.Load(chain.Nest("seal_span = 10")))(t)
}

func sealedDataset(t *testing.T, to uint64) *snapshot.Source {
	chain, n := tokenChain(t)
	data, _ := fixture.Backfill(t, fixture.Run{Nest: n, Node: sim.Node{Chain: chain}, To: &to})
	return snapshot.New(vfs.Default, data, n)
}

func take(t *testing.T, ctx context.Context, source *snapshot.Source) *snapshot.Snapshot {
	snap := Must(source.Take(ctx))(t)
	t.Cleanup(snap.Release)
	return snap
}

func countRows(snap *snapshot.Snapshot) (count int, err error) {
	err = snap.Read(snap.From, snap.Next-1, snapshot.AllTables, func(batch *rows.Batch) error {
		count += batch.Len()
		return nil
	})
	return count, err
}

func TestEachRowIsSeenOnceWhileTheWriterSeals(t *testing.T) {
	t.Parallel()
	chain, n := tokenChain(t)
	rowsBelow := []int{0, 0}
	for block := uint64(1); block <= 60; block++ {
		expected := chain.Expected(block)
		rowsBelow = append(rowsBelow, rowsBelow[block]+len(expected["token__transfer"])+len(expected["token__approval"]))
	}

	follower := fixture.Follow(t, n, sim.NewLive(chain, 12, 3))
	asAnotherProcess := snapshot.New(vfs.Default, follower.Data, n)
	for range 12 {
		follower.Node.Grow(4)
		for _, source := range []*snapshot.Source{follower.Source, asAnotherProcess} {
			Check(t, source.With(t.Context(), func(snap *snapshot.Snapshot) error {
				count, err := countRows(snap)
				if err == nil && count != rowsBelow[snap.Next] {
					t.Errorf("%+v has %d rows, not %d", snap.Provenance(), count, rowsBelow[snap.Next])
				}
				return err
			}))
		}
		follower.AwaitHead()
	}
}

func TestAnOvertakenReadIsTriedAgain(t *testing.T) {
	t.Parallel()
	source := sealedDataset(t, 15)
	longer := sealedDataset(t, 18)

	var ends []uint64
	Check(t, source.With(t.Context(), func(snap *snapshot.Snapshot) error {
		ends = append(ends, snap.Next-1)

		// This does what a commit does that replaces the provisional tail.
		if len(ends) == 1 {
			folder := filepath.Join(source.Dir(), segment.Folder)
			Check(t, os.RemoveAll(folder))
			Check(t, os.Rename(filepath.Join(longer.Dir(), segment.Folder), folder))
		}
		_, err := countRows(snap)
		return err
	}))
	if len(ends) != 2 || ends[1] != 18 {
		t.Errorf("the reads ended at %v", ends)
	}
}

func TestAFileThatChangesAfterItsCheckIsCaught(t *testing.T) {
	t.Parallel()
	source := sealedDataset(t, 15)
	snap := take(t, t.Context(), source)
	file := snap.Segments("token__transfer", 3, 3)[0]
	Eventually(t, "the check to be remembered", func() bool {
		Check(t, snap.Check(file))
		_, err := os.Stat(filepath.Join(source.Dir(), "checked.json"))
		return err == nil
	})

	data := ReadFile(t, snap.Sealed.Path(file))
	data[len(data)/2] ^= 1
	Check(t, os.WriteFile(snap.Sealed.Path(file), data, 0o644))

	restarted := take(t, t.Context(), snapshot.New(vfs.Default, source.Dir(), nil))
	for _, s := range []*snapshot.Snapshot{snap, restarted} {
		if err := s.Check(file); !errors.Is(err, segment.ErrDamaged) {
			t.Error(err)
		}
	}
}

// slowMirror brings back a file that was moved aside, once it is told to.
type slowMirror struct {
	path            string
	started, finish chan struct{}
	fetches         atomic.Int32
}

func (*slowMirror) Refresh(context.Context) error { return nil }

func (m *slowMirror) Fetch(context.Context, segment.Segment) error {
	if m.fetches.Add(1) == 1 {
		close(m.started)
	}
	<-m.finish
	return os.Rename(m.path+".aside", m.path)
}

func TestADownloadHoldsUpOnlyThoseWhoNeedItsFile(t *testing.T) {
	t.Parallel()
	source := sealedDataset(t, 15)
	snap := take(t, t.Context(), source)
	files := snap.Segments("token__transfer", 1, 15)
	mirror := &slowMirror{path: snap.Sealed.Path(files[0]), started: make(chan struct{}), finish: make(chan struct{})}
	source.Mirror = mirror
	Check(t, os.Rename(mirror.path, mirror.path+".aside"))

	var readers sync.WaitGroup
	for range 3 {
		readers.Go(func() { Report(t, snap.Check(files[0])) })
	}
	<-mirror.started

	Report(t, snap.Check(files[1]))
	ctx, cancel := context.WithCancel(t.Context())
	impatient := take(t, ctx, source)
	cancel()
	if err := impatient.Check(files[0]); !errors.Is(err, context.Canceled) {
		t.Errorf("a reader that gave up got %v", err)
	}

	close(mirror.finish)
	readers.Wait()
	if fetches := mirror.fetches.Load(); fetches != 1 {
		t.Errorf("the file was fetched %d times", fetches)
	}
}
