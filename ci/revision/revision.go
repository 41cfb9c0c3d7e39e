// Package revision reads an earlier revision of a git repository. It changes
// nothing in that repository: neither its files nor its index.
package revision

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// ErrUnknown means that a name is no revision of the repository, or that there is no repository.
var ErrUnknown = errors.New("no such revision")

// Revision is a commit of a repository.
type Revision struct {
	// Name is what the user called it.
	Name string

	commit string
	// top is the repository's top folder, with no link in its path.
	top string
}

// Find looks up a name, such as a branch or a commit, in the repository that holds dir.
func Find(ctx context.Context, dir, name string) (Revision, error) {
	top, err := git(ctx, dir, nil, "rev-parse", "--show-toplevel")
	if err != nil {
		return Revision{}, cmp.Or(context.Cause(ctx), fmt.Errorf("%w: %q is not a file, and %s is in no git repository (%w)", ErrUnknown, name, dir, err))
	}

	commit, err := git(ctx, dir, nil, "rev-parse", "--verify", "--quiet", "--end-of-options", name+"^{commit}")
	if err != nil {
		return Revision{}, cmp.Or(context.Cause(ctx), fmt.Errorf("%w: %q is neither a file nor a revision of the git repository %s", ErrUnknown, name, top))
	}
	return Revision{Name: name, commit: commit, top: top}, nil
}

// String returns the name with the start of the commit's hash.
func (r Revision) String() string { return fmt.Sprintf("%s (%.12s)", r.Name, r.commit) }

// MainPackage is where a revision of mynah itself has its program.
const MainPackage = "harness/cmd/mynah"

// IsMynah reports whether the revision is of mynah's own source.
func (r Revision) IsMynah(ctx context.Context) bool {
	_, err := git(ctx, r.top, nil, "cat-file", "-e", r.commit+":"+MainPackage)
	return err == nil
}

// Tree is a copy of a revision's files.
type Tree struct {
	Revision Revision
	// Dir is the copy of the repository's top folder.
	Dir string
}

// Checkout copies the revision's files into a new folder inside scratch.
func (r Revision) Checkout(ctx context.Context, scratch string) (Tree, error) {
	scratch, err := filepath.Abs(scratch)
	if err != nil {
		return Tree{}, err
	}
	dir, err := os.MkdirTemp(scratch, "revision-")
	if err != nil {
		return Tree{}, err
	}

	// With an index of our own, the user's stays as it is.
	env := []string{"GIT_INDEX_FILE=" + dir + ".index"}
	if _, err := git(ctx, r.top, env, "read-tree", r.commit); err != nil {
		return Tree{}, err
	}
	if _, err := git(ctx, r.top, env, "checkout-index", "--all", "--prefix="+dir+"/"); err != nil {
		return Tree{}, err
	}
	return Tree{Revision: r, Dir: dir}, nil
}

// Counterpart returns where the copy has a folder of the repository.
func (t Tree) Counterpart(dir string) (string, error) {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(absolute)
	if err != nil {
		return "", err
	}

	relative, err := filepath.Rel(t.Revision.top, resolved)
	if err != nil || !filepath.IsLocal(relative) {
		return "", fmt.Errorf("%s is outside the git repository %s", dir, t.Revision.top)
	}
	return filepath.Join(t.Dir, relative), nil
}

// git runs a command in dir, and returns its output without the last newline.
func git(ctx context.Context, dir string, env []string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), env...)
	cmd.Stderr = &stderr

	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %s", args[0], cmp.Or(strings.TrimSpace(stderr.String()), err.Error()))
	}
	return strings.TrimSuffix(string(out), "\n"), nil
}
