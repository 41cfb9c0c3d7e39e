package hot

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"pgregory.net/rapid"

	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/disk"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

const dir, owner = "/data", "nest/1/10"

var schemas = []*rows.Schema{
	rows.NewSchema("notes", []rows.Field{{Name: "block_number", Type: rows.Uint}, {Name: "text", Type: rows.String}}),
}

// notes returns the blocks from to to, each with one row of the given text.
func notes(from, to uint64, text string) *rows.Batch {
	batch := rows.NewBatch(schemas)
	batch.From, batch.To = from, to
	for block := from; block <= to; block++ {
		batch.Tables[0].Columns[0].AddWord(block)
		batch.Tables[0].Columns[1].AddString(text)
	}
	return batch
}

func link(block uint64, text string) evm.Link {
	l := evm.Link{Number: block}
	copy(l.Hash[:], text)
	return l
}

func appendFinal(s *Store, from, to uint64, text string) error {
	c := s.Begin()
	c.Append(notes(from, to, text), true)
	return c.Commit(true)
}

// contents returns the text of every stored block, also of any outside the store's range.
func contents(t Failer, v *View) map[uint64]string {
	found := map[uint64]string{}
	Check(t, v.Read(schemas, 0, 1<<40, func(batch *rows.Batch) error {
		for row, block := range batch.Tables[0].Blocks() {
			found[block] = string(batch.Tables[0].Columns[1].Text(row))
		}
		return nil
	}))
	return found
}

func openStore(t *testing.T, files vfs.FS) *Store {
	s := Must(Open(files, dir, owner, 10))(t)
	t.Cleanup(func() { Check(t, s.Close()) })
	return s
}

// model is what a store must hold.
type model struct {
	store               *Store
	files               *vfs.MemFS
	texts               map[uint64]string
	from, unfinal, next uint64
	forks               int
}

func (m *model) change(t *rapid.T, edit func(*Change)) {
	c := m.store.Begin()
	edit(c)
	Check(t, c.Commit(true))
}

func (m *model) append(t *rapid.T) {
	m.forks++
	text := fmt.Sprint("fork ", m.forks)
	final := m.unfinal == m.next && rapid.Bool().Draw(t, "final")
	batch := notes(m.next, m.next+rapid.Uint64Range(0, 4).Draw(t, "more"), text)

	for block := batch.From; block <= batch.To; block++ {
		m.texts[block] = text
	}
	m.next = batch.To + 1
	if final {
		m.unfinal = m.next
	}
	m.change(t, func(c *Change) { c.Append(batch, final) })
}

func (m *model) rollback(t *rapid.T) {
	before := m.store.State
	m.next = rapid.Uint64Range(m.from, m.next).Draw(t, "from")
	losesFinalRows := m.next < m.unfinal
	m.unfinal = min(m.unfinal, m.next)
	m.change(t, func(c *Change) { c.Rollback(m.next) })

	if m.store.Epoch == before.Epoch || (m.store.FinalEpoch != before.FinalEpoch) != losesFinalRows {
		t.Fatalf("the epochs went from %+v to %+v", before, m.store.State)
	}
}

func (m *model) finalize(t *rapid.T) {
	m.unfinal = rapid.Uint64Range(m.unfinal, m.next).Draw(t, "below")
	m.change(t, func(c *Change) { c.Finalize(link(m.unfinal-1, "")) })
}

func (m *model) seal(t *rapid.T) {
	m.from = rapid.Uint64Range(m.from, m.unfinal).Draw(t, "below")
	Check(t, m.store.DropBelow(m.from))
}

func (m *model) losePower(t *rapid.T) {
	m.files = m.files.CrashClone(vfs.CrashCloneCfg{})
	Check(t, m.store.Close())
	m.store = Must(Open(m.files, dir, owner, m.from))(t)
}

func (m *model) check(t *rapid.T) {
	maps.DeleteFunc(m.texts, func(block uint64, _ string) bool { return block < m.from || block >= m.next })
	s := m.store
	if s.From != m.from || s.Unfinal != m.unfinal || s.Next != m.next {
		t.Fatalf("the state is %+v, not %d, %d and %d", s.State, m.from, m.unfinal, m.next)
	}
	if got := contents(t, &s.View); !maps.Equal(got, m.texts) {
		t.Fatalf("the store has %v, not %v", got, m.texts)
	}
}

