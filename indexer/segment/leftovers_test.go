package segment

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/nest"
)

const manifestFile = dir + "/segments/manifest.json"

// history takes a dataset through every kind of commit: a first one, tails that
// are replaced, and truncations within a cut, between cuts and to nothing.
func history(files vfs.FS, n *nest.Nest) error {
	steps := []func() error{
		func() error { return sealThrough(files, n, 14) },
		func() error { return sealThrough(files, n, 33) },
		func() error {
			return withStore(files, n, func(s *Store) error { return s.Truncate(20, transfers(n, 20, 24, 2), n) })
		},
		func() error { return withStore(files, n, func(s *Store) error { return s.Truncate(10, nil, n) }) },
		func() error { return withStore(files, n, func(s *Store) error { return s.Truncate(0, nil, n) }) },
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// checkRecovery checks that a reader can use an interrupted dataset, and that
// opening it for writing leaves exactly the files of a run that was not interrupted.
func checkRecovery(t *testing.T, what string, files vfs.FS, n *nest.Nest) {
	t.Helper()
	clean := vfs.NewMem()
	d, err := Open(files, dir)
	if !errors.Is(err, ErrNoDataset) {
		if err != nil {
			t.Fatalf("%s: %v", what, err)
		}
		Check(t, sealThrough(clean, n, d.SealedThrough))
	}

	Check(t, reopen(files, n))
	got := tree(t, files, dir)
	for _, name := range []string{lockName, claimName, claimName + ".tmp"} {
		delete(got, dir+"/"+name)
	}
	sameTree(t, what, got, tree(t, clean, dir+"/segments"))
}

// crashing returns a file system that takes a copy of what a crash would leave before each write.
func crashing(memory *vfs.MemFS, percents []int, crashes *[]*vfs.MemFS) vfs.FS {
	random := rand.New(rand.NewPCG(1, 1))
	return errorfs.Wrap(memory, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind.ReadOrWrite() != errorfs.OpIsWrite {
			return nil
		}
		for _, kept := range percents {
			*crashes = append(*crashes, memory.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: kept, RNG: random}))
		}
		return nil
	}))
}

func TestLeftoversOfACrashAtAnyWriteAreCleared(t *testing.T) {
	t.Parallel()
	n := tokenNest(t, "seal_span = 10")
	var crashes []*vfs.MemFS
	Check(t, history(crashing(vfs.NewCrashableMem(), []int{0, 50, 100}, &crashes), n))
	if len(crashes) < 300 {
		t.Fatalf("there were only %d crashes", len(crashes))
	}

	for i, files := range crashes {
		// Some recoveries are themselves interrupted.
		var again []*vfs.MemFS
		if i < 60 || i%7 == 0 {
			Check(t, reopen(crashing(files, []int{50}, &again), n))
		}
		for j, files := range append(again, files) {
			checkRecovery(t, fmt.Sprintf("crash %d.%d", i, j), files, n)
		}
	}
}

func TestLeftoversOfAFailureAtAnyWriteAreCleared(t *testing.T) {
	t.Parallel()
	n := tokenNest(t, "seal_span = 10")
	for failing := 1; ; failing++ {
		memory := vfs.NewMem()
		writes := 0
		err := history(errorfs.Wrap(memory, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind.ReadOrWrite() != errorfs.OpIsWrite || op.Kind == errorfs.OpFileClose {
				return nil
			}
			writes++
			if writes == failing {
				return syscall.EIO
			}
			return nil
		})), n)
		if writes < failing {
			return
		}
		if !errors.Is(err, syscall.EIO) {
			t.Fatalf("write %d failed, and the error is %v", failing, err)
		}
		checkRecovery(t, fmt.Sprint("write ", failing), memory, n)
	}
}

