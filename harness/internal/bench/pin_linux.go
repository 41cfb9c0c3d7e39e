package bench

import (
	"errors"
	"os/exec"
	"runtime"

	"golang.org/x/sys/unix"
)

// startPinned starts a process on the last core that we may use. A child inherits
// the affinity of the thread that starts it, so this thread moves there for a moment.
func startPinned(cmd *exec.Cmd) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return err
	}

	var one unix.CPUSet
	one.Set(lastCore(allowed))
	if err := unix.SchedSetaffinity(0, &one); err != nil {
		return err
	}

	err := cmd.Start()
	return errors.Join(err, unix.SchedSetaffinity(0, &allowed))
}

func lastCore(cores unix.CPUSet) int {
	core := -1
	for left := cores.Count(); left > 0; {
		core++
		if cores.IsSet(core) {
			left--
		}
	}
	return core
}
