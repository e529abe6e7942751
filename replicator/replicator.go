// Package replicator follows the origin's change feed and publishes it on NATS, so
// that one read of the database reaches every edge. It holds no state: it starts at the
// head, several may run at once, and an edge that misses a page asks the origin.
package replicator

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"waypost/shared/bus"
	"waypost/shared/feed"
	"waypost/shared/node"
	"waypost/shared/pace"
)

// readSpacing lets a burst of commits share one read of the feed.
const readSpacing = 5 * time.Millisecond

var errNoBus = errors.New("not connected to NATS")

// Config is what a replicator needs.
type Config struct {
	// Origin is the origin's URL, and Token a replicator's token.
	Origin, Token string
	Logger        *slog.Logger
	Metrics       prometheus.Registerer
}

// Replicator is the replicator role.
type Replicator struct {
	origin *node.Client
	line   *bus.Line
	reads  *pace.Shared[struct{}]
	log    *slog.Logger

	position feed.Position // touched only by forward
	trouble  atomic.Pointer[error]

	pages, failures prometheus.Counter
	number          prometheus.Gauge
}

// New returns a replicator that has not yet called anyone.
func New(cfg Config) (*Replicator, error) {
	origin, err := node.NewClient(cfg.Origin, cfg.Token)
	if err != nil {
		return nil, err
	}
	metrics := promauto.With(cfg.Metrics)
	r := &Replicator{
		origin:   origin,
		log:      cfg.Logger,
		position: feed.Position{Number: node.Latest},
		pages: metrics.NewCounter(prometheus.CounterOpts{
			Name: "waypost_replicator_pages_total", Help: "Feed pages published, heartbeats included.",
		}),
		failures: metrics.NewCounter(prometheus.CounterOpts{
			Name: "waypost_replicator_failures_total", Help: "Attempts to read or publish the feed that failed.",
		}),
		number: metrics.NewGauge(prometheus.GaugeOpts{
			Name: "waypost_replicator_position", Help: "The number of the last change published.",
		}),
	}
	r.trouble.Store(new(errNoBus))
	r.reads = pace.NewShared(readSpacing, func(ctx context.Context) (struct{}, error) {
		r.note(ctx, r.forward(ctx))
		return struct{}{}, nil
	})
	r.line = &bus.Line{Welcome: origin.Welcome, Token: cfg.Token, Logger: cfg.Logger, Subscribe: func(conn *nats.Conn) error {
		_, err := conn.Subscribe(bus.Commits, func(*nats.Msg) { r.reads.Kick() })
		return err
	}}
	return r, nil
}

// Run publishes the feed until ctx ends.
func (r *Replicator) Run(ctx context.Context) error {
	defer r.origin.Close()
	var wg sync.WaitGroup
	wg.Go(func() { r.line.Run(ctx) })
	wg.Go(func() { r.reads.Run(ctx) })
	// A read that finds nothing is the heartbeat. It also covers a lost commit notice.
	for pace.Sleep(ctx, bus.Heartbeat) {
		r.reads.Kick()
	}
	wg.Wait()
	return nil
}

// Ready returns nil if the last page was read and published.
func (r *Replicator) Ready(context.Context) error { return *r.trouble.Load() }

// forward publishes pages until it has published the head.
func (r *Replicator) forward(ctx context.Context) error {
	for {
		conn := r.line.Conn()
		if conn == nil {
			r.position.Number = node.Latest // edges poll meanwhile, and need no replay
			return errNoBus
		}
		page, err := r.origin.Changes(ctx, node.ChangesQuery{After: r.position})
		if err != nil {
			return err
		}
		// After a change of epoch the page is still true of its own epoch, and each
		// edge settles its own history with the origin.
		if err := conn.Publish(bus.Feed, page.Encode()); err != nil {
			return fmt.Errorf("publish the feed: %w", err)
		}
		r.position = feed.Position{Epoch: page.Epoch, Number: page.To}
		r.pages.Inc()
		r.number.Set(float64(page.To))
		if page.To == page.Head {
			return nil
		}
	}
}

// note records how a read went, and logs only when that changes.
func (r *Replicator) note(ctx context.Context, err error) {
	was := *r.trouble.Swap(&err)
	if err == nil || ctx.Err() != nil {
		return
	}
	r.failures.Inc()
	if was == nil {
		r.log.Warn("cannot publish the feed; edges will poll the origin", "error", err)
	}
}
