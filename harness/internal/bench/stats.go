package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"github.com/mynah-indexer/mynah/indexer"
)

// Stats is what a measured process says of itself as it ends. Builds of
// different versions read each other's, so the names in its JSON must not change.
type Stats struct {
	indexer.Result
	PeakRSS     uint64 `json:"peak_rss_bytes"`
	Allocations uint64 `json:"allocations"`
	// CoreShare is the part of their runnable time in which its threads had a core; zero if unknown.
	CoreShare float64 `json:"core_share"`
}

// Save adds this process's own figures, and writes them for the benchmark that started it.
func (s Stats) Save(file string) error {
	peak, err := PeakRSS(os.Getpid())
	if err != nil {
		return err
	}

	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)

	// The caller may have put a child process's peak there already.
	s.PeakRSS += peak
	s.Allocations = memory.Mallocs
	s.CoreShare = coreShare()

	data, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return os.WriteFile(file, data, 0o644)
}

func coreShare() float64 {
	// Only Linux has these files.
	files, _ := filepath.Glob("/proc/self/task/*/schedstat")

	var running, runnable float64
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			continue // The thread has ended.
		}

		var ran, waited float64
		if _, err := fmt.Sscan(string(text), &ran, &waited); err == nil {
			running += ran
			runnable += ran + waited
		}
	}
	return running / max(runnable, 1)
}

// PeakRSS returns the most memory that a living process has held. On Linux the
// figure from wait4 will not do, because it includes the parent's memory from
// before exec. On other systems it is zero for any process but this one.
func PeakRSS(pid int) (uint64, error) {
	if runtime.GOOS == "linux" {
		return statusBytes(pid, "VmHWM:")
	}
	if pid != os.Getpid() {
		return 0, nil
	}

	var usage syscall.Rusage
	err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return uint64(usage.Maxrss), err
}

// TreePeakRSS adds up the peaks of a living process and its children, on Linux.
func TreePeakRSS(pid int) (uint64, error) {
	total, err := PeakRSS(pid)
	if err != nil {
		return 0, err
	}

	// Threads and children may end meanwhile. They then count for nothing.
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for text := range strings.FieldsSeq(string(children)) {
			child, _ := strconv.Atoi(text)
			peak, _ := PeakRSS(child)
			total += peak
		}
	}
	return total, nil
}

// statusBytes reads a size from Linux's status file of a process.
func statusBytes(pid int, field string) (uint64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}

	_, rest, _ := strings.Cut(string(status), field)
	var kib uint64
	_, err = fmt.Sscan(rest, &kib)
	return kib << 10, err
}

// Machine describes this machine for a report. Only Linux tells the processor's model.
func Machine() string {
	info, _ := os.ReadFile("/proc/cpuinfo")
	_, model, _ := strings.Cut(string(info), "model name")
	model, _, _ = strings.Cut(model, "\n")
	model = strings.Trim(model, "\t :")

	return strings.TrimSpace(fmt.Sprintf("%s/%s, %d cores %s", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), model))
}
