package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// ErrNoBuild means that a side of a comparison is neither a binary nor a revision.
var ErrNoBuild = errors.New("no such build")

// Resolve returns the binary that a name stands for: this one if the name is
// empty, a file, or else a revision of the git repository in the current folder.
func Resolve(ctx context.Context, name, scratch string) (string, error) {
	if name == "" {
		return os.Executable()
	}
	binary, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(binary); err == nil && info.Mode().IsRegular() {
		if out, _ := exec.CommandContext(ctx, binary, "version").Output(); !bytes.HasPrefix(out, []byte("mynah")) {
			return "", fmt.Errorf("%w: %s is no mynah binary that runs here", ErrNoBuild, name)
		}
		return binary, nil
	}
	commit, err := exec.CommandContext(ctx, "git", "rev-parse", "--verify", "--quiet", "--end-of-options", name+"^{commit}").Output()
	if err != nil {
		return "", fmt.Errorf("%w: %q is neither a mynah binary nor a revision of a git repository here", ErrNoBuild, name)
	}
	dir, err := os.MkdirTemp(scratch, "build-")
	if err != nil {
		return "", err
	}
	const script = `git -C "$(git rev-parse --show-toplevel)" archive "$1" | tar -x -C "$2" && cd "$2" && go build -trimpath -o mynah ./harness/cmd/mynah`
	if out, err := exec.CommandContext(ctx, "sh", "-c", script, "sh", string(bytes.TrimSpace(commit)), dir).CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w: %s", name, err, out)
	}
	return filepath.Join(dir, "mynah"), nil
}
