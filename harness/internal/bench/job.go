// Package bench measures mynah from outside: each backfill or query is a fresh process of
// the shipped binary, and one that gives the wrong digest is a failure, not a timing.
package bench

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/mynah-indexer/mynah/reports"
)

// Job is something to run and measure.
type Job struct {
	// Binary is a mynah and Args its command line. A backfill is given an empty dataset.
	Binary string
	Args   []string
	// Command, if set, is a shell command to run instead. It is only timed.
	Command string
	Env     []string
	Scratch string

	pinned bool
	// watched samples the process's memory, which takes a little of the machine.
	watched bool
}

// Sample is one run.
type Sample struct {
	Stats
	Wall, CPU   time.Duration
	OutputBytes int64
	Memory      []reports.Point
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

func (j Job) with(args ...string) Job {
	j.Args = slices.Concat(j.Args, args)
	return j
}

func (j Job) command(ctx context.Context, dir string) *exec.Cmd {
	if j.Command != "" {
		cmd := exec.CommandContext(ctx, "sh", "-c", j.Command)
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
		return cmd
	}
	if j.Args[0] == "backfill" {
		j = j.with("--data", filepath.Join(dir, "data"))
	}
	return exec.CommandContext(ctx, j.Binary, j.with("--stats", filepath.Join(dir, "stats.json")).Args...)
}

// Once runs the job in a new process.
func (j Job) Once(ctx context.Context) (s Sample, err error) {
	dir, err := os.MkdirTemp(j.Scratch, "run-")
	if err != nil {
		return s, err
	}
	defer os.RemoveAll(dir)
	var stderr bytes.Buffer
	cmd := j.command(ctx, dir)
	cmd.Env, cmd.Stderr, cmd.WaitDelay = slices.Concat(os.Environ(), j.Env, []string{"MYNAH_SCRATCH=" + dir}), &stderr, time.Second
	started := time.Now()
	if j.pinned {
		err = startPinned(cmd)
	} else {
		err = cmd.Start()
	}
	if err != nil {
		return s, cmp.Or(context.Cause(ctx), err)
	}
	memory := make(chan []reports.Point, 1)
	go func() { memory <- j.watch(cmd.Process.Pid, started) }()
	err = cmd.Wait()
	if s.Wall, s.Memory = time.Since(started), <-memory; ctx.Err() != nil {
		return s, context.Cause(ctx)
	} else if err != nil {
		return s, &RunError{cmd.ProcessState.ExitCode(), string(bytes.TrimSpace(stderr.Bytes()[max(0, stderr.Len()-4000):]))}
	}
	if s.CPU = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(); j.Command != "" {
		return s, nil
	}
	_ = filepath.Walk(filepath.Join(dir, "data", "segments"), func(_ string, info fs.FileInfo, err error) error { // a query has none
		if err == nil && !info.IsDir() {
			s.OutputBytes += info.Size()
		}
		return err
	})
	data, err := os.ReadFile(filepath.Join(dir, "stats.json"))
	if err != nil {
		return s, err
	}
	return s, json.Unmarshal(data, &s.Stats)
}

// watch follows a process's resident size until it is gone, in at most some hundreds of points.
func (j Job) watch(pid int, started time.Time) (points []reports.Point) {
	for j.watched {
		size, err := statusBytes(pid, "VmRSS:")
		if err != nil {
			break
		}
		points = append(points, reports.Point{X: time.Since(started).Seconds(), Y: new(float64(size))})
		time.Sleep(min(max(10*time.Millisecond, time.Since(started)/100), time.Second))
	}
	return points
}
