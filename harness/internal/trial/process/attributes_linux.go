package process

import "syscall"

// attributes give the program a session of its own, which marks its descendants. If this process is
// killed, the program is too.
func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
}
