package popcache

import (
	"context"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/sony/gobreaker/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"waypost/deploy/testenv"
	"waypost/shared/feed"
	"waypost/shared/link"
)

func TestCopiesAreKeptForAnHourUnderTheirEpoch(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	c, _ := start(t, server.URL())
	copies, keys := samples(writeBatch+10, 1)
	copies[0].Deleted, copies[0].URL = true, ""
	c.Put(copies)
	asked := append([]link.Key{{Domain: 3, Code: keys[0].Code}}, keys...)
	eventually(t, func(c2 *assert.CollectT) {
		assert.Equal(c2, copies, c.Get(t.Context(), epoch, asked))
	})
	missing, err := c.Missing(t.Context(), epoch, asked)
	require.NoError(t, err)
	assert.Equal(t, asked[:1], missing)
	missing, err = c.Missing(t.Context(), epoch+1, keys)
	require.NoError(t, err)
	assert.Equal(t, keys, missing)
	assert.InDelta(t, time.Hour, admin(t, server.URL()).TTL(t.Context(), "waypost:link:-7:1:café: 0").Val(), float64(5*time.Minute))
}

func TestUnusableValuesAreCountedMisses(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	c, _ := start(t, server.URL())
	copies, keys := samples(2, 10)
	good := encode(&copies[0])
	otherEpoch, fromTheFuture := copies[0], copies[0]
	otherEpoch.ReadAt.Epoch++
	fromTheFuture.ReadAt.Number = 9
	values := [][]byte{
		[]byte("<html>"), slices.Concat([]byte{2}, good.value[1:]), slices.Concat(good.value, []byte{0}),
		encode(&copies[1]).value, encode(&otherEpoch).value, encode(&fromTheFuture).value,
	}
	for cut := range good.value {
		values = append(values, good.value[:cut])
	}
	expectMiss := func(about any) {
		missing, err := c.Missing(t.Context(), epoch, keys[:1])
		require.NoError(t, err, "%q", about)
		require.Equal(t, keys[:1], missing, "%q", about)
	}
	raw := admin(t, server.URL())
	require.NoError(t, raw.LPush(t.Context(), good.name, "x").Err())
	expectMiss("a list")
	for _, value := range values {
		require.NoError(t, raw.Set(t.Context(), good.name, value, 0).Err())
		expectMiss(value)
	}
	assert.EqualValues(t, len(values)+1, testutil.ToFloat64(c.misses))
	assert.Zero(t, testutil.ToFloat64(c.hits))
	assert.Zero(t, testutil.ToFloat64(c.failures))
	awaitRoundTrip(t, c, 1, 10)
	assert.Positive(t, testutil.ToFloat64(c.hits))
}

// awaitTripped reads until the breaker keeps a read from reaching Redis.
func awaitTripped(t *testing.T, c *Cache, keys []link.Key) {
	t.Helper()
	eventually(t, func(t2 *assert.CollectT) {
		assert.Empty(t, c.Get(t.Context(), epoch, keys))
		_, err := c.Missing(t.Context(), epoch, keys)
		assert.ErrorIs(t2, err, gobreaker.ErrOpenState)
	})
	assert.GreaterOrEqual(t, testutil.ToFloat64(c.failures), float64(tripAfter))
}

func TestAStoppedRedisIsLeftAloneUntilItReturns(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	server.Stop()
	c, log := start(t, server.URL())
	for outage := range 2 {
		copies, keys := samples(5, 1)
		awaitTripped(t, c, keys)
		c.Put(copies)
		eventually(t, func(t *assert.CollectT) { assert.GreaterOrEqual(t, testutil.ToFloat64(c.dropped), 5.0) })
		if outage == 0 {
			failed := testutil.ToFloat64(c.failures)
			eventually(t, func(t2 *assert.CollectT) {
				c.Get(t.Context(), epoch, keys)
				assert.Greater(t2, testutil.ToFloat64(c.failures), failed, "a probe has failed")
			})
			assert.Equal(t, 1, strings.Count(log.String(), "\n"), "an outage is logged once")
		}
		server.Start()
		awaitRoundTrip(t, c, 5, 2)
		server.Stop()
	}
	assert.Contains(t, log.String(), "Redis is back")
}

