package testenv

import (
	"os/exec"
	"syscall"
)

// endWithParent sees that a test that panics or times out leaves no server behind.
func endWithParent(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
