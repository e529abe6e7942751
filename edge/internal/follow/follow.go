// Package follow keeps an edge's mirror current. Pages pushed over the bus are the fast
// way; the origin is the source of truth, asked after a gap, while the bus is silent,
// and whenever a click needs to know that a link really is absent.
package follow

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"waypost/edge/internal/disk"
	"waypost/edge/internal/mirror"
	"waypost/edge/internal/replica"
	"waypost/shared/bus"
	"waypost/shared/feed"
	"waypost/shared/node"
	"waypost/shared/pace"
	"waypost/shared/wire"
)

const (
	// callSpacing bounds what misses cost the origin: 40 calls a second, however many they are.
	callSpacing  = 25 * time.Millisecond
	pollInterval = 400 * time.Millisecond
	// gapJitter keeps a fleet that lost the same page from asking at the same instant.
	gapJitter = 50 * time.Millisecond
	// A miss waits for the origin this long, or only briefly once one has waited in vain.
	// An origin that merely failed gets the full time: it may have just come up.
	confirmTimeout      = 2 * time.Second
	briefConfirmTimeout = 250 * time.Millisecond
	startGrace          = 3 * time.Second
)

var (
	errLoading = errors.New("the replica is being loaded")
	errOutage  = errors.New("the origin is away")
)

// Follower is safe for concurrent use.
type Follower struct {
	mirror *mirror.Mirror
	source mirror.Source
	log    *slog.Logger
	syncs  *pace.Shared[struct{}]
	gap    chan struct{}

	started time.Time
	// pushed is when a page from the bus was last applied, and current when the mirror
	// was last known to be caught up. Both count from started.
	pushed, current atomic.Int64
	failing, slow   atomic.Bool

	// logged is the reason last logged for a failure that still lasts. Only sync
	// touches it and rebuildPause.
	logged       error
	rebuildPause time.Duration

	gaps, failures prometheus.Counter
}

// New returns a follower that fills m from source.
func New(m *mirror.Mirror, source mirror.Source, log *slog.Logger, reg prometheus.Registerer) *Follower {
	metrics := promauto.With(reg)
	f := &Follower{
		mirror: m, source: source, log: log, gap: make(chan struct{}, 1), started: time.Now(),
		gaps: metrics.NewCounter(prometheus.CounterOpts{
			Name: "waypost_edge_feed_gaps_total", Help: "Pages from the bus that could not be applied, so that the origin was asked.",
		}),
		failures: metrics.NewCounter(prometheus.CounterOpts{
			Name: "waypost_edge_feed_failures_total", Help: "Attempts to catch up with the origin that failed.",
		}),
	}
	metrics.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "waypost_edge_feed_lag_seconds", Help: "Time since the replica was last known to be current. Heartbeats keep it under a second.",
	}, func() float64 { return f.Lag().Seconds() })
	f.pushed.Store(-int64(time.Hour))
	f.syncs = pace.NewShared(callSpacing, func(ctx context.Context) (struct{}, error) { return struct{}{}, f.sync(ctx) })
	return f
}

// Run follows the origin until ctx ends.
func (f *Follower) Run(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { f.syncs.Run(ctx) })
	for {
		if f.since(&f.pushed) > 2*bus.Heartbeat || f.failing.Load() || f.mirror.Damaged() || !f.mirror.Status().CaughtUp() {
			f.syncs.Kick()
		}
		select {
		case <-time.After(pace.Jitter(pollInterval)):
		case <-f.gap:
			pace.Sleep(ctx, pace.Jitter(gapJitter))
			f.syncs.Kick()
		case <-ctx.Done():
			return
		}
	}
}

// Push takes an encoded page from the bus.
func (f *Follower) Push(data []byte) {
	page, err := feed.DecodePage(data)
	if err != nil {
		// Any node can have NATS send a stray reply here. If it was a page, the next one shows the gap.
		return
	}
	if err := f.mirror.ApplyPushed(page); err != nil {
		f.gaps.Inc()
		select {
		case f.gap <- struct{}{}:
		default:
		}
		return
	}
	f.stamp(&f.pushed)
	if f.mirror.Status().CaughtUp() {
		f.stamp(&f.current)
	}
}

// Confirm returns nil once the mirror has seen every change that was acknowledged before the call.
func (f *Follower) Confirm(ctx context.Context) error {
	if !f.mirror.Status().Loaded || f.mirror.Rebuilding() {
		return errLoading
	}
	timeout := confirmTimeout
	if f.slow.Load() {
		timeout = briefConfirmTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	_, err := f.syncs.Wait(ctx)
	if errors.Is(err, context.DeadlineExceeded) && timeout == confirmTimeout {
		f.slow.Store(true)
	}
	return err
}

// Lag returns the time since the mirror was last known to be current.
func (f *Follower) Lag() time.Duration { return f.since(&f.current) }

func (f *Follower) sync(ctx context.Context) error {
	for {
		caughtUp, err := f.mirror.Advance(ctx, f.source)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			f.failures.Inc()
			f.failing.Store(true)
			// Roles that start together need a moment to find each other.
			if time.Since(f.started) > startGrace && !errors.Is(f.logged, reason(err)) {
				f.logged = reason(err)
				f.log.Warn("cannot follow the origin; held links still redirect", "error", err)
			}
			if errors.Is(err, mirror.ErrRebuildFailed) {
				pace.Sleep(ctx, f.rebuildPause) // each attempt reads the whole feed
				f.rebuildPause = min(2*f.rebuildPause+time.Second, time.Minute)
			}
			return err
		case caughtUp:
			f.rebuildPause = 0
			f.stamp(&f.current)
			f.slow.Store(false)
			f.failing.Store(false)
			if f.logged != nil {
				f.logged = nil
				f.log.Info("following the origin")
			}
			return nil
		}
	}
}

// reason tells the failures that need an operator from an outage, whose wording keeps changing.
func reason(err error) error {
	for _, lasting := range []error{node.ErrRefused, node.ErrWrongKind, replica.ErrForeign, disk.ErrStalled, wire.ErrVersion} {
		if errors.Is(err, lasting) {
			return lasting
		}
	}
	return errOutage
}

func (f *Follower) stamp(t *atomic.Int64) { t.Store(int64(time.Since(f.started))) }

func (f *Follower) since(t *atomic.Int64) time.Duration {
	return time.Since(f.started) - time.Duration(t.Load())
}
