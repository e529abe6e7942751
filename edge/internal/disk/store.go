// Package disk is the key-value store under a replica: Pebble, behind a bounded write
// buffer. A write is visible at once and durable moments later, so a slow or full
// disk holds up neither clicks nor takedowns.
package disk

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

const (
	// maxBuffered caps the writes that wait for the disk, but for urgent ones, which may triple it.
	maxBuffered = 16 << 20
	// entryOverhead is what the buffer spends on a write besides its key and value.
	entryOverhead = 64
	// patience is how long a caller waits for the disk before it is told ErrStalled.
	patience = 5 * time.Second
)

// ErrStalled reports a disk that takes no writes, most often because it is full.
var ErrStalled = errors.New("the disk is full or not answering")

// IsLocked reports whether a store could not be opened because a process is using it.
func IsLocked(err error) bool { return errors.Is(err, syscall.EAGAIN) }

// IsPassing reports whether an error of Open says something about the system's state, and
// nothing about the store's files.
func IsPassing(err error) bool {
	errno, ok := errors.AsType[syscall.Errno](err)
	return ok && errno != syscall.ENOENT && errno != syscall.EIO && errno != syscall.EISDIR
}

// Writes is a set of changes that become durable together. An empty value deletes its key.
type Writes map[string]string

// Store is one Pebble database. Its methods may be called concurrently, until Close.
type Store struct {
	dir string
	log *slog.Logger
	fs  *patientFS

	// reopening is held for writing only while a read-only db is exchanged for a writable one.
	reopening sync.RWMutex
	db        *pebble.DB
	readOnly  bool

	mu sync.RWMutex
	// Reads try open, then flushing, then db.
	open, flushing *buffer

	pending chan struct{}
	closing chan struct{}
	stopped chan struct{}

	damage atomic.Pointer[error]
	// fatal is closed once Pebble has called Fatalf.
	fatal     chan struct{}
	fatalOnce sync.Once
}

type buffer struct {
	writes  Writes
	size    int
	flushed chan struct{}
}

func newBuffer() *buffer { return &buffer{writes: Writes{}, flushed: make(chan struct{})} }

// Open opens or creates the store in dir. On a full disk it still opens an existing
// one, and begins to write when there is room.
func Open(dir string, log *slog.Logger) (*Store, error) {
	s := newStore(dir, log)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	cramped := !hasRoom(dir)
	if err := s.openPebble(cramped); cramped && errors.Is(err, pebble.ErrDBDoesNotExist) {
		return nil, syscall.ENOSPC
	} else if err != nil {
		return nil, err
	}
	go s.flushLoop()
	return s, nil
}

// Inspect opens the store in dir for reading only, and leaves its files as they are.
func Inspect(dir string, log *slog.Logger) (*Store, error) {
	s := newStore(dir, log)
	close(s.stopped)
	return s, s.openPebble(true)
}

func newStore(dir string, log *slog.Logger) *Store {
	return &Store{
		dir: dir, log: log, fs: newPatientFS(log), open: newBuffer(), fatal: make(chan struct{}),
		pending: make(chan struct{}, 1), closing: make(chan struct{}), stopped: make(chan struct{}),
	}
}

// Get returns the value of key, which is empty if there is none.
func (s *Store) Get(key []byte) (string, error) {
	s.mu.RLock()
	value, ok := s.open.writes[string(key)]
	if !ok && s.flushing != nil {
		value, ok = s.flushing.writes[string(key)]
	}
	s.mu.RUnlock()
	if ok {
		return value, nil
	}

	s.reopening.RLock()
	defer s.reopening.RUnlock()
	if s.db == nil {
		return "", s.Damage()
	}
	stored, closer, err := s.db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return "", nil
	} else if err != nil {
		return "", fmt.Errorf("read the replica: %w", err)
	}
	defer closer.Close()
	return string(stored), nil
}

// Scan visits the keys in [from, to) in order, until visit returns false. It sees only
// what is durable, and its arguments are valid only during the call.
func (s *Store) Scan(from, to []byte, visit func(key, value []byte) bool) error {
	s.reopening.RLock()
	defer s.reopening.RUnlock()
	if s.db == nil {
		return s.Damage()
	}
	it, err := s.db.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: to})
	if err != nil {
		return fmt.Errorf("scan the replica: %w", err)
	}
	for more := it.First(); more && visit(it.Key(), it.Value()); {
		more = it.Next()
	}
	if err := it.Close(); err != nil {
		return fmt.Errorf("scan the replica: %w", err)
	}
	return nil
}

// Reserve waits until the buffer has room for another Write.
func (s *Store) Reserve() error {
	s.mu.RLock()
	full := s.open.size >= maxBuffered/2 // the other half may be flushing
	s.mu.RUnlock()
	if full {
		return s.Sync()
	}
	return nil
}

// ReserveUrgent reports whether there is room for a small Write that must not wait for the disk.
func (s *Store) ReserveUrgent() bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.open.size < 5*maxBuffered/2
}

// Write makes w visible, all at once. Writes become durable in the order they were made.
func (s *Store) Write(w Writes) {
	s.mu.Lock()
	for key, value := range w {
		if old, ok := s.open.writes[key]; ok {
			s.open.size += len(value) - len(old)
		} else {
			s.open.size += len(key) + len(value) + entryOverhead
		}
		s.open.writes[key] = value
	}
	s.mu.Unlock()
	select {
	case s.pending <- struct{}{}:
	default:
	}
}

// Sync waits until all that was written is durable.
func (s *Store) Sync() error { return s.SyncWithin(patience) }

// SyncWithin is Sync for a caller who cannot wait long.
func (s *Store) SyncWithin(limit time.Duration) error {
	s.mu.RLock()
	last := s.flushing
	if s.open.size > 0 {
		last = s.open
	}
	s.mu.RUnlock()
	if last == nil {
		return s.Damage()
	}
	if s.Full() {
		return ErrStalled
	}
	select {
	case <-last.flushed:
		return s.Damage()
	case <-s.stopped:
		return s.Damage()
	case <-time.After(limit):
		return ErrStalled
	}
}

// Full reports whether writes are waiting for room on the disk.
func (s *Store) Full() bool { return s.fs.waiting.Load() > 0 }

// Damage returns the reason why the store can no longer be trusted to be whole, or nil.
func (s *Store) Damage() error {
	if err := s.damage.Load(); err != nil {
		return *err
	}
	return nil
}

// MarkDamaged records err as the reason for Damage, unless there already is one.
func (s *Store) MarkDamaged(err error) {
	if s.damage.CompareAndSwap(nil, &err) {
		s.log.Error("the replica is damaged", "folder", s.dir, "error", err)
	}
}

// Close makes what was written durable, if the disk allows, and closes the store.
func (s *Store) Close() error {
	err := s.Sync()
	close(s.closing)
	if errors.Is(err, ErrStalled) || s.Full() {
		s.log.Error("the disk did not take the latest changes; the next start needs the origin to get them again")
		return nil // Pebble's Close would wait for ever
	}
	<-s.stopped
	if s.db == nil {
		return nil
	}
	return s.survive(s.db.Close)
}
