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

	"github.com/mynah-indexer/mynah/indexer/ingest"
)

// Stats is what a measured process says of itself as it ends.
type Stats struct {
	ingest.Result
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
	s.PeakRSS, s.Allocations, s.CoreShare = s.PeakRSS+peak, memory.Mallocs, coreShare()
	data, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return os.WriteFile(file, data, 0o644)
}

func coreShare() float64 {
	files, _ := filepath.Glob("/proc/self/task/*/schedstat") // only Linux says
	var running, runnable float64
	for _, file := range files {
		var ran, waited float64
		text, _ := os.ReadFile(file) // the thread may have ended
		if _, err := fmt.Sscan(string(text), &ran, &waited); err == nil {
			running, runnable = running+ran, runnable+ran+waited
		}
	}
	return running / max(runnable, 1)
}

// PeakRSS is a living process's high-water mark. On Linux the figure that wait4
// gives will not do: it includes the parent's memory from before exec.
func PeakRSS(pid int) (uint64, error) {
	if runtime.GOOS == "linux" {
		return statusBytes(pid, "VmHWM:")
	}
	var usage syscall.Rusage
	if pid != os.Getpid() {
		return 0, nil
	}
	err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return uint64(usage.Maxrss), err
}

// TreePeakRSS adds up the high-water marks of a living process and its children, on Linux.
func TreePeakRSS(pid int) (uint64, error) {
	total, err := PeakRSS(pid)
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		children, _ := os.ReadFile(list) // threads and children may end meanwhile
		for text := range strings.FieldsSeq(string(children)) {
			child, _ := strconv.Atoi(text)
			peak, _ := PeakRSS(child)
			total += peak
		}
	}
	return total, err
}

func statusBytes(pid int, field string) (uint64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	_, line, _ := strings.Cut(string(status), field)
	var kib uint64
	_, err = fmt.Sscan(line, &kib)
	return kib << 10, err
}

// Machine describes this machine for a report.
func Machine() string {
	info, _ := os.ReadFile("/proc/cpuinfo") // only Linux says
	_, model, _ := strings.Cut(string(info), "model name")
	model, _, _ = strings.Cut(model, "\n")
	return strings.TrimSpace(fmt.Sprintf("%s/%s, %d cores %s", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), strings.Trim(model, "\t :")))
}
