package busauth_test

import (
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"waypost/deploy/testenv"
	"waypost/origin/internal/busauth"
	"waypost/shared/bus"
	"waypost/shared/node"
)

const patience = 30 * time.Second

func identify(token string) (node.ID, node.Kind, bool) {
	switch token {
	case "edge-1":
		return 1, node.Edge, true
	case "replicator":
		return 3, node.Replicator, true
	}
	return 0, "", false
}

func serve(t *testing.T, access bus.Access, identify func(string) (node.ID, node.Kind, bool)) (origin *nats.Conn, stop func()) {
	t.Helper()
	log := slog.New(slog.DiscardHandler)
	origin, err := bus.Connect(access.Endpoint, log)
	require.NoError(t, err)
	t.Cleanup(origin.Close)
	stop, err = busauth.Serve(origin, access, identify, log, prometheus.NewRegistry())
	require.NoError(t, err)
	t.Cleanup(stop)
	return origin, stop
}

func signIn(t *testing.T, access bus.Access, id node.ID, token string) *nats.Conn {
	t.Helper()
	conn, err := bus.Connect(bus.Endpoint{Bus: access.Nodes}, slog.New(slog.DiscardHandler),
		nats.Token(token), nats.CustomInboxPrefix(fmt.Sprint("waypost.inbox.", id)))
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func connected(t *testing.T, conn *nats.Conn) *nats.Conn {
	t.Helper()
	require.Eventually(t, conn.IsConnected, patience, 5*time.Millisecond)
	return conn
}

func assertRefused(t *testing.T, conn *nats.Conn, subject string) {
	t.Helper()
	require.NoError(t, conn.Flush()) // the server's refusal comes before its pong
	assert.ErrorIs(t, conn.LastError(), nats.ErrPermissionViolation)
	assert.ErrorContains(t, conn.LastError(), `"`+subject+`"`)
}

func clickStream(t *testing.T, origin *nats.Conn) jetstream.Stream {
	t.Helper()
	js, err := jetstream.New(origin)
	require.NoError(t, err)
	stream, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: bus.ClickStream, Subjects: []string{bus.AllClicks}})
	require.NoError(t, err)
	return stream
}

func TestNodesAreKeptToTheirSubjects(t *testing.T) {
	access := testenv.NATS(t).Access()
	serve(t, access, identify)
	edge := connected(t, signIn(t, access, 1, "edge-1"))
	replicator := connected(t, signIn(t, access, 3, "replicator"))

	for conn, subjects := range map[*nats.Conn][]string{
		edge: {bus.Feed, bus.Commits, bus.Clicks(2), bus.Clicks(11), "waypost.inbox.2.a", "$SYS.REQ.USER.AUTH",
			"$JS.API.INFO", "$JS.API.STREAM.PURGE." + bus.ClickStream, "$JS.ACK." + bus.ClickStream + ".ingest.1.1.1.1.1"},
		replicator: {bus.Clicks(3), bus.Commits, "$JS.API.INFO"},
	} {
		for _, subject := range subjects {
			require.NoError(t, conn.Publish(subject, nil))
			assertRefused(t, conn, subject)
		}
		for _, subject := range []string{">", "waypost.*", "waypost.inbox.2.>", "waypost.inbox.*.>", "_INBOX.>", bus.AllClicks, "$SYS.REQ.USER.AUTH"} {
			_, err := conn.SubscribeSync(subject)
			require.NoError(t, err)
			assertRefused(t, conn, subject)
		}
	}
}

func TestNodesCanDoTheirWork(t *testing.T) {
	access := testenv.NATS(t).Access()
	origin, _ := serve(t, access, identify)
	clickStream(t, origin)
	edge := connected(t, signIn(t, access, 1, "edge-1"))

	js, err := jetstream.New(edge)
	require.NoError(t, err)
	ack, err := js.Publish(t.Context(), bus.Clicks(1), []byte("batch"))
	require.NoError(t, err)
	assert.Equal(t, bus.ClickStream, ack.Stream)

	pages, err := edge.SubscribeSync(bus.Feed)
	require.NoError(t, err)
	require.NoError(t, edge.Flush())
	require.NoError(t, connected(t, signIn(t, access, 3, "replicator")).Publish(bus.Feed, []byte("page")))
	page, err := pages.NextMsg(patience)
	require.NoError(t, err)
	assert.Equal(t, "page", string(page.Data))
}

func TestStrangersAreRefused(t *testing.T) {
	access := testenv.NATS(t).Access()
	origin, _ := serve(t, access, identify)
	require.NoError(t, origin.Flush())
	for _, credentials := range []nats.Option{nats.Token("wrong"), nats.Name("no token"), nats.UserInfo("origin", "wrong")} {
		_, err := nats.Connect(access.Nodes.URLs[0], credentials, nats.Timeout(patience))
		assert.ErrorIs(t, err, nats.ErrAuthorization)
	}
}

