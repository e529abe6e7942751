//go:build !linux

package postgres

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
)

func childPath(dir string) string { return dir }

func shortPath(dir *os.File) (string, error) {
	return "", fmt.Errorf("%s cannot hold a Unix socket; choose a path of at most %d bytes, without commas",
		dir.Name(), maxSocketPath-len(socketName)-1)
}

// signalWhenOrphaned has no means here: the next start stops an orphaned server.
func signalWhenOrphaned(*syscall.SysProcAttr, syscall.Signal) {}

// clusterProcesses returns the live PostgreSQL processes that work in dataDir.
func clusterProcesses(dataDir string, _ *account) ([]*os.Process, error) {
	out, err := exec.Command("lsof", "-t", "-a", "-c", "postgres", "-d", "cwd", "--", dataDir).Output()
	// lsof exits with 1 when nothing matches.
	var exit *exec.ExitError
	if err != nil && (!errors.As(err, &exit) || exit.ExitCode() != 1) {
		return nil, fmt.Errorf("lsof: %w", err)
	}
	var found []*os.Process
	for _, field := range strings.Fields(string(out)) {
		pid, err := strconv.Atoi(field)
		if err != nil {
			return nil, fmt.Errorf("read lsof's output: %w", err)
		}
		p, err := os.FindProcess(pid)
		if err != nil {
			return nil, err
		}
		found = append(found, p)
	}
	return found, nil
}
