// Package datadir gives one process sole use of a data folder, and keeps its secrets.
package datadir

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"waypost/deploy/internal/durable"
)

const (
	lockName = "waypost.lock"
	// lockWait lets the kernel finish with a holder that has just been killed.
	lockWait = 500 * time.Millisecond
)

// Dir is a locked data folder.
type Dir struct {
	path string
	lock *flock.Flock
}

// Open creates the folder if need be and locks it. The lock ends with the process, and
// children do not inherit it.
func Open(path string) (*Dir, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, fmt.Errorf("locate the data folder: %w", err)
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("make the data folder: %w; choose another with --data", err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), lockWait)
	defer cancel()
	lock := flock.New(filepath.Join(path, lockName))
	if _, err := lock.TryLockContext(ctx, lockWait/20); errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("the data folder %s is already in use by another waypost process; "+
			"stop that one, or choose another folder with --data", path)
	} else if err != nil {
		return nil, fmt.Errorf("lock the data folder: %w; run as its owner, or choose another with --data", err)
	}
	// A new folder's own name must outlast a power cut too. Its parent may be unreadable.
	_ = durable.SyncDir(filepath.Dir(path))
	return &Dir{path: path, lock: lock}, nil
}

// Close gives the folder up.
func (d *Dir) Close() error { return d.lock.Close() }

// Path returns the absolute path of a name in the folder.
func (d *Dir) Path(name string) string { return filepath.Join(d.path, name) }

// Read returns the line in the named file, which is empty if the file is missing.
func (d *Dir) Read(name string) (string, error) {
	text, err := os.ReadFile(d.Path(name))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return "", fmt.Errorf("read %s: %w", name, err)
	}
	return strings.TrimSpace(string(text)), nil
}

// Write stores a line durably in the named file, for the folder's owner alone. It leaves
// a file that has that line alone, so a restart needs no free disk space.
func (d *Dir) Write(name, line string) error {
	if old, _ := d.Read(name); old == line {
		return nil
	}
	if err := durable.WriteFile(d.Path(name), []byte(line+"\n")); err != nil {
		return fmt.Errorf("store %s: %w", name, err)
	}
	return nil
}

// Secret returns the secret in the named file, first storing one from generate if the
// file is missing or blank.
func (d *Dir) Secret(name string, generate func() string) (string, error) {
	secret, err := d.Read(name)
	if err != nil || secret != "" {
		return secret, err
	}
	secret = generate()
	if err := d.Write(name, secret); err != nil {
		return "", err
	}
	return secret, nil
}
