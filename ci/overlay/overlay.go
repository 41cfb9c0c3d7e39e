// Package overlay builds mynah with one source file edited, by the compiler's -overlay, so that the edit is never in the tree.
package overlay

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Build makes the edits, which are pairs of a text that the file has once and its replacement. It returns the binary, in dir.
func Build(dir, file string, edits ...string) (string, error) {
	source, err := os.ReadFile(file)
	if err != nil {
		return "", err
	}
	for i := 0; i < len(edits); i += 2 {
		if n := strings.Count(string(source), edits[i]); n != 1 {
			return "", fmt.Errorf("%s has %q %d times", file, edits[i], n)
		}
	}
	changed, list, binary := filepath.Join(dir, "changed.go"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "mynah")
	if err := errors.Join(
		os.WriteFile(changed, []byte(strings.NewReplacer(edits...).Replace(string(source))), 0o644),
		os.WriteFile(list, fmt.Appendf(nil, `{"Replace": {%q: %q}}`, file, changed), 0o644),
	); err != nil {
		return "", err
	}
	if out, err := exec.Command("go", "build", "-overlay", list, "-ldflags=-s", "-o", binary, "./harness/cmd/mynah").CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	return binary, nil
}
