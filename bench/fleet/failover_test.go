package fleet_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"waypost/bench/internal/rig"
	"waypost/bench/internal/rig/outside"
	"waypost/bench/load"
	"waypost/shared/pace"
)

// TestFailover takes away one server of each clustered service, for good, and then an origin.
func TestFailover(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 3, outside.Callout)
	standby, err := f.postgres.AddStandby(t.Context(), f.rig)
	require.NoError(t, err)
	sentinels, err := outside.NewSentinels(t.Context(), f.rig)
	require.NoError(t, err)
	f.redis = sentinels.Primary
	f.start(t, partNATS)
	f.install(t, wiring{
		postgresURL:     f.postgres.URL(f.postgres.Addr, standby.Addr),
		redisURL:        sentinels.URL(),
		originFlags:     f.calloutFlags(f.nats.Addrs(), f.nats.Addrs()),
		replicatorFlags: []string{"--redis-url", sentinels.URL()},
	})
	neighbour := f.newPartialEdge(t, "neighbour", sentinels.URL())
	f.startRest(t)

	step(t, "nats", func(t *testing.T) {
		leader := f.streamLeader(t)
		f.losesNothing(t, func() { require.NoError(t, leader.Crash()) })
	})
	step(t, "postgres", func(t *testing.T) {
		f.losesNothing(t, func() {
			require.NoError(t, f.postgres.Crash())
			require.NoError(t, standby.Promote(t.Context()))
		})
	})
	step(t, "redis", func(t *testing.T) {
		require.NoError(t, sentinels.AwaitWatching(t.Context()))
		require.NoError(t, neighbour.Start(t.Context()))
		f.sharesThroughRedis(t, neighbour)
		f.losesNothing(t, func() {
			require.NoError(t, sentinels.Primary.Crash())
			f.awaitRedirect(t, f.partial, f.nextCold(t))
			require.NoError(t, sentinels.AwaitFailover(t.Context()))
		})
		f.sharesThroughRedis(t, neighbour)
	})
	step(t, "origin", func(t *testing.T) {
		// The partial edge knows no other origin, and lives on what the bus carries.
		stop := f.click(t)
		require.NoError(t, f.origins[1].Crash())
		f.apis[1] = f.apis[0]
		f.editReachesEdges(t)
		stop()
		f.countsAreExact(t)
	})
}

// streamLeader waits until three servers hold the click stream.
func (f *fleet) streamLeader(t *testing.T) (leader *outside.NATSServer) {
	t.Helper()
	await(t, func() error {
		info, err := f.clickStream(t.Context())
		if err != nil {
			return err
		}
		at := slices.IndexFunc(f.nats.Servers, func(s *outside.NATSServer) bool { return s.Name == info.Cluster.Leader })
		followers := info.Cluster.Replicas
		if at < 0 || len(followers) != 2 || !followers[0].Current || !followers[1].Current {
			return fmt.Errorf("the stream has %d replicas: %+v", info.Config.Replicas, info.Cluster)
		}
		leader = f.nats.Servers[at]
		return nil
	})
	return leader
}

// losesNothing runs a failover while links are created at both origins and clicked at both edges.
func (f *fleet) losesNothing(t *testing.T, failOver func()) {
	t.Helper()
	stopClicks := f.click(t)
	ctx, cancel := context.WithCancel(t.Context())
	var (
		writing sync.WaitGroup
		writers [2]writer
	)
	defer writing.Wait()
	defer cancel()
	for i := range writers {
		writing.Go(func() { writers[i].run(ctx, f.apis[i]) })
	}
	awaitCreates := func() {
		for i := range writers {
			writers[i].awaitCreates(t)
		}
	}
	awaitCreates()
	failOver()
	awaitCreates()
	cancel()
	writing.Wait()

	acknowledged := slices.Concat(writers[0].acknowledged, writers[1].acknowledged)
	for _, l := range acknowledged {
		for _, e := range f.edges() {
			f.awaitRedirect(t, e, l)
		}
	}
	t.Logf("all %d acknowledged creates redirect; %d were refused", len(acknowledged), writers[0].refused+writers[1].refused)
	f.recovers(t, stopClicks)
}

// writer creates links one after another. Only count may be read while it runs.
type writer struct {
	count        atomic.Int64
	acknowledged []load.Link
	refused      int
}

func (w *writer) run(ctx context.Context, api *rig.API) {
	for pace.Sleep(ctx, 50*time.Millisecond) {
		l, err := api.Create(ctx, rig.Fields{"url": "https://example.com/" + rand.Text()})
		if err == nil {
			w.acknowledged = append(w.acknowledged, load.Link{Code: l.Code, Location: l.URL})
			w.count.Add(1)
		} else if ctx.Err() == nil {
			w.refused++
		}
	}
}

func (w *writer) awaitCreates(t *testing.T) {
	t.Helper()
	want := w.count.Load() + 10
	await(t, func() error {
		if got := w.count.Load(); got < want {
			return fmt.Errorf("%d creates were acknowledged, not %d", got, want)
		}
		return nil
	})
}

// sharesThroughRedis waits until a link that the partial edge fetched reaches its neighbour from Redis.
func (f *fleet) sharesThroughRedis(t *testing.T, neighbour *edge) {
	t.Helper()
	metric(&neighbour.Node, "edge_replica_state", "state=partial").awaitValue(t, 1)
	hits := metric(&neighbour.Node, "edge_answers_total", "status=302", "tier=redis")
	before := hits.value(t)
	await(t, func() error {
		l := f.nextCold(t)
		f.awaitRedirect(t, f.partial, l)
		time.Sleep(2 * pause) // The copy is written in the background, and each try spends a cold link.
		f.awaitRedirect(t, neighbour, l)
		if hits.value(t) == before {
			return fmt.Errorf("%s did not come from Redis", l.Code)
		}
		return nil
	})
}
