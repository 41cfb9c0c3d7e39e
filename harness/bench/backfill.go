// Package bench measures mynah from outside: each run is a fresh process of the
// shipped binary, and a run that gives the wrong digest is a failure, not a timing.
package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/verify"
)

// Backfill describes a benchmark of one backfill.
type Backfill struct {
	Binary string
	// Args follow "backfill", and name no dataset.
	Args    []string
	Scratch string
	Runs    int
	// MaxRSS, if set, is the most memory that any run may take.
	MaxRSS uint64
}

// Sample is one run.
type Sample struct {
	Stats
	Wall time.Duration `json:"wall_ns"`
	CPU  time.Duration `json:"cpu_ns"`
}

// EventsPerSecond is rows over the wall time of the whole process.
func (s Sample) EventsPerSecond() float64 { return float64(s.Rows) / s.Wall.Seconds() }

// RunError is a run that did not succeed.
type RunError struct {
	ExitCode int
	Output   string
}

func (e *RunError) Error() string {
	return fmt.Sprintf("a run ended with exit %d: %s", e.ExitCode, e.Output)
}

// Once runs the backfill in a new process, into an empty dataset.
func (b Backfill) Once(ctx context.Context) (s Sample, err error) {
	dir, err := os.MkdirTemp(b.Scratch, "run-")
	if err != nil {
		return s, err
	}
	defer os.RemoveAll(dir)
	statsFile := filepath.Join(dir, "stats.json")
	cmd := exec.CommandContext(ctx, b.Binary, slices.Concat([]string{"backfill", "--data", filepath.Join(dir, "data"), "--stats", statsFile}, b.Args)...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	started := time.Now()
	err = cmd.Run()
	if s.Wall = time.Since(started); ctx.Err() != nil {
		return s, context.Cause(ctx)
	} else if cmd.ProcessState == nil {
		return s, err
	} else if err != nil {
		return s, &RunError{cmd.ProcessState.ExitCode(), string(bytes.TrimSpace(stderr.Bytes()))}
	}
	s.CPU = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	data, err := os.ReadFile(statsFile)
	if err != nil {
		return s, err
	}
	return s, json.Unmarshal(data, &s.Stats)
}

// Run takes the samples and judges them.
func (b Backfill) Run(ctx context.Context) (*reports.Report, error) {
	r := reports.New("bench backfill")
	table := reports.Table{Title: "runs", Columns: []string{"run", "wall", "cpu", "events/s", "peak RSS"}}
	var samples []Sample
	var rates []float64
	var peak uint64
	var wrong []string
	for i := range b.Runs {
		s, err := b.Once(ctx)
		if err != nil {
			return nil, err
		}
		samples, rates, peak = append(samples, s), append(rates, s.EventsPerSecond()), max(peak, s.PeakRSS)
		if s.Digest != samples[0].Digest {
			wrong = append(wrong, fmt.Sprintf("run %d gave %s, and the first gave %s", i+1, s.Digest, samples[0].Digest))
		}
		table.Rows = append(table.Rows, []string{
			fmt.Sprint(i + 1), s.Wall.Round(time.Millisecond).String(), s.CPU.Round(time.Millisecond).String(),
			humanize.Comma(int64(s.EventsPerSecond())), humanize.Bytes(s.PeakRSS),
		})
	}
	verify.Describe(r, samples[0].Summary)
	slices.Sort(rates)
	r.Note("events/s", "%s (median)", humanize.Comma(int64(rates[len(rates)/2])))
	r.Note("peak RSS", "%s", humanize.Bytes(peak))
	r.Tables = append(r.Tables, table)
	check := reports.Judge("digest", "every run gave the same rows", wrong)
	check.Data = samples
	r.Add(check)
	if b.MaxRSS > 0 {
		check := reports.Check{Name: "peak RSS", Status: reports.Pass, Summary: fmt.Sprintf("%s, with a limit of %s", humanize.Bytes(peak), humanize.Bytes(b.MaxRSS))}
		if peak > b.MaxRSS {
			check.Status = reports.Fail
		}
		r.Add(check)
	}
	return r, nil
}
