package mirror

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Describe registers the mirror's metrics.
func (m *Mirror) Describe(reg prometheus.Registerer) {
	gauge := func(name, help string, value func() float64) {
		promauto.With(reg).NewGaugeFunc(prometheus.GaugeOpts{Name: "waypost_edge_replica_" + name, Help: help}, value)
	}
	oneIf := func(holds func() bool) func() float64 {
		return func() float64 {
			if holds() {
				return 1
			}
			return 0
		}
	}
	gauge("position", "The number of the last change applied.", func() float64 { return float64(m.Status().Position) })
	gauge("rebuilding", "1 while a new replica is filled beside the one in use.", oneIf(m.Rebuilding))
	gauge("disk_full", "1 while changes are held in memory for want of disk space.", oneIf(m.DiskFull))
	gauge("set_aside", "Replicas kept on disk after a rebuild. They may hold links that the origin has lost.",
		func() float64 { return float64(m.SetAside()) })
}
