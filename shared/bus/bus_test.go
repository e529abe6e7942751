package bus_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"waypost/deploy/testenv"
	"waypost/shared/bus"
	"waypost/shared/node"
)

// listener is a node that hears the feed, and the origin that it asks for the bus.
type listener struct {
	line          *bus.Line
	named         atomic.Pointer[node.Bus] // nil while the origin is away
	asked, joined atomic.Int64
	heard         atomic.Value
	refused       atomic.Bool
	stop          func()
}

func listen(t *testing.T, named *node.Bus, own bus.Endpoint) *listener {
	l := new(listener)
	l.named.Store(named)
	l.line = &bus.Line{
		Token: "token", Own: own, Logger: slog.New(slog.DiscardHandler),
		Welcome: func(context.Context) (node.Welcome, error) {
			defer l.asked.Add(1)
			if l.refused.Load() {
				return node.Welcome{}, node.ErrRefused
			}
			if named := l.named.Load(); named != nil {
				return node.Welcome{ID: 4, Name: "paris", Bus: *named}, nil
			}
			return node.Welcome{}, errors.New("away")
		},
		Subscribe: func(conn *nats.Conn) error {
			l.joined.Add(1)
			_, err := conn.Subscribe(bus.Feed, func(m *nats.Msg) { l.heard.Store(string(m.Data)) })
			return err
		},
	}
	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	wg.Go(func() { l.line.Run(ctx) })
	l.stop = func() {
		cancel()
		wg.Wait()
	}
	t.Cleanup(l.stop)
	return l
}

func (l *listener) awaitHearing(t *testing.T, server *testenv.NATSServer, text string) *bus.Conn {
	t.Helper()
	conn, err := bus.Connect(server.Access().Endpoint, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	defer conn.Close()
	var joined *bus.Conn
	require.Eventually(t, func() bool {
		joined = l.line.Conn()
		return conn.Publish(bus.Feed, []byte(text)) == nil && l.heard.Load() == text && joined != nil
	}, time.Minute, 5*time.Millisecond)
	return joined
}

func (l *listener) awaitAsking(t *testing.T) {
	t.Helper()
	before := l.asked.Load()
	require.Eventually(t, func() bool { return l.asked.Load() > before }, time.Minute, time.Millisecond)
}

func TestALineFollowsABusThatMoves(t *testing.T) {
	t.Parallel()
	first, second := testenv.OpenNATS(t), testenv.OpenNATS(t)
	l := listen(t, nil, bus.Endpoint{})
	l.awaitAsking(t)
	assert.Nil(t, l.line.Conn())

	l.named.Store(new(first.Access().Nodes))
	old := l.awaitHearing(t, first, "here")
	assert.Equal(t, node.ID(4), old.Node)
	assert.Contains(t, old.NewInbox(), "waypost.inbox.4.")

	l.named.Store(new(second.Access().Nodes))
	first.Stop()
	current := l.awaitHearing(t, second, "there")
	l.stop()
	assert.True(t, old.IsClosed())
	assert.True(t, current.IsClosed())
	assert.Nil(t, l.line.Conn())
}

func TestALineRidesOutARestartWithoutTheOrigin(t *testing.T) {
	t.Parallel()
	server := testenv.OpenNATS(t)
	l := listen(t, new(server.Access().Nodes), bus.Endpoint{})
	conn := l.awaitHearing(t, server, "before")
	server.Stop()
	l.awaitAsking(t)
	assert.Nil(t, l.line.Conn())
	assert.Error(t, conn.Publish(bus.Feed, nil), "nothing is buffered while away")
	l.named.Store(nil)
	server.Start()
	l.awaitHearing(t, server, "after")
	assert.EqualValues(t, 1, l.joined.Load(), "the same connection came back")
}

func TestANodesOwnBusComesFirst(t *testing.T) {
	t.Parallel()
	named, own := testenv.OpenNATS(t), testenv.OpenNATS(t)
	listen(t, new(named.Access().Nodes), own.Access().Endpoint).awaitHearing(t, own, "own")
}

func TestConnectRefusesWhatItCannotUse(t *testing.T) {
	t.Parallel()
	log := slog.New(slog.DiscardHandler)
	_, err := bus.Connect(bus.Endpoint{}, log)
	assert.ErrorContains(t, err, "no address")
	to := testenv.OpenNATS(t).Access().Endpoint
	to.CA = "junk"
	_, err = bus.Connect(to, log)
	assert.ErrorContains(t, err, "not in PEM")
}

func TestARefusedNodeStopsTryingNATS(t *testing.T) {
	t.Parallel()
	server := testenv.OpenNATS(t)
	l := listen(t, new(server.Access().Nodes), bus.Endpoint{})
	conn := l.awaitHearing(t, server, "before")
	l.refused.Store(true)
	server.Stop()
	require.Eventually(t, conn.IsClosed, time.Minute, 5*time.Millisecond)
	server.Start()
	l.refused.Store(false)
	l.awaitHearing(t, server, "after")
}

// runFailing runs a line for a simulated time, and returns its log and how often it asked.
func runFailing(t *testing.T, d time.Duration, failures ...error) (logged string, asked int) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		ctx, cancel := context.WithTimeout(t.Context(), d)
		defer cancel()
		(&bus.Line{Logger: slog.New(slog.NewTextHandler(&log, nil)), Welcome: func(context.Context) (node.Welcome, error) {
			asked++
			return node.Welcome{}, failures[asked%len(failures)]
		}}).Run(ctx)
		logged = log.String()
	})
	return logged, asked
}

func TestALineIsQuietAtFirstAndThenGivesEachReasonOnce(t *testing.T) {
	starting, away := errors.New("starting"), errors.New("away")
	logged, _ := runFailing(t, 4900*time.Millisecond, starting, away)
	assert.Empty(t, logged)
	logged, _ = runFailing(t, time.Minute, starting, away)
	assert.Equal(t, 2, strings.Count(logged, "not on the bus"), logged)

	for _, refusal := range []error{node.ErrRefused, node.ErrWrongKind} {
		logged, asked := runFailing(t, time.Minute, refusal)
		assert.Equal(t, 1, strings.Count(logged, refusal.Error()), logged)
		assert.InDelta(t, 15, asked, 6, "every 3 to 6 seconds")
	}
}
