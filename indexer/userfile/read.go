// Package userfile reads the files that people write by hand.
//
// A file gives the same result however an editor saved it. A mistake is reported
// by file and line, in the author's words and not in those of Go's types, with the
// name that was probably meant. A line of TOML is never quoted, since it may hold an endpoint's key.
package userfile

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxSize is the largest file that Read accepts. Build artifacts reach some megabytes.
const maxSize = 64 << 20

// Error is a mistake in a file.
type Error struct {
	File string
	Line int
	Err  error
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return fmt.Sprintf("%s: %v", e.File, e.Err)
	}
	return fmt.Sprintf("%s:%d: %v", e.File, e.Line, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// Text turns a file's bytes into UTF-8, as its byte-order mark directs.
func Text(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(encoding.Nop.NewDecoder()))
}

// Read returns a file as UTF-8 text.
func Read(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()

	data, err := io.ReadAll(io.LimitReader(Text(f), maxSize+1))
	if len(data) > maxSize {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", path, maxSize>>20)
	}
	return data, err
}
