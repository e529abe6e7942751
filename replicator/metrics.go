package replicator

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"waypost/shared/ops"
)

type metrics struct {
	pages, failures, hotFailures prometheus.Counter
	position                     prometheus.Gauge
}

func newMetrics(reg prometheus.Registerer, onBus func() bool) metrics {
	with := promauto.With(reg)
	ops.Flag(reg, prometheus.GaugeOpts{
		Name: "waypost_replicator_bus_connected", Help: "1 while connected to NATS.",
	}, onBus)
	return metrics{
		pages: with.NewCounter(prometheus.CounterOpts{
			Name: "waypost_replicator_pages_total", Help: "Feed pages published, heartbeats included.",
		}),
		failures: with.NewCounter(prometheus.CounterOpts{
			Name: "waypost_replicator_failures_total", Help: "Attempts to read or publish the feed that failed.",
		}),
		hotFailures: with.NewCounter(prometheus.CounterOpts{
			Name: "waypost_replicator_hot_failures_total", Help: "Attempts to read, publish or look up the hot set that failed.",
		}),
		position: with.NewGauge(prometheus.GaugeOpts{
			Name: "waypost_replicator_position", Help: "The number of the last change published.",
		}),
	}
}
