//go:build !linux

package testenv

import "os/exec"

// endWithParent has no means here.
func endWithParent(*exec.Cmd) {}
