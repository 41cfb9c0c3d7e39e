//go:build !linux

package bench

import "os/exec"

// startPinned cannot pin here. Both sides still run at once, so the interval is only wider.
func startPinned(cmd *exec.Cmd) error { return cmd.Start() }
