package overlay

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/mynah-indexer/mynah/harness/testkit"
)

func TestAnEditNeedsExactlyOnePlace(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "a.go")
	Check(t, os.WriteFile(file, []byte("one two two"), 0o644))

	if got := Must(Apply(file, Edit{Old: "one", New: "1"}))(t); got != "1 two two" {
		t.Errorf("got %q", got)
	}

	_, err := Apply(file, Edit{Old: "two"})
	WantError(t, err, "2 times")
	_, err = Apply(file, Edit{Old: "three"})
	WantError(t, err, "0 times")
}
