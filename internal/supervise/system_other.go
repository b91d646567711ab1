//go:build !linux

package supervise

import "syscall"

func tiedToUs() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
