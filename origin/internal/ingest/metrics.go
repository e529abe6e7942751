package ingest

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	counted, duplicate, undecodable, postponed prometheus.Counter
	clicks                                     prometheus.Counter
	lag                                        prometheus.Gauge
}

func newMetrics(registry prometheus.Registerer) metrics {
	factory := promauto.With(registry)
	batches := factory.NewCounterVec(prometheus.CounterOpts{
		Name: "waypost_origin_click_batches_total",
		Help: "Click batches received: counted, duplicate, undecodable (dropped) or postponed (left for a newer origin).",
	}, []string{"result"})
	return metrics{
		counted:     batches.WithLabelValues("counted"),
		duplicate:   batches.WithLabelValues("duplicate"),
		undecodable: batches.WithLabelValues("undecodable"),
		postponed:   batches.WithLabelValues("postponed"),
		clicks: factory.NewCounter(prometheus.CounterOpts{
			Name: "waypost_origin_clicks_total",
			Help: "Clicks added to the totals, by people and bots.",
		}),
		lag: factory.NewGauge(prometheus.GaugeOpts{
			Name: "waypost_origin_ingest_lag_seconds",
			Help: "How long the oldest batch of the latest fold had been in the stream; 0 when idle.",
		}),
	}
}
