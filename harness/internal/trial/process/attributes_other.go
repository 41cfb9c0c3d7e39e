//go:build !linux

package process

import "syscall"

// attributes give the program a session of its own, which marks its descendants.
func attributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
