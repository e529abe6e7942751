package fetch

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"waypost/edge/internal/feedtest"
	"waypost/edge/internal/mirror"
	"waypost/shared/feed"
	"waypost/shared/link"
	"waypost/shared/pace"
)

const (
	links  = 2000
	budget = 20_000 // far too small for them
)

// fixture is a mirror, its origin and its Redis, under a fake clock.
type fixture struct {
	Loader
	*feedtest.Log
	t *testing.T

	mu    sync.Mutex
	delay time.Duration
	calls [][]link.Key
	redis map[link.Key]feed.Copy
}

func key(i int) link.Key { return feedtest.Key(fmt.Sprint(i)) }

// withMirror runs test on a mirror that has caught up, and holds none of the links or all of them.
func withMirror(t *testing.T, size int64, test func(t *testing.T, f *fixture)) {
	// The first use of zstd makes channels, which must not belong to one test's clock.
	_, err := feed.DecodeKeys(feed.EncodeKeys(keys(0, links)), links)
	require.NoError(t, err)
	synctest.Test(t, func(t *testing.T) {
		m, err := mirror.Open(t.TempDir(), 1<<20, size, slog.New(slog.DiscardHandler))
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, m.Close()) })
		f := &fixture{Log: feedtest.New(1), t: t, redis: map[link.Key]feed.Copy{}}
		f.Loader = Loader{Mirror: m, Origin: f, POP: pop{f}}
		for i := range links {
			f.Put(key(i).Code, "https://example.com/")
		}
		for caughtUp := false; !caughtUp; {
			caughtUp, err = m.Advance(t.Context(), f.Log)
			require.NoError(t, err)
		}
		test(t, f)
	})
}

func (f *fixture) start(run func(context.Context)) {
	var wg sync.WaitGroup
	wg.Go(func() { run(f.t.Context()) })
	f.t.Cleanup(wg.Wait)
}

func (f *fixture) Lookup(ctx context.Context, keys []link.Key) (*feed.Lookup, error) {
	f.mu.Lock()
	f.calls = append(f.calls, slices.Clone(keys))
	f.mu.Unlock()
	if !pace.Sleep(ctx, f.delay) {
		return nil, ctx.Err()
	}
	return f.Log.Lookup(ctx, keys)
}

func (f *fixture) lookups() [][]link.Key {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.calls)
}

func (f *fixture) knows(key link.Key) mirror.Knowledge {
	known, err := f.Mirror.Find(key, new(feed.Row))
	require.NoError(f.t, err)
	return known
}

// cache puts a link in Redis as another edge would, though it may have read it some changes ago.
func (f *fixture) cache(key link.Key, ago feed.Number) {
	answer, err := f.Log.Lookup(f.t.Context(), []link.Key{key})
	require.NoError(f.t, err)
	answer.Head.Number -= ago
	f.POP.Put([]feed.Copy{{ReadAt: answer.Head, Row: answer.Links[0]}})
}

type pop struct{ *fixture }

func (p pop) Get(_ context.Context, epoch feed.Epoch, keys []link.Key) (hits []feed.Copy) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, key := range keys {
		if c, ok := p.redis[key]; ok && c.ReadAt.Epoch == epoch {
			hits = append(hits, c)
		}
	}
	return hits
}

func (p pop) Put(copies []feed.Copy) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range copies {
		p.redis[c.Key] = c
	}
}
