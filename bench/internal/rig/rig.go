// Package rig runs real waypost processes for tests and benchmarks. It needs Linux's /proc.
package rig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const pollInterval = 10 * time.Millisecond

// Rig owns some processes and a scratch folder. It is not safe for concurrent use.
type Rig struct {
	// Dir is the scratch folder. Any user may enter it, since PostgreSQL does not run as root.
	Dir       string
	binary    string
	processes []*Process
	// reserved are the sockets that hold ports.
	reserved []*os.File
}

// New returns a rig that runs the given waypost binary. The caller must Close it.
func New(binary string) (*Rig, error) {
	binary, err := filepath.Abs(binary)
	if err != nil {
		return nil, fmt.Errorf("find waypost: %w", err)
	}
	dir, err := TempDir()
	if err != nil {
		return nil, err
	}
	return &Rig{Dir: dir, binary: binary}, nil
}

// Close stops what still runs, newest first, and removes the scratch folder. It fails
// if a process would not stop cleanly, or ever logged a data race or a panic.
func (r *Rig) Close() error {
	var errs []error
	for _, p := range slices.Backward(r.processes) {
		errs = append(errs, p.close())
	}
	for _, socket := range r.reserved {
		errs = append(errs, socket.Close())
	}
	return errors.Join(append(errs, os.RemoveAll(r.Dir))...)
}

// Logs returns the end of every process's log.
func (r *Rig) Logs() string {
	var all strings.Builder
	for _, p := range r.processes {
		fmt.Fprintf(&all, "--- %s\n%s", p.name, p.logTail())
	}
	return all.String()
}

// TempDir makes a temporary folder that any user may enter.
func TempDir() (string, error) {
	dir, err := os.MkdirTemp("", "waypost-rig-")
	if err != nil {
		return "", fmt.Errorf("make a scratch folder: %w", err)
	}
	return dir, os.Chmod(dir, 0o755) //nolint:gosec // What is secret lies in private folders below it.
}

// Await calls check until it returns nil. After patience, or when ctx ends, it returns
// check's last error.
func Await(ctx context.Context, patience time.Duration, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("stopped waiting (%w): %w", ctx.Err(), err)
		case <-time.After(pollInterval):
		}
	}
}