func TestTheStoreFollowsAModelThroughReorgsAndPowerLosses(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		m := &model{files: vfs.NewCrashableMem(), texts: map[uint64]string{}, from: 10, unfinal: 10, next: 10}
		Check(t, disk.MakeDir(m.files, dir))
		m.store = Must(Open(m.files, dir, owner, m.from))(t)
		defer func() { Check(t, m.store.Close()) }()

		steps := []func(*rapid.T){m.append, m.append, m.append, m.rollback, m.finalize, m.seal, m.losePower}
		for range 12 {
			steps[rapid.IntRange(0, len(steps)-1).Draw(t, "step")](t)
			m.check(t)
		}
	})
}

func TestBlocksOutOfOrderChangeNothing(t *testing.T) {
	t.Parallel()
	s := openStore(t, vfs.NewMem())
	WantError(t, appendFinal(s, 11, 12, "a"), "block 11 arrived where block 10 was due")
	if s.Next != 10 || len(contents(t, &s.View)) != 0 {
		t.Errorf("the store has moved to %+v", s.State)
	}
}

func TestViewsKeepTheirMoment(t *testing.T) {
	t.Parallel()
	files := vfs.NewMem()
	if view := Must(Peek(t.Context(), files, dir))(t); view != nil {
		t.Fatal("there is a view of no store")
	}

	s := openStore(t, files)
	Check(t, appendFinal(s, 10, 11, "old"))
	Check(t, s.db.Flush())
	views := []*View{Must(s.Snapshot())(t), Must(Peek(t.Context(), files, dir))(t)}

	// The compaction deletes the table that the views read.
	c := s.Begin()
	c.Replace(notes(10, 11, "new"))
	Check(t, c.Commit(true))
	Check(t, s.db.Compact(t.Context(), []byte{0}, []byte{0xff}, false))

	for _, view := range views {
		if got := contents(t, view); !maps.Equal(got, map[uint64]string{10: "old", 11: "old"}) || view.Epoch == s.Epoch {
			t.Errorf("a view has %v and %+v", got, view.State)
		}
		Check(t, view.Release())
	}
}

func TestALongReadComesInBatchesWithoutGaps(t *testing.T) {
	t.Parallel()
	s := openStore(t, vfs.NewMem())
	Check(t, appendFinal(s, 10, 14, strings.Repeat("x", 1<<20)))

	var got []string
	Check(t, s.Read(schemas, 10, 20, func(batch *rows.Batch) error {
		got = append(got, fmt.Sprintf("%d-%d: %d", batch.From, batch.To, batch.Len()))
		return nil
	}))
	if want := []string{"10-11: 2", "12-13: 2", "14-20: 1"}; !slices.Equal(got, want) {
		t.Errorf("the batches are %q", got)
	}
}

func TestEntitiesAreStoredAndDroppedByName(t *testing.T) {
	t.Parallel()
	s := openStore(t, vfs.NewMem())
	c := s.Begin()
	for _, name := range []string{"sum", "sums"} {
		writes := s.NewWrites(false)
		row := slices.Concat(AppendCell(nil, []byte(name)), AppendCell(nil, nil), AppendCell(nil, []byte{}))
		Check(t, writes.Set(AppendCell(OutputPrefix(name), []byte("key")), row, nil))
		c.SetEntity(Entity{Name: name, Rows: 1}, writes)
	}
	Check(t, c.Commit(true))
	c = s.Begin()
	c.DropEntity("sum")
	Check(t, c.Commit(true))

	var got []string
	for _, name := range []string{"sum", "sums"} {
		Check(t, s.EntityRows(name, nil, func(_ []byte, cells [][]byte) (bool, error) {
			got = append(got, fmt.Sprintf("%s %t %t", cells[0], cells[1] == nil, cells[2] == nil))
			return true, nil
		}))
	}
	entities := Must(s.Entities())(t)
	if !slices.Equal(got, []string{"sums true false"}) || len(entities) != 1 || entities["sums"].Rows != 1 {
		t.Errorf("the rows are %q and the entities %v", got, entities)
	}
}

