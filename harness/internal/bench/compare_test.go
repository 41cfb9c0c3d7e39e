package bench

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/reports"
)

func TestVerdictsOnKnownRatios(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, c := range []struct {
		toCatch, ratio, noise float64
		want                  reports.Status
	}{
		{toCatch: 0.05, ratio: 1, noise: 0.015, want: reports.Pass},
		{toCatch: 0.05, ratio: 0.5, noise: 0.015, want: reports.Pass},
		{toCatch: 0.05, ratio: 1.05, noise: 0.015, want: reports.Fail},
		{toCatch: 0.05, ratio: 1, noise: 0.5, want: reports.Unclear},
		{toCatch: 0.03, ratio: 1, noise: 0.015, want: reports.Pass},
		{toCatch: 0.03, ratio: 1.03, noise: 0.015, want: reports.Fail},
	} {
		right := 0
		for range 200 {
			cpu := ratioTest{slowdown: c.toCatch}
			for cpu.verdict() == reports.Unclear && len(cpu.ratios) < 30 {
				cpu.ratios = append(cpu.ratios, c.ratio+c.noise*random.NormFloat64())
			}
			if cpu.verdict() == c.want {
				right++
			}
		}
		if right < 195 && c.want != reports.Unclear || right < 150 {
			t.Errorf("%+v: %d of 200", c, right)
		}
	}
}

func TestOtherRowsAreAFailureNotATiming(t *testing.T) {
	fake := func(digest string) Job {
		path := filepath.Join(t.TempDir(), "mynah")
		Check(t, os.WriteFile(path, []byte("#!/bin/sh\necho '{\"digest\":\""+digest+"\"}' >\"$3\"\n"), 0o755))
		return Job{Binary: path, Args: []string{"sql"}, Scratch: t.TempDir()}
	}
	compared, series := reports.New(""), reports.New("")
	Check(t, Comparison{Base: fake("aa"), Candidate: fake("bb"), CPU: 0.05, Wall: 0.25, Budget: time.Minute}.Run(t.Context(), compared))
	Must(Series{Job: fake("aa"), Runs: 2, Digest: "bb"}.Run(t.Context(), series))(t)
	for _, r := range []*reports.Report{compared, series} {
		if r.Status != reports.Fail || len(r.Benchmarks)+len(r.Comparisons) > 0 || !strings.Contains(r.Checks[0].Summary, "bb") {
			t.Errorf("%+v", r)
		}
	}
}

func TestLostParallelismShowsOnALoadedMachine(t *testing.T) {
	if runtime.NumCPU() < 2 {
		t.Skip("it takes two cores")
	}
	// Both had one core, but the first had two threads ready for it.
	parallel := Sample{Stats: Stats{CoreShare: 0.5}, Wall: time.Second, CPU: time.Second}
	serial := Sample{Stats: Stats{CoreShare: 1}, Wall: time.Second, CPU: time.Second}
	if got := (pair{base: parallel, candidate: serial}).wallRatio(); got != 2 {
		t.Errorf("the ratio is %v", got)
	}
}
