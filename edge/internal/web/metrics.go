package web

import (
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"waypost/edge/internal/resolve"
)

// cacheSampling is one in how many cache hits is timed: reading the clock twice is a
// measurable part of such an answer.
const cacheSampling = 64

type metrics struct {
	answers *prometheus.CounterVec
	// redirects holds the counters for 300 to 308 ready, because finding one by its labels is slow.
	redirects [resolve.TierCount][9]prometheus.Counter
	latency   [resolve.TierCount]prometheus.Observer
	panics    prometheus.Counter
	shed      prometheus.Counter
}

func newMetrics(reg prometheus.Registerer) *metrics {
	factory := promauto.With(reg)
	m := &metrics{
		answers: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "waypost_edge_answers_total", Help: "Answers to visitors, by status and by where the link was found.",
		}, []string{"status", "tier"}),
		panics: factory.NewCounter(prometheus.CounterOpts{
			Name: "waypost_edge_panics_total", Help: "Requests that hit a bug. The log has each one.",
		}),
		shed: factory.NewCounter(prometheus.CounterOpts{
			Name: "waypost_edge_connections_shed_total", Help: "Idle or slow connections closed to make room for new ones.",
		}),
	}
	latency := factory.NewHistogramVec(prometheus.HistogramOpts{
		Name: "waypost_edge_answer_seconds", Help: "Time to decide an answer. Cache hits are sampled.",
		Buckets: prometheus.ExponentialBuckets(4e-6, 4, 11),
	}, []string{"tier"})
	for tier := range resolve.TierCount {
		m.latency[tier] = latency.WithLabelValues(tier.String())
		if tier == resolve.Nowhere {
			continue
		}
		for _, status := range []int{http.StatusMovedPermanently, http.StatusFound, http.StatusTemporaryRedirect, http.StatusPermanentRedirect} {
			m.redirects[tier][status-300] = m.answers.WithLabelValues(strconv.Itoa(status), tier.String())
		}
	}
	return m
}

// count records an answer that was begun at start. Serial is any number that goes up by one.
func (m *metrics) count(status int, tier resolve.Tier, start time.Time, serial uint64) {
	if i := status - 300; i >= 0 && i < len(m.redirects[tier]) && m.redirects[tier][i] != nil {
		m.redirects[tier][i].Inc()
	} else {
		m.answers.WithLabelValues(strconv.Itoa(status), tier.String()).Inc()
	}
	if tier != resolve.Cache || serial%cacheSampling == 0 {
		m.latency[tier].Observe(time.Since(start).Seconds())
	}
}
