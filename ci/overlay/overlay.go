// Package overlay builds mynah with one source file edited. It uses the compiler's
// -overlay flag, so the edit is never in the tree and cannot be shipped by mistake.
package overlay

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// An Edit replaces a text that the file has exactly once.
type Edit struct {
	Old, New string
}

// Apply returns a file's text after the edits. It fails if an edit's place is not
// clear, which happens when the file has been changed and the edit has not.
func Apply(file string, edits ...Edit) (string, error) {
	source, err := os.ReadFile(file)
	if err != nil {
		return "", err
	}

	var pairs []string
	for _, edit := range edits {
		if count := strings.Count(string(source), edit.Old); count != 1 {
			return "", fmt.Errorf("%s has %q %d times", file, edit.Old, count)
		}
		pairs = append(pairs, edit.Old, edit.New)
	}
	return strings.NewReplacer(pairs...).Replace(string(source)), nil
}

// Build makes the edits, and builds the binary into dir. The current folder must be the repository's top.
func Build(ctx context.Context, dir, file string, edits ...Edit) (binary string, err error) {
	edited, err := Apply(file, edits...)
	if err != nil {
		return "", err
	}
	editedPath := filepath.Join(dir, "edited.go")
	if err := os.WriteFile(editedPath, []byte(edited), 0o644); err != nil {
		return "", err
	}

	list, err := json.Marshal(map[string]any{"Replace": map[string]string{file: editedPath}})
	if err != nil {
		return "", err
	}
	listPath := filepath.Join(dir, "overlay.json")
	if err := os.WriteFile(listPath, list, 0o644); err != nil {
		return "", err
	}

	binary = filepath.Join(dir, "mynah")
	cmd := exec.CommandContext(ctx, "go", "build", "-overlay", listPath, "-ldflags=-s", "-o", binary, "./harness/cmd/mynah")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	return binary, nil
}
