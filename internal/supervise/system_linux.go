package supervise

import "syscall"

// In a group of its own, the child gets no Ctrl-C but from us. It must not outlive us, or it would hold its ports.
func tiedToUs() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
