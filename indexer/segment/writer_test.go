package segment

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"pgregory.net/rapid"

	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/env"
)

func TestCutsFallAtSpansAndWhereTheyAreFull(t *testing.T) {
	t.Parallel()
	files := vfs.NewMem()
	Check(t, sealThrough(files, tokenNest(t, "seal_span = 10\nseal_rows = 7"), 15))

	var got []string
	for _, cut := range Must(Open(files, dir))(t).Cuts {
		got = append(got, fmt.Sprint(cut.From, cut.To, cut.Rows, cut.Provisional))
	}
	want := []string{"0 3 8 false", "4 7 8 false", "8 9 4 false", "10 13 8 false", "14 15 4 true"}
	if !slices.Equal(got, want) {
		t.Errorf("the cuts are %q", got)
	}
}

func TestBytesDoNotDependOnBatchesRestartsOrCores(t *testing.T) {
	t.Parallel()
	const last = 25
	n := tokenNest(t, "seal_span = 10\nseal_rows = 7")
	clean := vfs.NewMem()
	Check(t, sealThrough(clean, n, last))
	want := tree(t, clean, dir)

	rapid.Check(t, func(r *rapid.T) {
		files := vfs.NewMem()
		for next := uint64(0); next <= last; {
			Check(r, withStore(files, n, func(store *Store) error {
				w := Must(NewWriter(store, env.NoJournal{}, n, rapid.Bool().Draw(r, "parallel")))(r)
				for more := true; more && next <= last; more = rapid.Bool().Draw(r, "more") {
					to := rapid.Uint64Range(next, last).Draw(r, "to")
					Check(r, w.Append(transfers(n, next, to, 2)))
					next = to + 1
				}
				return w.Finish(true)
			}))
		}
		sameTree(t, "after restarts", tree(r, files, dir), want)
	})
}

// failingJournal cannot make the answers above a block durable.
type failingJournal struct {
	env.NoJournal
	below uint64
}

var errJournal = errors.New("the tape cannot be synced")

func (j failingJournal) Sync(next uint64) error {
	if next > j.below {
		return errJournal
	}
	return nil
}

func TestNoRowIsCommittedBeforeItsTape(t *testing.T) {
	t.Parallel()
	n := tokenNest(t, "seal_span = 10")
	files := vfs.NewMem()
	Check(t, withStore(files, n, func(store *Store) error {
		w := Must(NewWriter(store, failingJournal{below: 20}, n, false))(t)
		if err := w.Append(transfers(n, 0, 39, 2)); !errors.Is(err, errJournal) || w.Committed() != 20 {
			t.Errorf("blocks below %d are committed, and the error is %v", w.Committed(), err)
		}
		return nil
	}))

	clean := vfs.NewMem()
	Check(t, sealThrough(clean, n, 19))
	sameTree(t, "after the failure", tree(t, files, dir), tree(t, clean, dir))
}

func TestAdoptingCutsEqualsSealingThem(t *testing.T) {
	t.Parallel()
	n := tokenNest(t, "seal_span = 10")
	theirs := vfs.NewMem()
	Check(t, sealThrough(theirs, n, 34))
	source := Must(Open(theirs, dir))(t)

	ours := vfs.NewMem()
	Check(t, sealThrough(ours, n, 14))
	Check(t, withStore(ours, n, func(store *Store) error {
		return store.Adopt(source.Manifest, source.Cuts[1:], func(s Segment, file io.Writer) error {
			_, err := file.Write(Must(source.Bytes(s))(t))
			return err
		})
	}))
	sameTree(t, "after adopting", tree(t, ours, dir), tree(t, theirs, dir))

	joined := source.Part(source.Cuts[:2])
	joined.Append(source.Part(source.Cuts[2:]))
	if count, digest := joined.Totals(); count != 70 || digest != source.Digest {
		t.Errorf("the parts add up to %d rows with digest %s", count, digest)
	}
}
