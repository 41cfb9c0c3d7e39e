package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/mynah-indexer/mynah/ci/revision"
)

// ErrNoBuild means that a side of a comparison is neither a mynah binary nor a revision of mynah.
var ErrNoBuild = errors.New("no such build")

// Resolve returns the binary that a name stands for. An empty name is the running
// binary. Any other is a file, or else a revision of mynah in the git repository
// that holds the current folder, which is then built inside scratch.
func Resolve(ctx context.Context, name, scratch string) (string, error) {
	if name == "" {
		return os.Executable()
	}

	binary, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	info, err := os.Stat(binary)
	if err != nil || !info.Mode().IsRegular() {
		return buildRevision(ctx, name, scratch)
	}

	version, err := exec.CommandContext(ctx, binary, "version").Output()
	if err != nil || !bytes.HasPrefix(version, []byte("mynah")) {
		return "", fmt.Errorf("%w: %s is no mynah binary that runs here", ErrNoBuild, name)
	}
	return binary, nil
}

func buildRevision(ctx context.Context, name, scratch string) (string, error) {
	found, err := revision.Find(ctx, ".", name)
	if err != nil {
		return "", err
	}
	if !found.IsMynah(ctx) {
		return "", fmt.Errorf("%w: %s is a revision of another repository than mynah's", ErrNoBuild, name)
	}

	tree, err := found.Checkout(ctx, scratch)
	if err != nil {
		return "", err
	}

	binary := filepath.Join(tree.Dir, "mynah")
	cmd := exec.CommandContext(ctx, "go", "build", "-trimpath", "-o", binary, "./"+revision.MainPackage)
	cmd.Dir = tree.Dir
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w: %s", name, err, out)
	}
	return binary, nil
}
