// Package testkit is what tests of several packages share: ways to fail a test,
// the corpus of real data, a node that serves it, and outside programs.
//
// Only tests import it, usually with a dot. A helper that can fail takes the test
// and fails that, so one error never ends the other tests of a package. A helper
// that needs something that is not installed skips the test and says so.
package testkit

import (
	"compress/gzip"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Corpus returns the files of the corpus that match a pattern. It skips the
// test if there is no corpus, and fails it if nothing matches.
func Corpus(t testing.TB, pattern string) []string {
	t.Helper()
	root := os.Getenv("MYNAH_CORPUS")
	if root == "" {
		t.Skip("MYNAH_CORPUS is not set, so the tests on real data are skipped")
	}

	files := Must(filepath.Glob(filepath.Join(root, pattern)))(t)
	if len(files) == 0 {
		t.Fatalf("nothing in %s matches %s", root, pattern)
	}
	return files
}

// ReadFile returns a file's contents, unpacked if its name ends in .gz.
func ReadFile(t Failer, path string) []byte {
	t.Helper()
	file := Must(os.Open(path))(t)
	defer file.Close()

	var contents io.Reader = file
	if strings.HasSuffix(path, ".gz") {
		contents = Must(gzip.NewReader(file))(t)
	}
	return Must(io.ReadAll(contents))(t)
}

// ReadJSON decodes a file that ReadFile can read.
func ReadJSON[T any](t Failer, path string) (value T) {
	t.Helper()
	Check(t, json.Unmarshal(ReadFile(t, path), &value))
	return value
}

// ProviderError is a real provider's refusal. Its class is model-labelled.
type ProviderError struct {
	ID, Method, Body, Class string
	Status                  int `json:"http_status"`
	Headers                 map[string]string
	AlsoAccept              []string   `json:"also_accept"`
	Suggested               *[2]uint64 `json:"suggested_range"`
	MaxBlocks               uint64     `json:"max_blocks"`
	MaxBatch                uint64     `json:"max_batch"`
}

// ProviderErrors returns the corpus's errors; one whose status is unknown comes as 200 and as 400.
func ProviderErrors(t testing.TB) (all []ProviderError) {
	t.Helper()
	for _, e := range ReadJSON[[]ProviderError](t, Corpus(t, "provider-errors.json")[0]) {
		if e.Status == 0 {
			e.Status = http.StatusBadRequest
			all = append(all, e)
			e.Status = http.StatusOK
		}
		all = append(all, e)
	}
	return all
}
