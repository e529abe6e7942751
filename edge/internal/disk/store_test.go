package disk

import (
	"log/slog"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
)

// failingFS fails every file write with errno, unless that is 0.
type failingFS struct {
	vfs.FS
	errno atomic.Uintptr
}

func (fs *failingFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	f, err := fs.FS.Create(name, category)
	return failingFile{f, fs}, err
}

type failingFile struct {
	vfs.File
	fs *failingFS
}

func (f failingFile) Write(p []byte) (int, error) {
	if errno := f.fs.errno.Load(); errno != 0 {
		n, _ := f.File.Write(p[:len(p)/2]) // a disk that fills takes part of a write
		return n, syscall.Errno(errno)
	}
	return f.File.Write(p)
}

func openFailing(t *testing.T, errno syscall.Errno) (*Store, *failingFS) {
	s, fs := newStore(t.TempDir(), slog.New(slog.DiscardHandler)), &failingFS{FS: vfs.Default}
	s.fs.FS = fs
	require.NoError(t, s.openPebble(false))
	go s.flushLoop()
	s.Write(Writes{"kept": "1", "edited": "1", "removed": "1"})
	require.NoError(t, s.Sync())
	fs.errno.Store(uintptr(errno))
	s.Write(Writes{"edited": "2", "removed": ""})
	return s, fs
}

func requireEdited(t *testing.T, s *Store) {
	t.Helper()
	for key, want := range map[string]string{"kept": "1", "edited": "2", "removed": ""} {
		got, err := s.Get([]byte(key))
		require.NoError(t, err)
		require.Equal(t, want, got, key)
	}
}

func TestWritesOnAFullDiskAreReadableAndLandLater(t *testing.T) {
	s, fs := openFailing(t, syscall.ENOSPC)
	require.Eventually(t, s.Full, time.Minute, time.Millisecond)
	requireEdited(t, s)
	require.NoError(t, s.Reserve())
	s.Write(Writes{"large": strings.Repeat("x", maxBuffered/2)})
	require.ErrorIs(t, s.Reserve(), ErrStalled, "the buffer is capped")

	fs.errno.Store(0)
	require.Eventually(t, func() bool { return s.Sync() == nil }, time.Minute, time.Millisecond)
	require.NoError(t, s.Close())
	s, err := Open(s.dir, s.log)
	require.NoError(t, err)
	requireEdited(t, s)
	require.NoError(t, s.Close())
}

func TestAFailedWriteMarksDamageAndStopsNoReader(t *testing.T) {
	s, _ := openFailing(t, syscall.EIO)
	require.Eventually(t, func() bool { return s.Damage() != nil }, time.Minute, time.Millisecond)
	requireEdited(t, s)
	require.NoError(t, s.Reserve(), "takedowns still reach the buffer")
	require.Error(t, s.Close())
}