func TestALostOrDamagedManifestCostsNoFile(t *testing.T) {
	t.Parallel()
	n := tokenNest(t, "seal_span = 10")
	for name, damage := range map[string]func(files vfs.FS, manifest string){
		"missing":   func(files vfs.FS, _ string) { Check(t, files.Remove(manifestFile)) },
		"empty":     func(files vfs.FS, _ string) { put(t, files, manifestFile, "") },
		"no cuts":   func(files vfs.FS, _ string) { put(t, files, manifestFile, `{"format": 1}`) },
		"cut short": func(files vfs.FS, manifest string) { put(t, files, manifestFile, manifest[:len(manifest)/2]) },
		"missing, with the run state": func(files vfs.FS, _ string) {
			Check(t, files.Remove(manifestFile))
			Check(t, files.Remove(dir+"/"+claimName))
		},
	} {
		files := vfs.NewMem()
		Check(t, sealThrough(files, n, 24))
		manifest := tree(t, files, dir)[manifestFile]
		damage(files, manifest)
		damaged := tree(t, files, dir)

		_, readErr := Open(files, dir)
		for _, err := range []error{readErr, sealThrough(files, n, 40), reopen(files, tokenNest(t, "seal_span = 7"))} {
			WantError(t, err, "damaged dataset", "No file has been deleted", "restore the manifest from a backup", "new data folder")
		}
		sameTree(t, name, tree(t, files, dir), damaged)

		put(t, files, manifestFile, manifest)
		Check(t, sealThrough(files, n, 40))
		if d := Must(Open(files, dir))(t); d.Rows != 82 {
			t.Errorf("%s: the restored dataset went on to %d rows", name, d.Rows)
		}
	}
}

func TestAnOlderManifestCostsNoFile(t *testing.T) {
	t.Parallel()
	n := tokenNest(t, "seal_span = 10")
	files := vfs.NewMem()
	Check(t, sealThrough(files, n, 9))
	older := tree(t, files, dir)[manifestFile]
	Check(t, sealThrough(files, n, 39))
	newer := tree(t, files, dir)

	// A run from the older manifest seals a file that is there already, and crashes anywhere.
	put(t, files, manifestFile, older)
	memory := vfs.NewCrashableMem()
	for path, contents := range tree(t, files, dir) {
		put(t, memory, path, contents)
	}
	var crashes []*vfs.MemFS
	Check(t, sealThrough(crashing(memory, []int{100}, &crashes), n, 19))

	for i, files := range append(crashes, memory) {
		Check(t, reopen(files, n))
		put(t, files, manifestFile, newer[manifestFile])
		got := tree(t, files, dir)
		delete(got, dir+"/"+claimName+".tmp")
		sameTree(t, fmt.Sprint("crash ", i), got, newer)
	}
}

func TestAManifestLostAfterACrashCostsNoCommittedFile(t *testing.T) {
	t.Parallel()
	n := tokenNest(t, "seal_span = 10")
	memory := vfs.NewCrashableMem()
	Check(t, sealThrough(memory, n, 14))
	var crashes []*vfs.MemFS
	Check(t, sealThrough(crashing(memory, []int{100}, &crashes), n, 24))

	for i, files := range crashes {
		Check(t, files.Remove(manifestFile))
		before := tree(t, files, dir)
		WantError(t, reopen(files, n), "manifest.json is missing")
		sameTree(t, fmt.Sprint("crash ", i), tree(t, files, dir), before)
	}
}

func TestOtherFilesInTheFolderStay(t *testing.T) {
	t.Parallel()
	n := tokenNest(t, "seal_span = 10")
	files := vfs.NewMem()
	others := map[string]string{
		dir + "/staging/orders.sql":                 "a model",
		dir + "/staging/token__transfer.0":          "a numbered copy",
		dir + "/hot.old/MANIFEST-000001":            "a backup",
		dir + "/segments/README":                    "a note",
		dir + "/segments/token__transfer/x.parquet": "an export",
	}
	for path, contents := range others {
		put(t, files, path, contents)
	}
	Check(t, sealThrough(files, n, 4))

	// These have the names that segments have.
	for _, table := range []string{"token__transfer", "another__dataset"} {
		path := dir + "/segments/" + table + "/0000000000-0000000099-0123abcd.parquet"
		others[path] = "another dataset's rows"
		put(t, files, path, others[path])
	}
	Check(t, history(files, n))

	got := tree(t, files, dir)
	maps.DeleteFunc(got, func(path, _ string) bool { return path == dir+"/"+lockName || path == dir+"/"+claimName })
	sameTree(t, "after a rewind to nothing", got, others)
}

func TestAUsersOwnDatasetJSONIsNotOverwritten(t *testing.T) {
	t.Parallel()
	files := vfs.NewMem()
	put(t, files, dir+"/dataset.json", `{"title": "mine"}`)
	WantError(t, sealThrough(files, tokenNest(t, ""), 4), "dataset.json is damaged or is not mynah's")
	if got := tree(t, files, dir)[dir+"/dataset.json"]; got != `{"title": "mine"}` {
		t.Errorf("the file holds %s", got)
	}
}
