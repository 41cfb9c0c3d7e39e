package bench

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/pprof/profile"

	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/reports"
)

// fakeBackfill is a job that reports a peak of 100 bytes times the number of runs so far.
func fakeBackfill(t *testing.T) Job {
	dir := t.TempDir()
	script := `#!/bin/sh
echo >>"$0.runs"
for last; do :; done
echo "{\"digest\":\"aa\",\"peak_rss_bytes\":$(($(wc -l <"$0.runs") * 100))}" >"$last"
`
	path := filepath.Join(dir, "mynah")
	Check(t, os.WriteFile(path, []byte(script), 0o755))
	return Job{Binary: path, Args: []string{"backfill"}, Scratch: dir}
}

func TestAVerdictOnMemoryTakesTheWorstRunAndSaysWhoseItIs(t *testing.T) {
	r := reports.New("")
	samples := Must(Series{Job: fakeBackfill(t), Runs: 3, MaxRSS: 299, NoWarmUp: true}.Run(t.Context(), r))(t)

	check := r.Checks[len(r.Checks)-1]
	if len(samples) != 3 || check.Status != reports.Fail || check.Summary != "mynah's backfill took 300 B, with a limit of 299 B" {
		t.Errorf("%d samples, and %+v", len(samples), check)
	}
}

func TestACommandThatFailsIsNoTiming(t *testing.T) {
	t.Parallel()
	_, err := Job{Command: "echo sorry >&2; exit 7", Scratch: t.TempDir()}.Once(t.Context())

	if run, failed := errors.AsType[*RunError](err); !failed || run.ExitCode != 7 || run.Output != "sorry" {
		t.Errorf("got %v", err)
	}
}

func TestAProfileIsDividedByTheInnermostStage(t *testing.T) {
	t.Parallel()
	const module = "github.com/mynah-indexer/mynah/"
	for want, stack := range map[string][]string{
		"replayer": {"runtime.memmove", module + "tapes.(*Replayer).RoundTrip", module + "indexer/rpc.send"},
		"parse":    {"encoding/hex.Decode", module + "indexer/rpc.scan"},
		otherStage: {"runtime.gcBgMarkWorker"},
	} {
		var sample profile.Sample
		for _, name := range stack {
			sample.Location = append(sample.Location, &profile.Location{Line: []profile.Line{{Function: &profile.Function{Name: name}}}})
		}
		if got := stageOf(&sample); got != want {
			t.Errorf("%v is in %s, not %s", stack, got, want)
		}
	}
}
