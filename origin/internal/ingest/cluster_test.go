package ingest

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"waypost/shared/bus"
)

func TestIngestGrowsWithItsClusterAndOutlivesANode(t *testing.T) {
	t.Parallel()
	seed := freePort(t)
	servers := map[string]*server.Server{}
	add := func(name string, port int) string {
		servers[name] = runServer(t, &server.Options{
			ServerName: name, Port: server.RANDOM_PORT, JetStreamMaxStore: 100 << 20, JetStreamMaxMemory: 1 << 20,
			Cluster: server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: port},
			Routes:  server.RoutesFromStr(fmt.Sprint("nats://127.0.0.1:", seed)),
		})
		return servers[name].ClientURL()
	}
	r := newRig(t, []string{add("a", seed), add("b", server.RANDOM_PORT)})
	r.start()
	r.publish(batch(1, 1, person(1)))

	add("c", server.RANDOM_PORT)
	var leader string
	r.eventually(func(c *assert.CollectT) {
		stream, err := r.js.Stream(t.Context(), bus.ClickStream)
		require.NoError(c, err)
		consumer, err := stream.Consumer(t.Context(), consumerName)
		require.NoError(c, err)
		followers := slices.Concat(stream.CachedInfo().Cluster.Replicas, consumer.CachedInfo().Cluster.Replicas)
		require.Len(c, followers, 4)
		for _, follower := range followers {
			require.True(c, follower.Current)
		}
		leader = consumer.CachedInfo().Cluster.Leader
	})

	r.publish(batch(1, 2, person(1)))
	servers[leader].Shutdown()
	lost := time.Now()
	r.publish(batch(1, 3, person(1)))
	r.eventually(func(c *assert.CollectT) { assert.Equal(c, 3, r.people(1)) })
	t.Log("ingest resumed after", time.Since(lost))
}
