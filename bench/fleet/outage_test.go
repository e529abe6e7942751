package fleet_test

import (
	"context"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"waypost/bench/internal/rig"
)

// harm breaks some parts of a fleet, and returns what mends them.
type harm func(t *testing.T, f *fleet, parts ...part) (mend func())

func TestKilled(t *testing.T) {
	t.Parallel()
	f := outages(t, func(t *testing.T, f *fleet, parts ...part) func() {
		for _, s := range f.servers(parts...) {
			require.NoError(t, s.Crash())
		}
		return func() { f.start(t, parts...) }
	})

	// Only the clicks that have reached the spool are promised to outlast an edge.
	step(t, "edge", func(t *testing.T) {
		require.NoError(t, f.nats.Servers[0].Crash())
		for _, e := range f.edges() {
			require.NoError(t, f.visit(t, e, f.edited(), http.StatusFound))
			metric(&e.Node, "edge_spool_bytes").awaitAtLeast(t, 1)
			require.NoError(t, e.Crash())
		}
		f.startRest(t)
		f.recovers(t, f.click(t))
	})
}

func TestFrozen(t *testing.T) {
	t.Parallel()
	outages(t, func(t *testing.T, f *fleet, parts ...part) func() {
		for _, s := range f.servers(parts...) {
			require.NoError(t, s.Freeze())
		}
		return func() {
			for _, s := range f.servers(parts...) {
				require.NoError(t, s.Thaw())
			}
		}
	})
}

func TestCutOff(t *testing.T) {
	t.Parallel()
	outages(t, func(t *testing.T, f *fleet, parts ...part) func() {
		for _, p := range parts {
			for _, line := range f.lines[p] {
				require.NoError(t, line.Cut())
			}
		}
		return func() {
			for _, p := range parts {
				for _, line := range f.lines[p] {
					require.NoError(t, line.Mend())
				}
			}
		}
	})
}

// A firewall that lets an edge reach the origin but not NATS must cost no clicks.
func TestEdgesCutOffFromNATSGoThroughTheOrigin(t *testing.T) {
	t.Parallel()
	f := newPlainFleet(t)
	f.startRest(t)
	stop := f.click(t)
	for _, line := range f.lines[partEdge] {
		if slices.Contains(f.lines[partNATS], line) {
			require.NoError(t, line.Cut())
		}
	}
	for _, e := range f.edges() {
		metric(&e.Node, "edge_bus_connected").awaitValue(t, 0)
	}
	for _, o := range f.origins {
		metric(&o.Node, "origin_node_requests_total", "call=clicks").awaitRise(t, 10)
	}
	f.editReachesEdges(t)
	f.answersEverything(t)
	stop()
	f.countsAreExact(t)
}

// outages takes one fleet through the loss of each part, and then of all.
func outages(t *testing.T, lose harm) *fleet {
	f := newPlainFleet(t)
	f.startRest(t)
	for _, outage := range []struct {
		lost  part
		check func(*testing.T)
	}{
		{partPostgres, f.withoutPostgres},
		{partOrigin, f.withoutOrigins},
		{partReplicator, f.withoutReplicator},
		{partNATS, f.withoutNATS},
		{partRedis, f.withoutRedis},
	} {
		step(t, string(outage.lost), func(t *testing.T) {
			stop := f.click(t)
			mend := lose(t, f, outage.lost)
			outage.check(t)
			for _, e := range f.edges() {
				e.awaitClicks(t)
			}
			mend()
			f.recovers(t, stop)
		})
	}

	step(t, "everything", func(t *testing.T) {
		stop := f.click(t)
		mend := lose(t, f, partPostgres, partOrigin, partReplicator, partNATS, partRedis)
		f.edgesAreOffTheBus(t)
		f.withoutOrigins(t)
		stop()
		for _, e := range f.edges() {
			e.lostNothing(t)
			require.NoError(t, e.Stop())
			require.NoError(t, e.Start(t.Context()))
			await(t, func() error { return rig.Ready(t.Context(), e.Addr) })
			require.Positive(t, metric(&e.Node, "edge_spool_bytes").value(t))
		}
		stop = f.click(t)
		f.answersWhatItHolds(t)
		mend()
		f.recovers(t, stop)
	})
	return f
}

// step runs a subtest on a fleet that later ones need whole, so a failure ends them all.
func step(t *testing.T, name string, test func(*testing.T)) {
	t.Helper()
	if !t.Run(name, test) {
		t.FailNow()
	}
}

// recovers checks a fleet that has been mended, with its load still running.
func (f *fleet) recovers(t *testing.T, stopClicks func()) {
	t.Helper()
	f.awaitWhole(t)
	f.editReachesEdges(t)
	f.answersEverything(t)
	stopClicks()
	f.countsAreExact(t)
}

func (f *fleet) withoutPostgres(t *testing.T) {
	// The origin may take its whole timeout to refuse.
	edit := make(chan error, 1)
	go func() {
		_, err := f.apis[0].Edit(t.Context(), editedCode, rig.Fields{"title": "never acknowledged"})
		edit <- err
	}()
	f.withoutOrigins(t)
	for _, o := range f.origins {
		metric(&o.Node, "origin_postgres_up").awaitValue(t, 0)
		require.NoError(t, rig.Healthy(t.Context(), o.Addr))
	}
	var refused *rig.StatusError
	require.ErrorAs(t, <-edit, &refused)
	require.Equal(t, http.StatusServiceUnavailable, refused.Status, refused.Body)
}

func (f *fleet) withoutOrigins(t *testing.T) {
	f.answersWhatItHolds(t)
	for _, e := range f.edges() {
		metric(&e.Node, "edge_feed_lag_seconds").awaitAtLeast(t, 2)
		require.NoError(t, rig.Ready(t.Context(), e.Addr))
	}
}

func (f *fleet) withoutReplicator(t *testing.T) {
	// The second origin hears only the partial edge, which has no other reason to ask.
	metric(&f.origins[1].Node, "origin_node_requests_total", "call=changes").awaitRise(t, 3)
	f.editReachesEdges(t)
	f.answersEverything(t)
	// Either the replicator counts its failures, or it cannot be scraped at all.
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if rig.Healthy(ctx, f.replicator.Addr) == nil {
		metric(&f.replicator.Node, "replicator_failures_total").awaitRise(t, 1)
	}
}

func (f *fleet) withoutNATS(t *testing.T) {
	f.editReachesEdges(t)
	f.answersEverything(t)
	f.edgesAreOffTheBus(t)
	for _, o := range f.origins {
		metric(&o.Node, "origin_bus_connected").awaitValue(t, 0)
	}
}

func (f *fleet) edgesAreOffTheBus(t *testing.T) {
	t.Helper()
	for _, e := range f.edges() {
		metric(&e.Node, "edge_bus_connected").awaitValue(t, 0)
		metric(&e.Node, "edge_spool_bytes").awaitAtLeast(t, 1)
	}
}

func (f *fleet) withoutRedis(t *testing.T) {
	failures := metric(&f.partial.Node, "edge_redis_failures_total")
	fromOrigin := metric(&f.partial.Node, "edge_answers_total", "status=302", "tier=origin")
	failuresBefore, fromOriginBefore := failures.value(t), fromOrigin.value(t)
	f.answersEverything(t)
	failures.awaitAtLeast(t, failuresBefore+1)
	fromOrigin.awaitAtLeast(t, fromOriginBefore+1)
	f.editReachesEdges(t)
}
