package fetch

import (
	"context"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/sony/gobreaker/v2"

	"waypost/shared/feed"
	"waypost/shared/link"
)

const (
	failuresToOpen = 3
	openFor        = time.Second
)

// Breaker is an Origin that stops calling one that keeps failing or shedding, so that
// visitors get their 503 at once and the origin gets room to recover.
type Breaker struct {
	origin  Origin
	breaker *gobreaker.CircuitBreaker[*feed.Lookup]
	calls   prometheus.Counter
}

// NewBreaker guards origin.
func NewBreaker(origin Origin, log *slog.Logger, reg prometheus.Registerer) *Breaker {
	metrics := promauto.With(reg)
	open := metrics.NewGauge(prometheus.GaugeOpts{
		Name: "waypost_edge_breaker_open", Help: "1 from when lookups keep failing until one succeeds.",
	})
	return &Breaker{
		origin: origin,
		calls: metrics.NewCounter(prometheus.CounterOpts{
			Name: "waypost_edge_origin_lookups_total", Help: "Calls to the origin for links that the replica lacks.",
		}),
		breaker: gobreaker.NewCircuitBreaker[*feed.Lookup](gobreaker.Settings{
			Timeout:     openFor,
			ReadyToTrip: func(c gobreaker.Counts) bool { return c.ConsecutiveFailures >= failuresToOpen },
			OnStateChange: func(_ string, from, to gobreaker.State) {
				if from == gobreaker.StateClosed {
					open.Set(1)
					log.Warn("lookups keep failing; links that are not held get 503")
				} else if to == gobreaker.StateClosed {
					open.Set(0)
					log.Info("lookups work again")
				}
			},
		}),
	}
}

// Lookup implements Origin.
func (b *Breaker) Lookup(ctx context.Context, keys []link.Key) (*feed.Lookup, error) {
	return b.breaker.Execute(func() (*feed.Lookup, error) {
		b.calls.Inc()
		return b.origin.Lookup(ctx, keys)
	})
}
