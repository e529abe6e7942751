package mirror

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"waypost/edge/internal/feedtest"
	"waypost/shared/feed"
	"waypost/shared/node"
)

// overtaken is an origin whose every answer is overtaken by something else.
type overtaken struct {
	*feedtest.Log
	by func()
}

func (o overtaken) Changes(ctx context.Context, q node.ChangesQuery) (*feed.Page, error) {
	defer o.by()
	return o.Log.Changes(ctx, q)
}

// A damaged replica is rebuilt within its own history, where going back breaks a promise.
func TestReplacingADamagedReplicaNeverGoesBack(t *testing.T) {
	for name, bring := range map[string]func(*fixture, feed.Row){
		"pushed": func(f *fixture, _ feed.Row) { _ = f.ApplyPushed(f.origin.Page(f.Status().Position)) },
		"fetched": func(f *fixture, row feed.Row) {
			readAt := feed.Position{Epoch: f.origin.Epoch(), Number: row.Number}
			require.NoError(f.t, f.BeginFill().Offer([]feed.Copy{{ReadAt: readAt, Row: row}}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.live.Load().store.MarkDamaged(errors.New("a bad block"))
			require.False(t, f.advance())
			url, served := f.url("kept"), ""
			source := overtaken{f.origin, func() {
				url += "+"
				bring(f, f.origin.Put("kept", url))
				served = f.url("kept")
			}}
			for calls := 0; f.Rebuilding(); calls++ {
				require.Less(t, calls, 5, "steady writes must not put the swap off")
				_, err := f.Advance(t.Context(), source)
				require.NoError(t, err)
			}
			require.Contains(t, served, "+", "a damaged replica still takes changes")
			require.GreaterOrEqual(t, f.url("kept"), served)
		})
	}
}

func TestAFillThatOutlastsASwapIsDiscarded(t *testing.T) {
	f := newFixture(t)
	fill := f.BeginFill()
	f.diverge()
	f.catchUp()
	row := f.origin.Put("late", "https://example.com/")
	require.NoError(t, fill.Offer([]feed.Copy{{ReadAt: feed.Position{Epoch: f.origin.Epoch(), Number: row.Number}, Row: row}}))
	require.Empty(t, f.url("late"))
}
