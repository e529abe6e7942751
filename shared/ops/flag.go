package ops

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Flag registers a gauge that is 1 while holds returns true, and otherwise 0.
func Flag(reg prometheus.Registerer, opts prometheus.GaugeOpts, holds func() bool) {
	promauto.With(reg).NewGaugeFunc(opts, func() float64 {
		if holds() {
			return 1
		}
		return 0
	})
}
