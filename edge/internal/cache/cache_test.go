package cache

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"waypost/shared/feed"
	"waypost/shared/link"
)

func newCache(t *testing.T) (*Cache, link.Key) {
	c, err := New(1 << 20)
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return c, link.Key{Domain: 1, Code: "a"}
}

func version(key link.Key, number int64) string {
	return string((&feed.Row{Number: feed.Number(number), Link: link.Link{Key: key}}).Append(nil))
}

func TestAFillIsKeptUnlessAnInvalidationOvertookIt(t *testing.T) {
	for _, overtaken := range []bool{false, true} {
		c, key := newCache(t)
		_, err := c.Fill(key, func() (string, error) {
			if overtaken {
				c.Invalidate([]link.Key{key}, func() {})
			}
			return version(key, 1), nil
		})
		require.NoError(t, err)
		c.rows.Wait()
		require.Equal(t, !overtaken, c.Get(key, new(feed.Row)))
	}
}

func TestABulkFillKeepsAllButWhatAnInvalidationOvertook(t *testing.T) {
	for _, overtaken := range []bool{false, true} {
		c, key := newCache(t)
		require.True(t, c.FillMany(func(add func(link.Key, string)) {
			if overtaken {
				c.Invalidate([]link.Key{key}, func() {})
			}
			add(key, version(key, 1))
		}))
		require.Equal(t, !overtaken, c.Get(key, new(feed.Row)))
	}
}

func TestATakedownRacingFillsIsNeverLost(t *testing.T) {
	c, key := newCache(t)
	var (
		stored, hits atomic.Int64
		done         atomic.Bool
		readers      sync.WaitGroup
	)
	for range 4 {
		readers.Go(func() {
			for ; !done.Load(); runtime.Gosched() {
				var row feed.Row
				if least := stored.Load(); c.Get(key, &row) {
					hits.Add(1)
					assert.GreaterOrEqual(t, int64(row.Number), least)
					continue
				}
				_, _ = c.Fill(key, func() (string, error) {
					defer runtime.Gosched()
					return version(key, stored.Load()), nil
				})
			}
		})
	}
	for i := 0; (i < 2000 || hits.Load() == 0) && !t.Failed(); i++ {
		if commit := func() { stored.Add(1) }; i%50 == 0 {
			c.Clear(commit)
		} else {
			c.Invalidate([]link.Key{key}, commit)
		}
		for range i % 8 {
			runtime.Gosched()
		}
	}
	done.Store(true)
	readers.Wait()
}
