// Package replicator follows the origin's change feed and publishes it on NATS, so
// that one read of the database reaches every edge. It does the same for the hot set, and
// warms a Redis with both when given one. It holds no state: it starts at the head,
// several may run at once, and an edge that misses a page asks the origin.
package replicator

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"

	"waypost/shared/bus"
	"waypost/shared/feed"
	"waypost/shared/node"
	"waypost/shared/pace"
	"waypost/shared/popcache"
)

var errNoBus = errors.New("not connected to NATS")

// Config is what a replicator needs.
type Config struct {
	// Origin is the origin's URL, and Token a replicator's token.
	Origin, Token string
	// Bus, if it has URLs, takes the place of the bus that the origin names.
	Bus bus.Endpoint
	// RedisURL, if set, is the Redis to warm.
	RedisURL string
	Logger   *slog.Logger
	Metrics  prometheus.Registerer
}

// Replicator is the replicator role.
type Replicator struct {
	origin  *node.Client
	line    *bus.Line
	redis   *popcache.Cache // nil without one
	reads   *pace.Shared[struct{}]
	log     *slog.Logger
	metrics metrics

	position  feed.Position // touched only by forward
	epoch     atomic.Int64  // of the last page read
	firstRead chan struct{} // closed once there is an epoch
	trouble   atomic.Pointer[error]
}

// New returns a replicator that has not yet called anyone.
func New(cfg Config) (*Replicator, error) {
	origin, err := node.NewClient(cfg.Origin, cfg.Token)
	if err != nil {
		return nil, err
	}
	origin.Kind = node.Replicator
	r := &Replicator{
		origin:    origin,
		log:       cfg.Logger,
		position:  feed.Position{Number: node.Latest},
		firstRead: make(chan struct{}),
	}
	if cfg.RedisURL != "" {
		if r.redis, err = popcache.Open(cfg.RedisURL, cfg.Logger, "replicator", cfg.Metrics); err != nil {
			return nil, err
		}
	}
	r.trouble.Store(new(errNoBus))
	r.reads = pace.NewShared(readSpacing, func(ctx context.Context) (struct{}, error) {
		r.note(ctx, r.forward(ctx))
		return struct{}{}, nil
	})
	r.line = &bus.Line{
		Welcome: origin.Welcome, Token: cfg.Token, Own: cfg.Bus, Logger: cfg.Logger,
		Subscribe: func(conn *nats.Conn) error {
			_, err := conn.Subscribe(bus.Commits, func(*nats.Msg) { r.reads.Kick() })
			return err
		},
	}
	r.metrics = newMetrics(cfg.Metrics, r.onBus)
	return r, nil
}

// Run publishes the feed and the hot set until ctx ends.
func (r *Replicator) Run(ctx context.Context) error {
	defer r.origin.Close()
	var wg sync.WaitGroup
	wg.Go(func() { r.line.Run(ctx) })
	wg.Go(func() { r.reads.Run(ctx) })
	wg.Go(func() { r.beat(ctx) })
	wg.Go(func() { r.spreadHot(ctx) })
	if r.redis != nil {
		wg.Go(func() { r.redis.Run(ctx) })
	}
	wg.Wait()
	return nil
}

// Ready returns nil if the last page was read and published. Redis has no part in it.
func (r *Replicator) Ready(context.Context) error { return *r.trouble.Load() }

func (r *Replicator) onBus() bool { return r.line.Conn() != nil }

func (r *Replicator) publish(subject string, data []byte) error {
	conn := r.line.Conn()
	if conn == nil {
		return errNoBus
	}
	return conn.Publish(subject, data)
}
