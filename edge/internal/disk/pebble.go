package disk

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/sstable"
)

const (
	memTableSize = 8 << 20
	// Pebble takes its two memtables out of this. The rest is for indexes and filters:
	// ristretto holds the hot rows, and the kernel the files.
	blockCacheSize = 2*memTableSize + 16<<20
	// settleAfter is how long writes must pause before a well-filled memtable is flushed,
	// which spares every later read a search of it.
	settleAfter  = 300 * time.Millisecond
	maxOpenFiles = 256
)

func (s *Store) openPebble(readOnly bool) error {
	opts := &pebble.Options{
		FS: s.fs, ReadOnly: readOnly, Logger: logger{s},
		// Pinned, so that a new Pebble does not make replicas that the last release cannot open.
		FormatMajorVersion: pebble.FormatTableFormatV6,
		CacheSize:          blockCacheSize, MemTableSize: memTableSize, MaxOpenFiles: maxOpenFiles,
		EventListener: &pebble.EventListener{
			// The default is to exit.
			DataCorruption:  func(info pebble.DataCorruptionInfo) { s.MarkDamaged(info.Details) },
			BackgroundError: func(err error) { s.log.Debug("replica upkeep failed", "error", err) },
		},
	}
	opts.Levels[0].FilterPolicy = bloom.FilterPolicy(10) // later levels inherit it
	// A click should not pay for reading or decompressing many rows beside its own.
	opts.Levels[0].BlockSize, opts.Levels[0].IndexBlockSize = 1<<10, 256<<10
	opts.Levels[0].Compression = func() *sstable.CompressionProfile { return sstable.NoCompression }
	s.db, s.readOnly = nil, readOnly
	return s.survive(func() (err error) {
		s.db, err = pebble.Open(s.dir, opts)
		return err
	})
}

// survive runs a Pebble call apart from its caller, since Pebble answers some failures
// with a panic and others with Fatalf, which here never returns.
func (s *Store) survive(call func() error) error {
	done := make(chan error, 1)
	go func() {
		defer func() {
			if p := recover(); p != nil {
				done <- fmt.Errorf("pebble: %v", p)
			}
		}()
		done <- call()
	}()
	select {
	case err := <-done:
		return err
	case <-s.fatal:
		return s.Damage()
	}
}

// flushLoop moves buffered writes into Pebble. Writes that arrive during one fsync share the next.
func (s *Store) flushLoop() {
	defer close(s.stopped)
	if s.readOnly && !s.becomeWritable() {
		return
	}
	for unsettled := 0; ; {
		var settle <-chan time.Time
		if unsettled > memTableSize/8 {
			settle = time.After(settleAfter)
		}
		select {
		case <-s.pending:
		case <-settle:
			unsettled = 0
			_ = s.survive(func() error { _, err := s.db.AsyncFlush(); return err }) // the next commit meets any fault
			continue
		case <-s.closing:
			return
		}
		s.mu.Lock()
		b := s.open
		s.open, s.flushing = newBuffer(), b
		s.mu.Unlock()

		if err := s.survive(func() error { return s.commit(b.writes) }); err != nil {
			s.MarkDamaged(fmt.Errorf("write the replica: %w", err))
			return // b stays readable
		}
		s.mu.Lock()
		s.flushing = nil
		s.mu.Unlock()
		close(b.flushed)
		unsettled += b.size
	}
}

func (s *Store) commit(w Writes) error {
	batch := s.db.NewBatch()
	defer batch.Close()
	var err error
	for _, key := range slices.Sorted(maps.Keys(w)) { // the memtable takes sorted keys faster
		if value := w[key]; value == "" {
			err = errors.Join(err, batch.Delete([]byte(key), nil))
		} else {
			err = errors.Join(err, batch.Set([]byte(key), []byte(value), nil))
		}
	}
	if err != nil {
		return err
	}
	return batch.Commit(pebble.Sync)
}

// becomeWritable waits for room on the disk and then reopens Pebble for writing.
func (s *Store) becomeWritable() bool {
	done := s.fs.wait(syscall.ENOSPC)
	for !hasRoom(s.dir) {
		select {
		case <-time.After(time.Second):
		case <-s.closing:
			return false
		}
	}
	done()
	s.reopening.Lock()
	defer s.reopening.Unlock()
	if err := errors.Join(s.db.Close(), s.openPebble(false)); err != nil {
		s.MarkDamaged(fmt.Errorf("reopen the replica: %w", err))
		return false
	}
	return true
}

// logger takes Pebble's messages.
type logger struct{ s *Store }

func (logger) Infof(string, ...any) {}

func (l logger) Errorf(format string, args ...any) {
	l.s.log.Warn("replica: " + fmt.Sprintf(format, args...))
}

// Fatalf must not return, since Pebble would carry on as if all were well, and must not
// end the process, which can still redirect. So it parks the goroutine that called it.
func (l logger) Fatalf(format string, args ...any) {
	l.s.MarkDamaged(fmt.Errorf(format, args...))
	l.s.fatalOnce.Do(func() { close(l.s.fatal) })
	select {}
}
