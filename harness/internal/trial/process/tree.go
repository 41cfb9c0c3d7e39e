package process

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"golang.org/x/sys/unix"

	"github.com/mynah-indexer/mynah/harness/internal/bench"
)

// tree is a process and its descendants.
type tree struct {
	root int
	// isMember holds every process on the machine at the last look, so that each is examined only once.
	isMember map[int32]bool
	// threads holds each thread's times at the last sample, by its folder in /proc.
	threads map[string]schedule
}

// schedule is how long threads have run, and how long they have waited for a processor.
type schedule struct {
	ran, waited time.Duration
	// blocked says that the thread wants a processor, or waits for a disk.
	blocked bool
}

// sample is the state of a tree, with its times since the sample before.
type sample struct {
	alive       int
	rss         uint64
	ran, waited time.Duration
	blocked     bool
}

func newTree(root int) *tree { return &tree{root: root} }

// members returns the living processes that are in the root's session or descend from one that is.
func (t *tree) members() []*process.Process {
	pids, _ := process.Pids() // If they cannot be listed, the root is still found.
	pids = append(pids, int32(t.root))
	slices.Sort(pids)

	var members []*process.Process
	isMember := map[int32]bool{}
	for _, pid := range slices.Compact(pids) {
		p := &process.Process{Pid: pid}
		member, known := t.isMember[pid]
		if !known {
			session, _ := unix.Getsid(int(pid)) // A process that has just exited is in no session.
			parent, _ := p.Ppid()
			member = session == t.root || isMember[parent] || t.isMember[parent]
		}
		isMember[pid] = member
		if !member {
			continue
		}

		status, err := p.Status()
		if err == nil && !slices.Contains(status, process.Zombie) {
			members = append(members, p)
		}
	}
	t.isMember = isMember
	return members
}

// signal reaches the root's process group in one step, and then the members that have left it.
func (t *tree) signal(signal syscall.Signal) {
	members := t.members()
	if len(members) == 0 {
		return
	}

	// A process may exit at any moment, so a failure to signal it is no error.
	_ = syscall.Kill(-t.root, signal)
	for _, p := range members {
		if group, err := syscall.Getpgid(int(p.Pid)); err == nil && group != t.root {
			_ = syscall.Kill(int(p.Pid), signal)
		}
	}
}

func (t *tree) sample() sample {
	var s sample
	var highest uint64
	threads := map[string]schedule{}
	for _, p := range t.members() {
		s.alive++
		if memory, err := p.MemoryInfo(); err == nil {
			s.rss += memory.RSS
		}

		// A process's high-water mark shows a peak that fell between two samples.
		mark, _ := bench.PeakRSS(int(p.Pid))
		highest = max(highest, mark)

		readSchedules(p.Pid, threads)
	}
	s.rss = max(s.rss, highest)

	for thread, now := range threads {
		s.blocked = s.blocked || now.blocked
		s.ran += now.ran - t.threads[thread].ran
		s.waited += now.waited - t.threads[thread].waited
	}
	t.threads = threads
	return s
}

// readSchedules adds the times of a process's threads. Only Linux gives them; elsewhere the clock is the wall's.
func readSchedules(pid int32, into map[string]schedule) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*", pid))
	for _, thread := range threads {
		// A thread may end at any moment, and its files are then empty or gone.
		times, _ := os.ReadFile(thread + "/schedstat")
		stat, _ := os.ReadFile(thread + "/stat")

		var s schedule
		if _, err := fmt.Sscan(string(times), &s.ran, &s.waited); err == nil {
			s.blocked = bytes.Contains(stat, []byte(") R ")) || bytes.Contains(stat, []byte(") D "))
			into[thread] = s
		}
	}
}

// peakAtExit returns the high-water mark of a process that has exited, or zero if it is not known.
func peakAtExit(state *os.ProcessState) uint64 {
	if state == nil {
		return 0
	}
	peak := uint64(state.SysUsage().(*syscall.Rusage).Maxrss)
	if runtime.GOOS != "linux" {
		return peak
	}

	// Linux counts in KiB, and starts a child at its parent's mark. Only a figure above ours is the child's own.
	own, err := bench.PeakRSS(os.Getpid())
	if err != nil || peak<<10 <= own {
		return 0
	}
	return peak << 10
}
