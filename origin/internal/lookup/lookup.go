// Package lookup bounds what the fleet's cache misses can cost Postgres.
package lookup

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"

	"waypost/origin/internal/store"
	"waypost/shared/feed"
	"waypost/shared/link"
)

const (
	// maxOpen caps the lookups that run or wait for a connection.
	maxOpen = 256
	// timeout is within the time that a node waits for an answer.
	timeout = 2500 * time.Millisecond
)

// ErrShed reports a lookup that did not reach Postgres.
var ErrShed = errors.New("too many lookups")

// Gate lets lookups through to Postgres.
type Gate struct {
	store   *store.Store
	limiter *rate.Limiter
	open    chan struct{}
	shed    prometheus.Counter
}

// NewGate returns a gate that passes perSecond lookups, a tenth of them at once. Zero means no limit.
func NewGate(st *store.Store, perSecond int, metrics prometheus.Registerer) *Gate {
	limit := rate.Limit(perSecond)
	if perSecond == 0 {
		limit = rate.Inf
	}
	return &Gate{
		store: st, limiter: rate.NewLimiter(limit, max(perSecond/10, 1)), open: make(chan struct{}, maxOpen),
		shed: promauto.With(metrics).NewCounter(prometheus.CounterOpts{
			Name: "waypost_origin_lookups_shed_total", Help: "Lookups refused for their rate, or because too many were waiting.",
		}),
	}
}

// Lookup reads the rows of keys, or returns ErrShed at once.
func (g *Gate) Lookup(ctx context.Context, keys []link.Key) (*feed.Lookup, error) {
	select {
	case g.open <- struct{}{}:
		defer func() { <-g.open }()
		if g.limiter.Allow() {
			// A query that is cancelled costs its connection, so a caller's leaving does not end it.
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
			defer cancel()
			return g.store.Lookup(ctx, keys)
		}
	default:
	}
	g.shed.Inc()
	return nil, ErrShed
}
