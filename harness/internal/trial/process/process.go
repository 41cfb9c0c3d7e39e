// Package process runs a program with all that it starts, and measures that tree of processes.
//
// It measures two things. One is the tree's peak resident memory. The other is a clock that leaves
// out the time in which the tree waited for a processor, a disk or an answer. A trial's deadlines are on
// that clock, so that a loaded machine makes a trial longer and does not make it fail.
package process

import (
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// A sample costs about a millisecond. Samples start close together, so that a short run has some,
// and then thin out to one in each interval.
const (
	firstInterval = 10 * time.Millisecond
	interval      = 250 * time.Millisecond
)

// Usage is what the runs of a program have used.
type Usage struct {
	// Clock is the time for which it has run or chosen to wait.
	Clock time.Duration
	// PeakRSS is the most memory that its processes held at once, in bytes.
	PeakRSS uint64
}

// Runner runs a program again and again, one run at a time. It is safe for concurrent use.
type Runner struct {
	Dir string
	// Env is added to this process's environment.
	Env []string
	// Output receives what the program prints.
	Output *os.File
	// Answering, if set, reports whether the program is waiting for this process. It must not block.
	Answering func() bool

	mu    sync.Mutex
	usage Usage
	// tree is that of the latest run, and sampled the time of its last sample.
	tree    *tree
	sampled time.Time
}

// Run is one run of a program.
type Run struct {
	runner *Runner
	exited chan struct{}
	err    error
	// unwatch ends the sampling.
	unwatch func()
}

// Start starts a command. The caller must end the run with Kill.
func (r *Runner) Start(command []string) (*Run, error) {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir = r.Dir
	cmd.Env = append(cmd.Environ(), r.Env...)
	cmd.Stdout = r.Output
	cmd.Stderr = r.Output
	cmd.SysProcAttr = attributes()

	// The lock makes a signal that the program's first request causes wait until there is a tree to send it to.
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	r.tree = newTree(cmd.Process.Pid)
	r.sampled = time.Now()

	run := &Run{runner: r, exited: make(chan struct{}), unwatch: r.watch()}
	go func() {
		run.err = cmd.Wait()
		r.notePeak(peakAtExit(cmd.ProcessState))
		close(run.exited)
	}()
	return run, nil
}

// watch samples the tree until the function that it returns is called.
func (r *Runner) watch() func() {
	done := make(chan struct{})
	go func() {
		for pause := firstInterval; ; pause = min(2*pause, interval) {
			select {
			case <-done:
				return
			case <-time.After(pause):
				r.sample()
			}
		}
	}()
	return sync.OnceFunc(func() { close(done) })
}

// sample brings the usage up to date, and returns how many processes are alive.
func (r *Runner) sample() int {
	r.mu.Lock()
	defer r.mu.Unlock()

	elapsed := time.Since(r.sampled)
	r.sampled = time.Now()
	s := r.tree.sample()

	// The kernel accounts for a wait only when it ends. So if the program is held up at this moment,
	// only the time that it ran counts. The same holds if the sample is late, since this process then
	// had no processor, and may have left a request unread.
	heldUp := s.blocked || elapsed > interval+interval/4 || r.Answering != nil && r.Answering()
	had := s.ran
	if !heldUp {
		had = max(had, elapsed-s.waited)
	}
	r.usage.Clock += max(0, min(elapsed, had))
	r.usage.PeakRSS = max(r.usage.PeakRSS, s.rss)
	return s.alive
}

func (r *Runner) notePeak(rss uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.usage.PeakRSS = max(r.usage.PeakRSS, rss)
}

// Usage returns the sum of all runs so far.
func (r *Runner) Usage() Usage {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.usage
}

// Clock returns the usage's clock.
func (r *Runner) Clock() time.Duration { return r.Usage().Clock }

// Signal sends a signal to every process of the latest run, as a service manager does.
func (r *Runner) Signal(signal syscall.Signal) {
	r.mu.Lock()
	defer r.mu.Unlock()

	// This is the last chance to see how much memory the processes have held.
	r.usage.PeakRSS = max(r.usage.PeakRSS, r.tree.sample().rss)
	r.tree.signal(signal)
}

// Exited is closed when the command's own process has exited.
func (r *Run) Exited() <-chan struct{} { return r.exited }

// Err returns nil if the command exited with success. It may be called once Exited is closed.
func (r *Run) Err() error { return r.err }

// Alive reports whether any process of the run is left.
func (r *Run) Alive() bool { return r.runner.sample() > 0 }

// Kill ends what is left of the run, and waits until it is gone.
func (r *Run) Kill() {
	defer r.unwatch()

	// A process that waits for a dead disk cannot be killed, so the wait has a bound.
	for deadline := time.Now().Add(time.Minute); r.Alive() && time.Now().Before(deadline); {
		r.runner.Signal(syscall.SIGKILL)
		time.Sleep(firstInterval)
	}
}