func TestAFrozenRedisIsLeftAloneUntilItThaws(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	c, _ := start(t, server.URL())
	keys := awaitRoundTrip(t, c, 5, 1)
	pid, err := strconv.Atoi(admin(t, server.URL()).InfoMap(t.Context(), "server").Item("Server", "process_id"))
	require.NoError(t, err)
	require.NoError(t, syscall.Kill(pid, syscall.SIGSTOP))
	eventually(t, func(t2 *assert.CollectT) { assert.Empty(t2, c.Get(t.Context(), epoch, keys)) })
	awaitTripped(t, c, keys)
	require.NoError(t, syscall.Kill(pid, syscall.SIGCONT))
	awaitRoundTrip(t, c, 5, 2)
}

func TestAFullRedisIsStillRead(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	c, log := start(t, server.URL())
	keys := awaitRoundTrip(t, c, 5, 1)
	require.NoError(t, admin(t, server.URL()).ConfigSet(t.Context(), "maxmemory", "1").Err())
	copies, _ := samples(5, 2)
	eventually(t, func(t *assert.CollectT) {
		c.Put(copies)
		assert.Contains(t, log.String(), "OOM")
	})
	eventually(t, func(t2 *assert.CollectT) { assert.Len(t2, c.Get(t.Context(), epoch, keys), 5) })
}

func TestVisitorsWhoLeaveDoNotTripTheBreaker(t *testing.T) {
	t.Parallel()
	c, _ := start(t, testenv.Redis(t).URL())
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	_, keys := samples(1, 1)
	for range 2 * tripAfter {
		assert.Empty(t, c.Get(gone, epoch, keys))
	}
	assert.Equal(t, gobreaker.StateClosed, c.reads.State())
}

func TestAWrongPasswordIsAFailureAndIsNotLogged(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	require.NoError(t, admin(t, server.URL()).ConfigSet(t.Context(), "requirepass", "right/one").Err())
	right, _ := start(t, strings.Replace(server.URL(), "//", "//:right%2Fone@", 1))
	keys := awaitRoundTrip(t, right, 5, 1)
	wrong, log := start(t, strings.Replace(server.URL(), "//", "//:hunter2@", 1))
	awaitTripped(t, wrong, keys)
	assert.Contains(t, log.String(), "Redis is failing")
	assert.NotContains(t, log.String(), "hunter2")
	assert.Zero(t, testutil.ToFloat64(wrong.misses))
}

func TestBadURLsAreRefusedWithoutTheirPassword(t *testing.T) {
	t.Parallel()
	for _, url := range []string{
		"", "localhost:6379", "http://:hunter2@localhost", "unix:///hunter2", "redis://", "redis://:hunter2%@localhost",
		"redis://user:hunter2/x@localhost", "redis://user:1/hunter2@localhost", "redis://user:1#hunter2@localhost",
		"redis://localhost?hunter2", "redis://localhost?master_name=", "redis://localhost?master_name=m&addr=hunter2",
		"redis://localhost?master_name=m&route_randomly=true", "redis+cluster://localhost?addr=hunter2",
	} {
		_, err := Open(url, slog.New(slog.DiscardHandler), "edge", nil)
		require.ErrorContains(t, err, "Redis URL is not valid", url)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestTheQueueIsCappedAndEachRoleHasItsMetrics(t *testing.T) {
	t.Parallel()
	url, reg := testenv.Redis(t).URL(), prometheus.NewRegistry()
	for _, role := range []string{"edge", "replicator"} {
		c, err := Open(url, slog.New(slog.DiscardHandler), role, reg)
		require.NoError(t, err)
		big := feed.Copy{Row: feed.Row{Link: link.Link{URL: strings.Repeat("a", 32<<10)}}}
		c.Put(slices.Repeat([]feed.Copy{big}, 300))
		assert.Less(t, len(c.queue), maxQueueBytes/len(big.URL))
		assert.EqualValues(t, 300-len(c.queue), testutil.ToFloat64(c.dropped))
		for _, name := range []string{"hits", "misses", "failures", "dropped"} {
			assert.Equal(t, 1, testutil.CollectAndCount(reg, "waypost_"+role+"_redis_"+name+"_total"))
		}
		require.NoError(t, c.client.Close())
	}
}
