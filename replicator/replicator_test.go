package replicator

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"waypost/deploy/testenv"
	"waypost/shared/bus"
	"waypost/shared/feed"
	"waypost/shared/node"
)

// origin serves a log in pages of at most three numbers.
type origin struct {
	busURLs []string
	head    atomic.Int64
	down    atomic.Bool
}

func (o *origin) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	q, _ := node.ParseChangesQuery(r.URL.Query())
	switch {
	case o.down.Load():
		w.WriteHeader(http.StatusServiceUnavailable)
	case r.URL.Path == node.WelcomePath:
		_ = json.NewEncoder(w).Encode(node.Welcome{Installation: 1, ID: 1, Bus: node.Bus{URLs: o.busURLs}})
	default:
		page := feed.Page{Installation: 1, Epoch: 1, From: q.After.Number, Head: feed.Number(o.head.Load())}
		if page.From == node.Latest {
			page.From = page.Head
		}
		page.To = min(page.From+3, page.Head)
		_, _ = w.Write(page.Encode())
	}
}

func TestTheFeedIsPublishedInOrderThroughOutages(t *testing.T) {
	server, log := testenv.OpenNATS(t), slog.New(slog.DiscardHandler)
	o := &origin{busURLs: server.Access().Nodes.URLs}
	o.head.Store(100)
	api := httptest.NewServer(o)
	t.Cleanup(api.Close)

	conn, err := bus.Connect(bus.Endpoint{Bus: node.Bus{URLs: o.busURLs}}, log)
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	sub, err := conn.SubscribeSync(bus.Feed)
	require.NoError(t, err)

	r, err := New(Config{Origin: api.URL, Token: "token", Logger: log})
	require.NoError(t, err)
	require.Error(t, r.Ready(t.Context()))
	var wg sync.WaitGroup
	wg.Go(func() { assert.NoError(t, r.Run(t.Context())) })
	t.Cleanup(wg.Wait)

	next := func() *feed.Page {
		msg, err := sub.NextMsg(time.Minute)
		require.NoError(t, err)
		page, err := feed.DecodePage(msg.Data)
		require.NoError(t, err)
		return page
	}
	follow := func(from, to feed.Number) {
		for from < to {
			page := next()
			require.Equal(t, from, page.From)
			from = page.To
		}
	}
	awaitReady := func(want bool) {
		require.Eventually(t, func() bool { return (r.Ready(t.Context()) == nil) == want }, time.Minute, time.Millisecond)
	}

	for range 2 {
		require.Equal(t, &feed.Page{Installation: 1, Epoch: 1, From: 100, To: 100, Head: 100}, next(), "heartbeats start at the head")
	}
	o.head.Store(110)
	require.NoError(t, conn.Publish(bus.Commits, nil))
	follow(100, 110)

	o.down.Store(true)
	awaitReady(false)
	o.head.Store(120)
	o.down.Store(false)
	follow(110, 120)
	awaitReady(true)

	server.Stop()
	awaitReady(false)
	o.head.Store(130)
	server.Start()
	for page := next(); page.To < 130; page = next() {
		require.GreaterOrEqual(t, page.From, feed.Number(120))
	}
	o.head.Store(140)
	follow(130, 140)
	awaitReady(true)
}
