package disk

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// hasRoom reports whether Pebble can open dir for writing, which turns its logs into tables.
func hasRoom(dir string) bool {
	need := int64(1 << 20)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && filepath.Ext(entry.Name()) == ".log" {
			need += info.Size() + info.Size()/4
		}
	}
	usage, err := vfs.Default.GetDiskUsage(dir)
	return err != nil || usage.AvailBytes >= uint64(need) //nolint:gosec // sizes are not negative
}

// patientFS waits out a full disk or descriptor table instead of reporting it. Pebble
// takes a failed write for the end of the database, but a slow one stops no reader.
type patientFS struct {
	vfs.FS
	log     *slog.Logger
	waiting atomic.Int32
}

func newPatientFS(log *slog.Logger) *patientFS { return &patientFS{FS: vfs.Default, log: log} }

// wait marks the disk as full until the returned function is called.
func (fs *patientFS) wait(reason error) (done func()) {
	if fs.waiting.Add(1) == 1 {
		fs.log.Error("cannot write the replica; changes are held in memory until there is room", "error", reason)
	}
	return func() {
		if fs.waiting.Add(-1) == 0 {
			fs.log.Info("writing the replica again")
		}
	}
}

func (fs *patientFS) Unwrap() vfs.FS { return fs.FS }

func (fs *patientFS) retry(op func() error) error {
	err := op()
	if !exhausted(err) {
		return err
	}
	defer fs.wait(err)()
	for exhausted(err) {
		time.Sleep(100 * time.Millisecond)
		err = op()
	}
	return err
}

func exhausted(err error) bool {
	var errno syscall.Errno
	return errors.As(err, &errno) &&
		(errno == syscall.ENOSPC || errno == syscall.EDQUOT || errno == syscall.EMFILE || errno == syscall.ENFILE)
}

func (fs *patientFS) file(open func() (vfs.File, error)) (vfs.File, error) {
	f := &patientFile{fs: fs}
	if err := fs.retry(func() (err error) { f.File, err = open(); return err }); err != nil {
		return nil, err
	}
	return f, nil
}

func (fs *patientFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return fs.file(func() (vfs.File, error) { return fs.FS.Create(name, category) })
}

func (fs *patientFS) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	// Reuse is a rename and an open; retrying the pair would repeat the rename.
	if err := fs.Rename(old, name); err != nil {
		return nil, err
	}
	return fs.file(func() (vfs.File, error) { return fs.OpenReadWrite(name, category) })
}

func (fs *patientFS) Rename(old, name string) error {
	return fs.retry(func() error { return fs.FS.Rename(old, name) })
}

type patientFile struct {
	vfs.File
	fs *patientFS
}

func (f *patientFile) Write(p []byte) (written int, err error) {
	err = f.fs.retry(func() error {
		n, err := f.File.Write(p[written:])
		written += n
		return err
	})
	return written, err
}
