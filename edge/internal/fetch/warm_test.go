package fetch

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"waypost/edge/internal/mirror"
	"waypost/shared/bus"
	"waypost/shared/feed"
	"waypost/shared/link"
)

func keys(from, to int) (all []link.Key) {
	for i := from; i < to; i++ {
		all = append(all, key(i))
	}
	return all
}

// warmer starts a warmer whose origin names links 0 to 9 as hot, and counts how often it is asked.
func (f *fixture) warmer() (*Warmer, *atomic.Int64) {
	asked := new(atomic.Int64)
	w := NewWarmer(f.Loader, func(context.Context) ([]link.Key, error) {
		asked.Add(1)
		return keys(0, 10), nil
	})
	f.start(w.Run)
	return w, asked
}

func TestTheHotSetIsAskedForOnlyWhileNoneIsPushed(t *testing.T) {
	withMirror(t, budget, func(t *testing.T, f *fixture) {
		w, asked := f.warmer()
		for range 3 {
			w.Push(feed.EncodeKeys(keys(10, 20)))
			time.Sleep(bus.HotInterval)
		}
		require.Zero(t, asked.Load())
		require.Equal(t, [][]link.Key{keys(10, 20)}, f.lookups(), "held links are not fetched again")

		w.Push([]byte("noise"))
		time.Sleep(bus.HotInterval)
		require.EqualValues(t, 1, asked.Load())
		require.Equal(t, mirror.Held, f.knows(key(0)))
	})
}

func TestAHotSetTooLargeIsCutAndWhatFitsStays(t *testing.T) {
	withMirror(t, budget, func(t *testing.T, f *fixture) {
		w, _ := f.warmer()
		for range 2 { // the first round shows how large a row is
			w.Push(feed.EncodeKeys(keys(0, links)))
			time.Sleep(time.Second)
		}
		hot := f.Mirror.Status()
		require.InEpsilon(t, budget/2, hot.Bytes, 0.1)

		_, err := f.Load(t.Context(), keys(1000, 1000+feed.MaxLookupKeys))
		require.NoError(t, err)
		require.Greater(t, f.Mirror.Status().Bytes, int64(budget))
		f.Mirror.Trim()
		for _, key := range keys(0, int(hot.Links)) {
			require.Equal(t, mirror.Held, f.knows(key))
		}
	})
}

func TestACompleteReplicaIsNotWarmed(t *testing.T) {
	withMirror(t, 1<<30, func(t *testing.T, f *fixture) {
		w, asked := f.warmer()
		w.Push(feed.EncodeKeys(keys(links-5, links+5)))
		time.Sleep(3 * bus.HotInterval)
		require.Zero(t, asked.Load())
		require.Empty(t, f.lookups())
	})
}
