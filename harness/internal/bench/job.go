// Package bench measures mynah from outside.
//
// Each backfill or query is a fresh process of the shipped binary, so a benchmark
// runs the code that users run. The process reports its rows, digest and memory
// in a file as it ends. A run that gives the wrong digest is a failure, never a timing.
//
// A Job is one such process. A Series repeats a job and estimates its medians. A
// Comparison runs two jobs in pairs until it can tell whether one is slower. Only
// Tip and PointReads measure inside this process, because what they time is far
// shorter than the start of a process.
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
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/reports"
)

// confidence is the level of every interval that a benchmark reports.
const confidence = 0.95

// Job is something to run and measure.
type Job struct {
	// Binary is a mynah, and Args is its command line. A backfill is given an empty dataset.
	Binary string
	Args   []string
	// Command, if set, is a shell command to run instead. It is only timed.
	Command string
	// Env is added to this process's environment.
	Env []string
	// Scratch is where each run gets a folder of its own.
	Scratch string

	// pinned keeps the process on one core.
	pinned bool
	// watched samples the process's memory, which takes a little of the machine.
	watched bool
}

// Sample is the figures of one run. Its Stats are what the process said of itself.
type Sample struct {
	Stats
	Wall        time.Duration
	CPU         time.Duration
	OutputBytes int64
	// Memory is the resident size over time, if the run was watched.
	Memory []reports.Point
}

// EventsPerSecond is the rows divided by the wall time of the whole process.
func (s Sample) EventsPerSecond() float64 { return float64(s.Rows) / s.Wall.Seconds() }

// RunError is a run that did not succeed.
type RunError struct {
	ExitCode int
	// Output is the end of what the run wrote to stderr.
	Output string
}

func (e *RunError) Error() string {
	return fmt.Sprintf("a run ended with exit %d: %s", e.ExitCode, e.Output)
}

func (j Job) isBackfill() bool { return j.Args[0] == "backfill" }

// with returns the job with further arguments.
func (j Job) with(args ...string) Job {
	j.Args = slices.Concat(j.Args, args)
	return j
}

// Once runs the job in a new process.
func (j Job) Once(ctx context.Context) (Sample, error) {
	dir, err := os.MkdirTemp(j.Scratch, "run-")
	if err != nil {
		return Sample{}, err
	}
	defer os.RemoveAll(dir)

	sample, err := j.measure(ctx, j.command(ctx, dir))
	if err != nil || j.Command != "" {
		return sample, err
	}
	sample.OutputBytes = folderSize(filepath.Join(dir, "data", segment.Folder))

	stats, err := os.ReadFile(filepath.Join(dir, "stats.json"))
	if err != nil {
		return sample, err
	}
	err = json.Unmarshal(stats, &sample.Stats)
	return sample, err
}

// command prepares the process of a run whose files go into dir.
func (j Job) command(ctx context.Context, dir string) *exec.Cmd {
	var cmd *exec.Cmd
	if j.Command != "" {
		// The shell gets a process group, so that whatever it starts ends with it.
		cmd = exec.CommandContext(ctx, "sh", "-c", j.Command)
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	} else {
		if j.isBackfill() {
			j = j.with("--data", filepath.Join(dir, "data"))
		}
		j = j.with("--stats", filepath.Join(dir, "stats.json"))
		cmd = exec.CommandContext(ctx, j.Binary, j.Args...)
		// No run may profit from the index of a tape that an earlier one has saved.
		j.Env = slices.Concat(j.Env, []string{"XDG_CACHE_HOME=" + dir})
	}

	cmd.Env = slices.Concat(os.Environ(), j.Env, []string{"MYNAH_SCRATCH=" + dir})
	cmd.WaitDelay = time.Second
	return cmd
}

// measure runs the process, and returns what can be seen of it from outside.
func (j Job) measure(ctx context.Context, cmd *exec.Cmd) (Sample, error) {
	const shownOutput = 4000
	var stderr bytes.Buffer
	cmd.Stderr = &stderr

	start := (*exec.Cmd).Start
	if j.pinned {
		start = startPinned
	}
	started := time.Now()
	if err := start(cmd); err != nil {
		return Sample{}, cmp.Or(context.Cause(ctx), err)
	}

	var sample Sample
	var watching sync.WaitGroup
	if j.watched {
		watching.Go(func() { sample.Memory = watchMemory(cmd.Process.Pid, started) })
	}

	err := cmd.Wait()
	sample.Wall = time.Since(started)
	watching.Wait()

	if ctx.Err() != nil {
		return Sample{}, context.Cause(ctx)
	}
	if err != nil {
		output := stderr.String()
		output = output[max(0, len(output)-shownOutput):]
		return Sample{}, &RunError{ExitCode: cmd.ProcessState.ExitCode(), Output: strings.TrimSpace(output)}
	}

	sample.CPU = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	return sample, nil
}

// watchMemory follows a process's resident size until the process is gone. It
// looks less often as time goes by, so that a long run gives few points.
func watchMemory(pid int, started time.Time) []reports.Point {
	var points []reports.Point
	for {
		size, err := statusBytes(pid, "VmRSS:")
		if err != nil {
			return points
		}

		elapsed := time.Since(started)
		points = append(points, reports.Point{X: elapsed.Seconds(), Y: new(float64(size))})
		time.Sleep(min(max(elapsed/100, 10*time.Millisecond), time.Second))
	}
}

// folderSize adds up the sizes of the files in a folder. It is zero for a query, which leaves no such folder.
func folderSize(dir string) int64 {
	var total int64
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			total += info.Size()
		}
		return err
	})
	return total
}
