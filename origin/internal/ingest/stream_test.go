package ingest

import (
	"errors"
	"fmt"
	"net"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"waypost/shared/bus"
)

// runServer starts a server with an empty store, for set-ups that testenv does not offer.
func runServer(t *testing.T, opts *server.Options) *server.Server {
	t.Helper()
	opts.Host, opts.NoSigs, opts.NoLog, opts.JetStream, opts.StoreDir = "127.0.0.1", true, true, true, t.TempDir()
	s, err := server.NewServer(opts)
	require.NoError(t, err)
	s.Start()
	t.Cleanup(func() {
		s.Shutdown()
		s.WaitForShutdown()
	})
	require.True(t, s.ReadyForConnections(patience))
	return s
}

func freePort(t *testing.T) int {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

func TestTheStreamFitsItsServers(t *testing.T) {
	for _, c := range []struct {
		servers, replicas int
		store, maxBytes   int64
	}{
		{1, 1, 2 << 30, 1 << 30},
		{1, 1, 100 << 20, 64 << 20},
		{2, 1, 2 << 30, 1 << 30},
		{3, 3, 300 << 20, 256 << 20},
	} {
		t.Run(fmt.Sprintf("%d with %d MiB", c.servers, c.store>>20), func(t *testing.T) {
			var urls []string
			seed := freePort(t)
			for i := range c.servers {
				opts := &server.Options{ServerName: fmt.Sprint("s", i), Port: server.RANDOM_PORT, JetStreamMaxStore: c.store, JetStreamMaxMemory: 1 << 20}
				if c.servers > 1 {
					opts.Cluster = server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: server.RANDOM_PORT}
					opts.Routes = server.RoutesFromStr(fmt.Sprint("nats://127.0.0.1:", seed))
					if i == 0 {
						opts.Cluster.Port = seed
					}
				}
				urls = append(urls, runServer(t, opts).ClientURL())
			}
			conn := connect(t, urls)
			js, err := jetstream.New(conn)
			require.NoError(t, err)
			for range 2 { // the second finds the stream there
				require.EventuallyWithT(t, func(collect *assert.CollectT) {
					require.NoError(collect, setUp(t.Context(), conn))
					stream, err := js.Stream(t.Context(), bus.ClickStream)
					require.NoError(collect, err)
					assert.Equal(collect, c.replicas, stream.CachedInfo().Config.Replicas)
					assert.Equal(collect, c.maxBytes, stream.CachedInfo().Config.MaxBytes)
				}, patience, tick)
			}
		})
	}
}

func TestAFullStreamRefusesNewBatchesAndKeepsTheOld(t *testing.T) {
	conn := connect(t, []string{runServer(t, &server.Options{Port: server.RANDOM_PORT, JetStreamMaxStore: 5 << 20, JetStreamMaxMemory: 1 << 20}).ClientURL()})
	require.NoError(t, setUp(t.Context(), conn))
	js, err := jetstream.New(conn)
	require.NoError(t, err)
	for range 4 {
		_, err := js.Publish(t.Context(), bus.Clicks(1), make([]byte, 900<<10))
		require.NoError(t, err)
	}
	_, err = js.Publish(t.Context(), bus.Clicks(1), make([]byte, 900<<10))
	require.ErrorContains(t, err, "maximum bytes")
	stream, err := js.Stream(t.Context(), bus.ClickStream)
	require.NoError(t, err)
	assert.EqualValues(t, 4, stream.CachedInfo().State.Msgs)
}

func TestALateAcknowledgementSparesTheBatchesOfAWipedServer(t *testing.T) {
	t.Parallel()
	old := runServer(t, &server.Options{Port: server.RANDOM_PORT})
	port := old.Addr().(*net.TCPAddr).Port
	r := newRig(t, []string{old.ClientURL()})
	hold := func(src *source) (held *nats.Msg) {
		for held == nil {
			_, err := src.pull(t.Context(), foldTime, func(msg *nats.Msg) error {
				held = msg
				return errors.ErrUnsupported // ends the pull
			})
			require.True(t, err == nil || held != nil, err)
		}
		return held
	}
	before, err := openSource(t.Context(), r.conn)
	require.NoError(t, err)
	r.publish(batch(1, 1, person(1)))
	stale := hold(before)

	old.Shutdown()
	old.WaitForShutdown()
	runServer(t, &server.Options{Port: port})
	var after *source
	r.eventually(func(c *assert.CollectT) {
		after, err = openSource(t.Context(), r.conn)
		assert.NoError(c, err)
	})
	r.publish(batch(1, 2, person(2)))
	hold(after) // it has the stale one's sequence number, and its holder dies
	before.settle(func() error { return stale.Ack() })

	r.start()
	r.settled(0)
	assert.Equal(t, 1, r.people(2))
}
