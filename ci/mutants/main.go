// Command mutants plants bugs in mynah, one at a time, and fails unless
// `mynah soak` catches each. That shows that the campaign can fail. Run it with `make mutants`.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"

	"github.com/mynah-indexer/mynah/ci/overlay"
	"github.com/mynah-indexer/mynah/reports"
)

func main() {
	seeds := flag.String("seeds", "3000", "the most seeds to spend on one bug")
	only := flag.String("only", "", "plant only the bugs whose names have this text")
	flag.Parse()

	planted := 0
	var failures []error
	for _, b := range bugs {
		if !strings.Contains(b.name, *only) {
			continue
		}
		planted++

		caught, err := b.plant(*seeds)
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", b.name, err))
			continue
		}
		fmt.Printf("%s: caught by %.160s\n", b.name, caught)
	}

	if planted == 0 {
		log.Fatalf("no bug has %q in its name", *only)
	}
	if err := errors.Join(failures...); err != nil {
		log.Fatal(err)
	}
}

// plant builds mynah with the bug and runs a campaign. It returns the check that caught the bug.
func (b bug) plant(seeds string) (caught string, err error) {
	dir, err := os.MkdirTemp("", "mutant-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)

	binary, err := overlay.Build(context.Background(), dir, b.file, overlay.Edit{Old: b.right, New: b.wrong})
	if err != nil {
		return "", err
	}

	// The campaign is meant to fail, so its report is read and its exit code is not.
	out, _ := exec.Command(binary, "soak", "--json", "--seeds", seeds).Output()

	var r reports.Report
	if err := json.Unmarshal(out, &r); err != nil || r.Status != reports.Fail {
		return "", fmt.Errorf("the campaign did not catch it: %.200s", out)
	}
	return r.Checks[0].Name + ": " + r.Checks[0].Summary, nil
}
