package disk_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/disk"
)

func TestAPowerLossLeavesTheOldContentsOrTheNew(t *testing.T) {
	t.Parallel()
	const folder, path = "/a/b", "/a/b/file"
	memory := vfs.NewCrashableMem()
	Check(t, disk.MakeDir(memory, folder))
	Check(t, disk.Replace(memory, path, []byte("old")))

	var crashes []*vfs.MemFS
	random := rand.New(rand.NewPCG(1, 1))
	crashing := errorfs.Wrap(memory, errorfs.InjectorFunc(func(errorfs.Op) error {
		for _, kept := range []int{0, 50, 50, 100} {
			crashes = append(crashes, memory.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: kept, RNG: random}))
		}
		return nil
	}))
	Check(t, disk.Replace(crashing, path, []byte("new")))

	for i, files := range crashes {
		Check(t, disk.AbandonReplace(files, path))
		contents := string(Must(disk.ReadFile(files, path))(t))
		names := Must(files.List(folder))(t)
		if (contents != "old" && contents != "new") || !slices.Equal(names, []string{"file"}) {
			t.Errorf("crash %d leaves %q in a folder with %q", i, contents, names)
		}
	}

	afterwards := memory.CrashClone(vfs.CrashCloneCfg{})
	if contents := Must(disk.ReadFile(afterwards, path))(t); string(contents) != "new" {
		t.Errorf("a power loss after the end leaves %q", contents)
	}
}