func TestWhatAnEdgeCanDoWithRepliesAndHeaders(t *testing.T) {
	access := testenv.NATS(t).Access()
	origin, _ := serve(t, access, identify)
	stream := clickStream(t, origin)
	edge := connected(t, signIn(t, access, 1, "edge-1"))
	publish := func(header nats.Header) string {
		answer, err := edge.RequestMsg(&nats.Msg{Subject: bus.Clicks(1), Header: header, Data: []byte("batch")}, patience)
		require.NoError(t, err)
		return string(answer.Data)
	}
	publish(nil)

	t.Run("a reply cannot call JetStream", func(t *testing.T) {
		for _, reply := range []string{"$JS.API.STREAM.DELETE." + bus.ClickStream, "$JS.ACK." + bus.ClickStream + ".ingest.1.1.1.1.1"} {
			require.NoError(t, edge.PublishRequest(bus.Clicks(1), reply, []byte("batch")))
			assertRefused(t, edge, reply)
		}
	})
	t.Run("a trace cannot be aimed at the feed", func(t *testing.T) {
		require.NoError(t, edge.PublishMsg(&nats.Msg{Subject: bus.Clicks(1), Header: nats.Header{"Nats-Trace-Dest": {bus.Feed}}}))
		assertRefused(t, edge, bus.Feed)
	})
	t.Run("headers cannot remove or schedule batches", func(t *testing.T) {
		for name, value := range map[string]string{"Nats-Rollup": "all", "Nats-TTL": "1s", "Nats-Schedule": "@every 1s"} {
			assert.Contains(t, publish(nats.Header{name: {value}}), `"error"`, name)
		}
		info, err := stream.Info(t.Context())
		require.NoError(t, err)
		assert.EqualValues(t, 1, info.State.Msgs)
	})
	t.Run("a message id cannot shadow batches that have none", func(t *testing.T) {
		publish(nats.Header{"Nats-Msg-Id": {"1"}})
		assert.NotContains(t, publish(nil), "duplicate")
	})
	t.Run("an acknowledgement can be aimed at the feed, but is only ever the server's JSON", func(t *testing.T) {
		feed, err := origin.SubscribeSync(bus.Feed)
		require.NoError(t, err)
		require.NoError(t, origin.Flush())
		require.NoError(t, edge.PublishRequest(bus.Clicks(1), bus.Feed, []byte("batch")))
		stray, err := feed.NextMsg(patience)
		require.NoError(t, err)
		assert.Regexp(t, `^\{"stream":"`+bus.ClickStream+`", ?"seq":\d+\}$`, string(stray.Data))
	})
	t.Run("one aimed at sign-ins does no harm", func(t *testing.T) {
		require.NoError(t, edge.PublishRequest(bus.Clicks(1), "$SYS.REQ.USER.AUTH", []byte("batch")))
		publish(nil)
		connected(t, signIn(t, access, 3, "replicator"))
	})
}

func TestServeCanStartBeforeNATS(t *testing.T) {
	server := testenv.NATS(t)
	server.Stop()
	serve(t, server.Access(), identify)
	server.Start()
	connected(t, signIn(t, server.Access(), 1, "edge-1"))
}

func TestASlowLookupHoldsUpNoOther(t *testing.T) {
	access := testenv.NATS(t).Access()
	entered, release := make(chan struct{}), make(chan struct{})
	origin, _ := serve(t, access, func(token string) (node.ID, node.Kind, bool) {
		if token == "slow" {
			close(entered)
			<-release
		}
		return identify(token)
	})
	require.NoError(t, origin.Flush())
	var slow sync.WaitGroup
	defer slow.Wait()
	defer close(release)
	slow.Go(func() {
		_, err := nats.Connect(access.Nodes.URLs[0], nats.Token("slow"), nats.Timeout(patience))
		assert.Error(t, err)
	})
	<-entered
	connected(t, signIn(t, access, 1, "edge-1"))
}

func TestAnotherOriginTakesOver(t *testing.T) {
	access := testenv.NATS(t).Access()
	_, stop := serve(t, access, func(string) (node.ID, node.Kind, bool) { return 0, "", false })
	serve(t, access, identify)
	stop()
	connected(t, signIn(t, access, 1, "edge-1"))
}

func TestABadSeedIsRefused(t *testing.T) {
	_, err := busauth.Serve(nil, bus.Access{IssuerSeed: "nonsense", Account: "A"}, identify, slog.New(slog.DiscardHandler), prometheus.NewRegistry())
	assert.ErrorContains(t, err, "issuer seed")
}
