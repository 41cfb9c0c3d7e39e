package main

import (
	"os"
	"strings"
	"testing"
)

func TestEveryBugStillFitsItsFile(t *testing.T) {
	for _, b := range bugs {
		source, err := os.ReadFile("../../" + b.file)
		if count := strings.Count(string(source), b.right); err != nil || count != 1 {
			t.Errorf("%s: %s has %q %d times: %v", b.name, b.file, b.right, count, err)
		}
	}
}
