package demo

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/nest"
)

var someNest = nest.Bundle{"nest.toml": "ours", "abis/token.json": "[]"}

func TestASecondDemoRemovesOnlyWhatTheFirstWrote(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	Check(t, prepareFolder(dir, someNest))
	Check(t, nest.Bundle{tapeName: "old", "data/file": "old", "notes.txt": "mine", "abis/other.json": "mine"}.WriteTo(dir))

	Check(t, prepareFolder(dir, someNest))

	for name, wanted := range map[string]bool{tapeName: false, dataName: false, "nest.toml": true, "notes.txt": true, "abis/other.json": true} {
		if _, err := os.Stat(filepath.Join(dir, name)); (err == nil) != wanted {
			t.Errorf("%s should be there: %t; got %v", name, wanted, err)
		}
	}
}

func TestAFolderOfTheUsersIsLeftAlone(t *testing.T) {
	t.Parallel()
	for name, files := range map[string]nest.Bundle{
		"never a demo's": {tapeName: "mine"},
		"an edited nest": {tapeName: "mine", marker: "", "nest.toml": "edited"},
	} {
		dir := t.TempDir()
		Check(t, files.WriteTo(dir))

		if _, refused := errors.AsType[*OccupiedError](prepareFolder(dir, someNest)); !refused {
			t.Errorf("%s: the folder was taken", name)
		}
		if got := string(Must(os.ReadFile(filepath.Join(dir, tapeName)))(t)); got != "mine" {
			t.Errorf("%s: the tape holds %q", name, got)
		}
	}
}
