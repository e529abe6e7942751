// Package spool keeps click batches on disk until the bus takes them. It is a capped queue
// of append-only files; when the disk refuses a write, a smaller one in memory stands in.
package spool

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

const (
	maxFileSize = 1 << 20
	maxInMemory = 32 << 20
	nameFormat  = "%016x.clicks"
)

// Spool is safe for concurrent use.
type Spool struct {
	dir              string
	limit            int64
	log              *slog.Logger
	dropped          prometheus.Counter
	damaged, refused prometheus.Counter

	mu             sync.Mutex
	parts          []*Part // oldest first
	lastNumber     uint64
	size, inMemory int64
}

// Part is a run of batches that is sent, or dropped, as a whole.
type Part struct {
	path   string // empty when the part is in memory
	frames []byte // nil when it is on disk
	size   int64
	// growing is set while more may be appended.
	growing bool
	// reported is set once damage to the part has been counted.
	reported bool
}

// Open finds what an earlier run left in dir. The spool holds at most limit bytes, and
// adds the clicks that it has to give up to dropped.
func Open(dir string, limit int64, dropped prometheus.Counter, log *slog.Logger, reg prometheus.Registerer) *Spool {
	metrics := promauto.With(reg)
	s := &Spool{dir: dir, limit: limit, log: log, dropped: dropped,
		damaged: metrics.NewCounter(prometheus.CounterOpts{
			Name: "waypost_edge_spool_damaged_total", Help: "Spool files of which a part could not be read.",
		}),
		refused: metrics.NewCounter(prometheus.CounterOpts{
			Name: "waypost_edge_spool_write_failures_total", Help: "Writes that the disk refused, so that clicks wait in memory.",
		}),
	}
	metrics.NewGaugeFunc(prometheus.GaugeOpts{Name: "waypost_edge_spool_bytes", Help: "Size of the clicks that wait for the bus."},
		func() float64 { return float64(s.Size()) })

	entries, err := os.ReadDir(dir) // sorted by name, which is by age
	if err = errors.Join(os.MkdirAll(dir, 0o700), ignoreMissing(err)); err != nil {
		log.Error("cannot open the spool; unsent clicks will wait in memory", "error", err)
	}
	for _, entry := range entries {
		var number uint64
		info, err := entry.Info()
		if _, unnamed := fmt.Sscanf(entry.Name(), nameFormat, &number); unnamed != nil || err != nil || !info.Mode().IsRegular() {
			continue
		}
		s.parts = append(s.parts, &Part{path: filepath.Join(dir, entry.Name()), size: info.Size()})
		s.size, s.lastNumber = s.size+info.Size(), number
	}
	return s
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Size returns the bytes that wait.
func (s *Spool) Size() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.size
}

// Add stores batches durably, if the disk allows. A full spool drops its oldest clicks.
func (s *Spool) Add(batches []Batch) {
	var frames []byte
	for _, b := range batches {
		frames = appendFrame(frames, b)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.write(frames); err != nil {
		s.refused.Inc()
		if s.inMemory == 0 {
			s.log.Error("cannot write the spool; unsent clicks wait in memory", "error", err)
		}
		p := s.tail(false)
		if p == nil {
			p = &Part{growing: true}
			s.parts = append(s.parts, p)
		}
		p.frames = append(p.frames, frames...)
		p.size += int64(len(frames))
		s.inMemory += int64(len(frames))
	}
	s.size += int64(len(frames))
	for s.size > s.limit {
		s.drop(s.parts[0])
	}
	for s.inMemory > maxInMemory {
		s.drop(s.parts[slices.IndexFunc(s.parts, func(p *Part) bool { return p.path == "" })])
	}
}

// tail returns the newest part if it is where onDisk says and may grow.
func (s *Spool) tail(onDisk bool) *Part {
	if len(s.parts) == 0 {
		return nil
	}
	p := s.parts[len(s.parts)-1]
	if !p.growing || (p.path != "") != onDisk || p.size >= min(maxFileSize, s.limit/8) {
		return nil
	}
	return p
}

func (s *Spool) write(frames []byte) error {
	p := s.tail(true)
	if p == nil {
		// The folder may have been removed, or the disk too full for it at the start.
		if err := os.MkdirAll(s.dir, 0o700); err != nil {
			return err
		}
		s.lastNumber++
		p = &Part{path: filepath.Join(s.dir, fmt.Sprintf(nameFormat, s.lastNumber)), growing: true}
	}
	f, err := os.OpenFile(p.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND|os.O_SYNC, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	if _, err := f.Write(frames); err != nil {
		if p.size == 0 {
			return errors.Join(err, os.Remove(p.path))
		}
		return errors.Join(err, f.Truncate(p.size))
	}
	if p.size == 0 {
		s.parts = append(s.parts, p)
	}
	p.size += int64(len(frames))
	return nil
}

// Oldest returns the oldest part and its batches, or nil if there is none that can be read now.
func (s *Spool) Oldest() (*Part, []Batch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.parts) == 0 {
		return nil, nil
	}
	p := s.parts[0]
	batches, ok := s.read(p)
	if !ok {
		return nil, nil
	}
	p.growing = false
	return p, batches
}

// Remove forgets a part that was sent.
func (s *Spool) Remove(p *Part) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remove(p)
}

// Close gives up, and counts, what could not be put on disk.
func (s *Spool) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range slices.Clone(s.parts) {
		if p.path == "" && s.write(p.frames) != nil {
			s.log.Error("dropping clicks that could be neither sent nor spooled", "clicks", s.drop(p))
		}
	}
}

// read returns false if the part may be readable later.
func (s *Spool) read(p *Part) ([]Batch, bool) {
	frames := p.frames
	var err error
	if p.path != "" {
		if frames, err = os.ReadFile(p.path); outOfDescriptors(err) {
			return nil, false
		}
	}
	batches, damaged := readFrames(frames)
	if (damaged || err != nil) && !p.reported {
		p.reported = true
		s.damaged.Inc()
		s.log.Error("part of the spool is damaged; the rest is sent", "file", p.path, "error", err)
	}
	return batches, true
}

func outOfDescriptors(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

func (s *Spool) drop(p *Part) (clicks int) {
	batches, _ := s.read(p)
	s.dropped.Add(float64(Count(batches)))
	s.remove(p)
	return Count(batches)
}

func (s *Spool) remove(p *Part) {
	i := slices.Index(s.parts, p)
	if i < 0 {
		return // dropped while it was being sent
	}
	s.parts = slices.Delete(s.parts, i, i+1)
	s.size -= p.size
	if p.path == "" {
		s.inMemory -= p.size
	} else if err := ignoreMissing(os.Remove(p.path)); err != nil {
		s.log.Warn("cannot remove a spool file", "error", err)
	}
}
