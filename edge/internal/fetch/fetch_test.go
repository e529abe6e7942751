package fetch

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"waypost/edge/internal/feedtest"
	"waypost/edge/internal/mirror"
	"waypost/edge/internal/replica"
	"waypost/shared/feed"
	"waypost/shared/link"
)

var errAway = errors.New("the origin is away")

// crowd starts n visitors, and returns once they all wait.
func crowd(t *testing.T, fetcher *Fetcher, n int, keyOf func(int) link.Key) *sync.WaitGroup {
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() {
			fromOrigin, err := fetcher.Fetch(t.Context(), keyOf(i))
			assert.NoError(t, err)
			assert.True(t, fromOrigin)
		})
	}
	synctest.Wait()
	return &wg
}

func TestACrowdSharesOneLookup(t *testing.T) {
	withMirror(t, budget, func(t *testing.T, f *fixture) {
		f.delay = time.Second
		fetcher := New(f.Loader)
		f.start(fetcher.Run)
		crowd(t, fetcher, 1000, func(int) link.Key { return key(1) }).Wait()
		require.Equal(t, mirror.Held, f.knows(key(1)))

		_, err := fetcher.Fetch(t.Context(), key(1)) // one who missed just before it landed
		require.NoError(t, err)
		require.Equal(t, [][]link.Key{{key(1)}}, f.lookups())
	})
}

func TestLookupsAreBatchedAndPaced(t *testing.T) {
	withMirror(t, budget, func(t *testing.T, f *fixture) {
		fetcher, began := New(f.Loader), time.Now()
		visitors := crowd(t, fetcher, 2*feed.MaxLookupKeys+1, key)
		f.start(fetcher.Run)
		visitors.Wait()
		var sizes []int
		for _, call := range f.lookups() {
			sizes = append(sizes, len(call))
		}
		require.Equal(t, []int{feed.MaxLookupKeys, feed.MaxLookupKeys, 1}, sizes)
		require.Equal(t, 2*callSpacing, time.Since(began))
	})
}

func TestAFrozenOriginGetsFewCallsAndHoldsNobodyLong(t *testing.T) {
	withMirror(t, budget, func(t *testing.T, f *fixture) {
		f.delay = time.Hour
		fetcher := New(f.Loader)
		f.start(fetcher.Run)
		var wg sync.WaitGroup
		for i := range 3 * maxCalls {
			wg.Go(func() {
				began := time.Now()
				_, err := fetcher.Fetch(t.Context(), key(i))
				assert.ErrorIs(t, err, context.DeadlineExceeded)
				assert.Equal(t, timeout, time.Since(began))
			})
			time.Sleep(2 * callSpacing)
		}
		require.Len(t, f.lookups(), maxCalls)
		wg.Wait()
	})
}

func TestTheQueueIsCapped(t *testing.T) {
	fetcher := New(Loader{})
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	for i := range maxQueued {
		_, err := fetcher.Fetch(gone, key(i))
		require.ErrorIs(t, err, context.Canceled)
	}
	_, err := fetcher.Fetch(gone, key(maxQueued))
	require.ErrorIs(t, err, ErrQueueFull)
	_, err = fetcher.Fetch(gone, key(0))
	require.ErrorIs(t, err, context.Canceled, "a link that is queued can still be joined")
}

func TestRedisIsAskedFirstAndFilled(t *testing.T) {
	withMirror(t, budget, func(t *testing.T, f *fixture) {
		fresh, stale, cold, absent := key(1), key(2), key(3), key(links)
		f.cache(fresh, 0)
		f.cache(stale, 1)
		f.SetPageLimit(2)
		for range 2 { // the second round asks nobody
			_, err := f.Load(t.Context(), []link.Key{fresh, stale, cold, absent})
			require.NoError(t, err)
			require.Equal(t, [][]link.Key{{stale, cold, absent}, {absent}}, f.lookups())
		}
		for _, key := range []link.Key{fresh, stale, cold} {
			require.Equal(t, mirror.Held, f.knows(key))
			require.Equal(t, f.Mirror.Status().Applied, f.redis[key].ReadAt)
		}
		require.Equal(t, mirror.Absent, f.knows(absent))
		require.NotContains(t, f.redis, absent)
	})
}

func TestALinkInRedisIsServedThoughItsBatchFails(t *testing.T) {
	withMirror(t, budget, func(t *testing.T, f *fixture) {
		f.cache(key(1), 0)
		f.SetOutage(errAway)
		fetcher := New(f.Loader)
		var wg sync.WaitGroup
		for i, want := range []error{errAway, nil} {
			wg.Go(func() {
				fromOrigin, err := fetcher.Fetch(t.Context(), key(i))
				assert.Equal(t, want, err)
				assert.Equal(t, want != nil, fromOrigin)
			})
		}
		synctest.Wait()
		f.start(fetcher.Run)
		wg.Wait()
		require.Equal(t, mirror.Unknown, f.knows(key(0)))
		require.Equal(t, mirror.Held, f.knows(key(1)))
	})
}

func TestAnotherInstallationTeachesNothing(t *testing.T) {
	withMirror(t, budget, func(t *testing.T, f *fixture) {
		f.Log = feedtest.New(2)
		f.Put(key(1).Code, "https://example.org/")
		_, err := f.Load(t.Context(), []link.Key{key(1), key(2)})
		require.ErrorIs(t, err, replica.ErrForeign)
		require.Equal(t, mirror.Unknown, f.knows(key(1)))
		require.Equal(t, mirror.Unknown, f.knows(key(2)))
		require.Empty(t, f.redis)
	})
}

func TestTheBreakerSparesAFailingOrigin(t *testing.T) {
	withMirror(t, budget, func(t *testing.T, f *fixture) {
		reg := prometheus.NewRegistry()
		breaker := NewBreaker(f, slog.New(slog.DiscardHandler), reg)
		try := func(wantCalls int, wantOpen float64) (err error) {
			t.Helper()
			for range 10 {
				_, err = breaker.Lookup(t.Context(), []link.Key{key(1)})
			}
			require.Len(t, f.lookups(), wantCalls)
			families, gatherErr := reg.Gather()
			require.NoError(t, gatherErr)
			require.Equal(t, "waypost_edge_breaker_open", families[0].GetName())
			require.Equal(t, wantOpen, families[0].GetMetric()[0].GetGauge().GetValue())
			time.Sleep(openFor + time.Millisecond)
			return err
		}
		f.SetOutage(errAway)
		require.Error(t, try(failuresToOpen, 1))
		require.Error(t, try(failuresToOpen+1, 1), "one probe")
		f.SetOutage(nil)
		require.NoError(t, try(failuresToOpen+11, 0))
	})
}
