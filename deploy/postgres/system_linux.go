package postgres

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// childPath is the cluster's folder as a child sees it. Going through the inherited
// descriptor needs no right to enter the folder's parents, and is always short.
func childPath(string) string { return "/proc/self/fd/3" }

// shortPath names an open folder for this process and others of the same user.
func shortPath(dir *os.File) (string, error) {
	// In a PID namespace, /proc may know this process by another number than Getpid.
	self, err := os.Readlink("/proc/self")
	return fmt.Sprintf("/proc/%s/fd/%d", self, dir.Fd()), err
}

func signalWhenOrphaned(attr *syscall.SysProcAttr, sig syscall.Signal) { attr.Pdeathsig = sig }

// clusterProcesses returns the live PostgreSQL processes that work in dataDir.
func clusterProcesses(dataDir string, owner *account) ([]*os.Process, error) {
	data, err := os.Stat(dataDir)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	if owner != nil {
		// Root in a container may not inspect other users' processes, but their own user
		// may. These calls affect only the calling thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		gid, _ := unix.SetfsgidRetGid(int(owner.gid))
		uid, _ := unix.SetfsuidRetUid(int(owner.uid))
		defer func() {
			_ = unix.Setfsuid(uid)
			_ = unix.Setfsgid(gid)
		}()
	}
	var found []*os.Process
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || !worksIn(entry.Name(), data) {
			continue
		}
		// The handle pins one process, so checking again rules out a reused number.
		p, err := os.FindProcess(pid)
		if err != nil {
			return nil, err
		}
		if worksIn(entry.Name(), data) {
			found = append(found, p)
		} else {
			_ = p.Release()
		}
	}
	return found, nil
}

// worksIn is false for a zombie, which has no working folder.
func worksIn(pid string, data os.FileInfo) bool {
	name, _ := os.ReadFile("/proc/" + pid + "/comm")
	if string(name) != "postgres\n" && string(name) != "postmaster\n" {
		return false
	}
	cwd, err := os.Stat("/proc/" + pid + "/cwd")
	return err == nil && os.SameFile(cwd, data)
}
