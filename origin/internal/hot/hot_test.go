package hot

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"

	"waypost/origin/internal/store"
	"waypost/shared/feed"
	"waypost/shared/link"
)

func TestClicksFade(t *testing.T) {
	tally := NewTally()
	tally.Add(maps.All(map[link.ID]int{1: 16, 2: 1}))
	tally.age(3 * halfLife)
	tally.Add(maps.All(map[link.ID]int{3: 3}))
	assert.Equal(t, store.HotShare{Links: []link.ID{3, 1, 2}, Scores: []float32{3, 2, 0.125}}, tally.age(0))
	tally.age(3 * halfLife)
	assert.Equal(t, []link.ID{3, 1}, tally.age(0).Links)
}

func TestALongTailNeitherFillsMemoryNorHidesAHotLink(t *testing.T) {
	const hot = 2 * maxScored
	tally := NewTally()
	tail := map[link.ID]int{}
	for id := range link.ID(hot) {
		tail[id] = 1
	}
	tally.Add(maps.All(tail))
	tally.Add(maps.All(map[link.ID]int{hot: 2}))
	assert.LessOrEqual(t, len(tally.scores), maxScored)
	share := tally.age(0)
	assert.Len(t, share.Links, feed.MaxHotKeys)
	assert.EqualValues(t, hot, share.Links[0])
}

func TestSharesAddUpByAge(t *testing.T) {
	assert.Equal(t, []scored{{1, 6}, {2, 5}, {3, 4}}, merge([]store.HotShare{
		{Links: []link.ID{2, 1}, Scores: []float32{5, 3}},
		{Links: []link.ID{1}, Scores: []float32{3}},
		{Links: []link.ID{3}, Scores: []float32{16}, Age: 2 * halfLife},
	}))
}
