package testkit

import (
	"syscall"
	"time"
)

// CPUTime returns the processor time that this process spends while work runs.
// Unlike the time on the clock, it says something on a busy machine too.
func CPUTime(t Failer, work func()) time.Duration {
	t.Helper()
	used := func() time.Duration {
		var usage syscall.Rusage
		Check(t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}

	before := used()
	work()
	return used() - before
}