func TestAFullDiskIsAnErrorAndLosesNoCommittedRow(t *testing.T) {
	t.Parallel()
	files := vfs.NewMem()
	var full atomic.Bool
	s := Must(Open(errorfs.Wrap(files, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if full.Load() && op.Kind == errorfs.OpFileWrite {
			return syscall.ENOSPC
		}
		return nil
	})), dir, owner, 10))(t)
	Check(t, appendFinal(s, 10, 10, "kept"))

	full.Store(true)
	for _, err := range []error{appendFinal(s, 11, 11, "lost"), s.Close()} {
		if !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("the error is %v", err)
		}
	}
	if got := contents(t, &openStore(t, files).View); !maps.Equal(got, map[uint64]string{10: "kept"}) {
		t.Errorf("the store has %v", got)
	}
}

func TestPebblesErrorsAreLoggedAndExplainALaterFailure(t *testing.T) {
	t.Parallel()
	var log strings.Builder
	b := newBreaker(slog.New(slog.NewTextHandler(&log, nil)))
	writerOptions(vfs.NewMem(), b).Logger.Errorf("table %d is unreadable", 7)
	if !strings.Contains(log.String(), "table 7 is unreadable") {
		t.Errorf("the log is %q", &log)
	}
	WantError(t, b.guard(func() error { panic("no memtable") }), "no memtable", "table 7 is unreadable")
}

func TestOpenDropsOnlyItsOwnRows(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		owner   string
		from    uint64
		refused bool
		left    int
	}{
		{owner: owner, from: 12, left: 3},
		{owner: owner, from: 20},
		{owner: "nest/2/10", from: 10},
		{owner: "other/1/10", from: 10, refused: true, left: 5},
		{owner: "nest/1/11", from: 11, refused: true, left: 5},
	} {
		files := vfs.NewMem()
		s := Must(Open(files, dir, owner, 10))(t)
		Check(t, appendFinal(s, 10, 14, "a"))
		Check(t, s.Close())

		s, err := Open(files, dir, c.owner, c.from)
		if !errors.Is(err, ErrForeign) {
			Check(t, err)
			Check(t, s.Close())
		}
		view := Must(Peek(t.Context(), files, dir))(t)
		if left := len(contents(t, view)); (err != nil) != c.refused || left != c.left {
			t.Errorf("%+v: %d blocks are left, and the error is %v", c, left, err)
		}
		Check(t, view.Release())
	}
}

func TestOpenLeavesOtherProgramsDataAlone(t *testing.T) {
	t.Parallel()
	files := vfs.NewMem()
	Check(t, disk.MakeDir(files, "/logs/hot"))
	Check(t, disk.WriteFile(files, "/logs/hot/000001.log", []byte("mine")))
	db := Must(pebble.Open("/database/hot", &pebble.Options{FS: files}))(t)
	Check(t, db.Set([]byte("key"), []byte("mine"), pebble.Sync))
	Check(t, db.Close())

	for _, dir := range []string{"/logs", "/database"} {
		if _, err := Open(files, dir, owner, 10); !errors.Is(err, ErrForeign) {
			t.Errorf("%s: the error is %v", dir, err)
		}
	}

	view := Must(Peek(t.Context(), files, "/database"))(t)
	value := Must(get(view.reader, []byte("key")))(t)
	Check(t, view.Release())
	log := Must(disk.ReadFile(files, "/logs/hot/000001.log"))(t)
	if string(value) != "mine" || string(log) != "mine" {
		t.Errorf("the value is %q and the file %q", value, log)
	}
}

func TestRemoveDeletesAStoreButNoOtherFile(t *testing.T) {
	t.Parallel()
	for usersFile, want := range map[string][]string{"hot.old": {"hot.old"}, "hot/notes.txt": {"hot"}} {
		files := vfs.NewMem()
		s := Must(Open(files, dir, owner, 10))(t)
		Check(t, appendFinal(s, 10, 14, "a"))
		Check(t, s.db.Flush())
		Check(t, s.Close())
		Check(t, disk.WriteFile(files, dir+"/"+usersFile, nil))

		Check(t, Remove(files, dir))
		Must(files.Stat(dir + "/" + usersFile))(t)
		if got := Must(files.List(dir))(t); !slices.Equal(got, want) {
			t.Errorf("beside %s the folder holds %q", usersFile, got)
		}
	}
}
