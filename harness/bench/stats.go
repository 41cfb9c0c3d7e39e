package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"

	"github.com/mynah-indexer/mynah/indexer/ingest"
)

// Stats is what a measured process says of itself as it ends.
type Stats struct {
	ingest.Result
	PeakRSS     uint64 `json:"peak_rss_bytes"`
	Allocations uint64 `json:"allocations"`
}

// WriteOwnStats saves this process's measurements for the benchmark that started it.
func WriteOwnStats(file string, result ingest.Result) error {
	peak, err := PeakRSS()
	if err != nil {
		return err
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	data, err := json.Marshal(Stats{result, peak, memory.Mallocs})
	if err != nil {
		return err
	}
	return os.WriteFile(file, data, 0o644)
}

// PeakRSS is this process's high-water mark. On Linux a parent cannot ask for it:
// the figure that wait4 gives includes the parent's own memory from before exec.
func PeakRSS() (uint64, error) {
	if runtime.GOOS != "linux" {
		var usage syscall.Rusage
		err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
		return uint64(usage.Maxrss), err
	}
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		return 0, err
	}
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	var kib uint64
	_, err = fmt.Sscan(line, &kib)
	return kib << 10, err
}
