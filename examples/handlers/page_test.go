package handlers

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestThePageShowsThisCode(t *testing.T) {
	read := func(path string) string {
		text, err := os.ReadFile(path)
		check(t, err)
		return string(text)
	}

	code := read("handlers.go") + read("handlers_test.go")
	blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(read("../../docs/go.md"), -1)
	if len(blocks) == 0 {
		t.Fatal("the page shows no code")
	}
	for _, block := range blocks {
		if !strings.Contains(code, block[1]) {
			t.Errorf("the page has code that is not here:\n%s", block[1])
		}
	}
}
