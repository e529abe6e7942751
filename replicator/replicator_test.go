package replicator

import (
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"waypost/deploy/testenv"
	"waypost/shared/bus"
	"waypost/shared/feed"
	"waypost/shared/link"
)

func TestTheFeedIsPublishedInOrderThroughOutages(t *testing.T) {
	t.Parallel()
	server := testenv.OpenNATS(t)
	o := newOrigin(server.Access().Nodes)
	conn, sub := subscribe(t, server, bus.Feed)
	r := start(t, o, Config{})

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
	assert.Equal(t, 1.0, r.metric("bus_connected"))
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
	assert.Zero(t, r.metric("bus_connected"))
	o.head.Store(130)
	server.Start()
	for page := next(); page.To < 130; page = next() {
		require.GreaterOrEqual(t, page.From, feed.Number(120))
	}
	o.head.Store(140)
	follow(130, 140)
	awaitReady(true)
}

func TestTheHotSetIsPublishedAgainAndAgainOnItsOwnBus(t *testing.T) {
	t.Parallel()
	named, own := testenv.OpenNATS(t), testenv.OpenNATS(t)
	o := newOrigin(named.Access().Nodes, 9, 3)
	_, sub := subscribe(t, own, bus.Hot)
	start(t, o, Config{Bus: own.Access().Endpoint})
	for range 2 {
		msg, err := sub.NextMsg(time.Minute)
		require.NoError(t, err)
		keys, err := feed.DecodeKeys(msg.Data, feed.MaxHotKeys)
		require.NoError(t, err)
		assert.Equal(t, []link.Key{row(9).Key, row(3).Key}, keys)
	}
	assert.Empty(t, o.lookedUp(), "without Redis nothing is fetched")
}

func TestRedisIsWarmedWhileNATSIsAway(t *testing.T) {
	t.Parallel()
	server, redis := testenv.OpenNATS(t), testenv.Redis(t)
	server.Stop()
	cache := openCache(t, redis)
	cache.Put([]feed.Copy{copyAt(1, 50, 2)})
	awaitCopies(t, cache, copyAt(1, 50, 2))

	o := newOrigin(server.Access().Nodes, 1, 2, 3, 4, 5)
	r := start(t, o, Config{RedisURL: redis.URL()})
	awaitCopies(t, cache, copyAt(1, 100, 1), copyAt(1, 50, 2), copyAt(1, 100, 3), copyAt(1, 100, 4), copyAt(1, 100, 5))
	assert.NotContains(t, o.lookedUp(), row(2).Key, "Redis had it")

	o.head.Store(107)
	awaitCopies(t, cache, copyAt(1, 107, 101), copyAt(1, 107, 104), copyAt(1, 107, 107))
	assert.ErrorIs(t, r.Ready(t.Context()), errNoBus)

	o.epoch.Store(2)
	awaitCopies(t, cache, copyAt(2, 107, 1), copyAt(2, 107, 2))
}

func TestAnAbsentRedisHoldsNothingUpAndIsFilledOnItsReturn(t *testing.T) {
	t.Parallel()
	server, redis := testenv.OpenNATS(t), testenv.Redis(t)
	redis.Stop()
	o := newOrigin(server.Access().Nodes, 1)
	r := start(t, o, Config{RedisURL: redis.URL()})
	require.Eventually(t, func() bool { return r.metric("redis_failures_total") > 0 }, time.Minute, 5*time.Millisecond)
	o.head.Store(110)
	require.Eventually(t, func() bool {
		return r.metric("position") == 110 && r.metric("redis_dropped_total") == 10 && r.Ready(t.Context()) == nil
	}, time.Minute, 5*time.Millisecond)
	assert.Empty(t, o.lookedUp(), "nothing is fetched that could not be kept")

	redis.Start()
	awaitCopies(t, openCache(t, redis), copyAt(1, 110, 1))
}

func TestNewChecksItsURLs(t *testing.T) {
	log := slog.New(slog.DiscardHandler)
	_, err := New(Config{Origin: "origin.example", Logger: log})
	assert.ErrorContains(t, err, "not an http or https URL")
	_, err = New(Config{Origin: "http://origin.example", RedisURL: "redis.example", Logger: log})
	assert.ErrorContains(t, err, "Redis URL")
}
