package replica

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"waypost/edge/internal/feedtest"
	"waypost/shared/feed"
	"waypost/shared/link"
)

func noneHot(link.Key) bool { return false }

// codes returns the codes held, in order.
func codes(t *testing.T, r *Replica) (held []string) {
	require.NoError(t, r.store.Sync())
	require.NoError(t, r.Each(func(_ string, row *feed.Row) error {
		held = append(held, row.Code)
		return nil
	}))
	return held
}

// age makes a row look as if it was stored long ago.
func age(t *testing.T, r *Replica, code string) {
	key := appendKey(nil, linkPrefix, feedtest.Key(code))
	value, err := r.store.Get(key)
	require.NoError(t, err)
	r.store.Write(map[string]string{string(key): "\x00\x00\x00\x01" + rowOf(value)})
}

func TestEvictionOrder(t *testing.T) {
	log := feedtest.New(1)
	log.PutLink(link.Link{Key: feedtest.Key("pinned"), Pinned: true})
	log.Put("hot", "")
	log.Put("older", "")
	log.PutLink(link.Link{Key: feedtest.Key("deleted"), Pinned: true, Deleted: true})
	log.Put("newer", "")
	last := log.Put("stored-first", "")
	r := loaded(t, log)
	age(t, r, "stored-first")
	ahead := log.Put("ahead", "")
	require.NoError(t, r.Offer([]feed.Copy{{ReadAt: feed.Position{Epoch: log.Epoch(), Number: ahead.Number}, Row: ahead}}))

	trim := func(budget int64) int {
		evicted, err := r.Trim(budget, func(key link.Key) bool { return key.Code == "hot" })
		require.NoError(t, err)
		return evicted
	}
	require.Zero(t, trim(r.Status().Bytes))
	require.True(t, r.Status().Complete())
	for _, victim := range []string{"stored-first", "older", "deleted", "newer", "hot", "pinned"} {
		require.Equal(t, 1, trim(r.Status().Bytes-1), victim)
		require.NotContains(t, codes(t, r), victim)
		require.Equal(t, last.Number, r.Status().Floor)
	}
	require.Zero(t, trim(1), "a row above the position stays")
	require.Equal(t, []string{"ahead"}, codes(t, r))
}

func TestTrimFreesATenthAndFavoursRecentRowsAcrossWindows(t *testing.T) {
	const links = 2*window + 100
	log := feedtest.New(1)
	log.SetPageLimit(2 * links)
	for i := range links {
		log.Put(fmt.Sprintf("%05d", i*7919%links), []string{"old", "new"}[2*i/links])
	}
	r := loaded(t, log)
	budget := r.Status().Bytes * 9 / 10
	evicted, err := r.Trim(budget, noneHot)
	require.NoError(t, err)
	require.InDelta(t, budget*9/10, r.Status().Bytes, 100)
	require.Len(t, codes(t, r), links-evicted)
	require.EqualValues(t, links-evicted, r.Status().Links)
	require.Less(t, int(r.Status().Floor), links/2, "only old rows went")
}

func TestARowEditedSinceTheScanIsNotEvicted(t *testing.T) {
	log := feedtest.New(1)
	log.Put("a", "https://example.com/1")
	r := loaded(t, log)
	require.NoError(t, r.store.Sync())
	candidates, err := r.nextWindow(ordinary, noneHot)
	require.NoError(t, err)
	require.Len(t, candidates, 1)
	log.Put("a", strings.Repeat("x", 100))
	require.NoError(t, r.ApplyPushed(log.Page(2)))
	evicted, err := r.evict(candidates, 0, 1)
	require.NoError(t, err)
	require.Zero(t, evicted)
	require.True(t, r.Status().Complete())
}

func TestAPageFromBeforeASparseStartIsIgnored(t *testing.T) {
	log := feedtest.New(1)
	r := loaded(t, log)
	log.Put("a", "https://example.com/")
	late := log.Page(0)
	takedown := log.Delete(feedtest.Key("a"))
	r.StartSparse(log.Page(takedown.Number), 1<<10)
	require.NoError(t, r.ApplyPushed(late))
	require.Empty(t, codes(t, r), "the sparse pages would never bring the takedown")
}
