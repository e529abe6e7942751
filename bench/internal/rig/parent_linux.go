package rig

import "syscall"

// endWithParent covers the exits that skip Close, such as a test's timeout.
func endWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGTERM }
