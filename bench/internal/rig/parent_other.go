//go:build !linux

package rig

import "syscall"

// endWithParent does nothing, since only Linux offers it.
func endWithParent(*syscall.SysProcAttr) {}
