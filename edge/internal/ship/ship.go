// Package ship delivers click batches at least once: straight to the bus while that
// works, and through the spool when it does not. Ingest discards repeats.
package ship

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"waypost/edge/internal/spool"
	"waypost/shared/pace"
)

const (
	// maxQueued is about 25 seconds of batches; it fills only if the disk hangs too.
	maxQueued     = 256
	maxInFlight   = 32
	ackTimeout    = 2 * time.Second
	retryInterval = 400 * time.Millisecond
	// finalDrain is how long a stopping edge goes on sending its spool.
	finalDrain = 2 * time.Second
)

// Publisher returns nil once the batch is durably stored elsewhere.
type Publisher func(ctx context.Context, batch []byte) error

// Shipper is safe for concurrent use.
type Shipper struct {
	publish Publisher
	spool   *spool.Spool
	dropped prometheus.Counter
	log     *slog.Logger
	queue   chan spool.Batch
	// failing sends new batches straight to disk, so that they do not wait in memory for a timeout.
	failing atomic.Bool
}

// New returns a shipper that counts the clicks it cannot even queue in dropped.
func New(publish Publisher, s *spool.Spool, dropped prometheus.Counter, log *slog.Logger) *Shipper {
	return &Shipper{publish: publish, spool: s, dropped: dropped, log: log, queue: make(chan spool.Batch, maxQueued)}
}

// Send queues a batch without waiting.
func (s *Shipper) Send(b spool.Batch) {
	select {
	case s.queue <- b:
	default:
		s.dropped.Add(float64(b.Clicks))
	}
}

// Run delivers batches until ctx ends. It then sends or spools all that is queued.
func (s *Shipper) Run(ctx context.Context) {
	defer s.spool.Close()
	lasting := context.WithoutCancel(ctx)
	var wg sync.WaitGroup
	wg.Go(func() {
		for pace.Sleep(ctx, pace.Jitter(retryInterval)) {
			s.drain(ctx)
		}
	})
	for ctx.Err() == nil || len(s.queue) > 0 {
		select {
		case first := <-s.queue:
			batches := []spool.Batch{first}
			for range len(s.queue) {
				batches = append(batches, <-s.queue)
			}
			if s.failing.Load() && s.spool.Size() > 0 || !s.deliver(lasting, batches) {
				s.spool.Add(batches)
			}
		case <-ctx.Done():
		}
	}
	wg.Wait()
	final, cancel := context.WithTimeout(lasting, finalDrain)
	defer cancel()
	s.drain(final)
}

// drain sends the spool, oldest first, until it is empty or a part fails.
func (s *Shipper) drain(ctx context.Context) {
	for ctx.Err() == nil {
		// One batch finds out whether the bus is back, before a whole part is sent after it.
		part, batches := s.spool.Oldest()
		probe := min(1, len(batches))
		if part == nil || !s.deliver(ctx, batches[:probe]) || !s.deliver(ctx, batches[probe:]) {
			return
		}
		s.spool.Remove(part)
	}
}

// deliver reports whether every batch was acknowledged.
func (s *Shipper) deliver(ctx context.Context, batches []spool.Batch) bool {
	if len(batches) == 0 {
		return true
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(maxInFlight)
	for _, b := range batches {
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(groupCtx, ackTimeout)
			defer cancel()
			if ctx.Err() != nil {
				return ctx.Err()
			}
			return s.publish(ctx, b.Data)
		})
	}
	err := group.Wait()
	if was := s.failing.Swap(err != nil); err != nil && !was && ctx.Err() == nil {
		s.log.Warn("cannot send clicks; they wait in the spool", "error", err)
	} else if err == nil && was {
		s.log.Info("sending clicks again")
	}
	return err == nil
}
