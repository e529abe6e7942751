package follow

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"waypost/edge/internal/feedtest"
	"waypost/edge/internal/mirror"
	"waypost/shared/feed"
	"waypost/shared/node"
)

// stalling holds back the first page of every rebuild until it is released.
type stalling struct {
	*feedtest.Log
	released chan struct{}
}

func (s stalling) Changes(ctx context.Context, q node.ChangesQuery) (*feed.Page, error) {
	if q.After.Epoch == 0 {
		select {
		case <-s.released:
		case <-ctx.Done():
		}
	}
	return s.Log.Changes(ctx, q)
}

func TestGapsAreFilledAndNoAbsenceIsConfirmedInARebuild(t *testing.T) {
	log, origin := slog.New(slog.DiscardHandler), stalling{feedtest.New(1), make(chan struct{})}
	m, err := mirror.Open(t.TempDir(), 1<<20, 1<<30, log)
	require.NoError(t, err)
	f := New(m, origin, log, nil)
	require.ErrorIs(t, f.Confirm(t.Context()), errLoading)
	_, err = m.Advance(t.Context(), origin.Log)
	require.NoError(t, err)
	var wg sync.WaitGroup
	wg.Go(func() { f.Run(t.Context()) })
	t.Cleanup(func() { wg.Wait(); require.NoError(t, m.Close()) })
	until := func(holds func() bool) { t.Helper(); require.Eventually(t, holds, time.Minute, time.Millisecond) }

	backup := origin.Snapshot()
	missed, last := origin.Put("a", "https://example.com/"), origin.Put("b", "https://example.com/")
	until(func() bool {
		f.Push(origin.Page(missed.Number).Encode())
		return m.Status().Position == last.Number
	})

	origin.Restore(backup)
	until(m.Rebuilding)
	require.ErrorIs(t, f.Confirm(t.Context()), errLoading)
	close(origin.released)
	until(func() bool { return f.Confirm(t.Context()) == nil })
	require.EqualValues(t, 1, m.Status().Position)
}

// sluggish answers later than a miss would wait for an origin that is known to hang.
type sluggish struct{ *feedtest.Log }

func (s sluggish) Changes(ctx context.Context, q node.ChangesQuery) (*feed.Page, error) {
	time.Sleep(briefConfirmTimeout + 50*time.Millisecond)
	return s.Log.Changes(ctx, q)
}

func TestAnOriginThatHasJustComeBackGetsTheFullTime(t *testing.T) {
	log, origin := slog.New(slog.DiscardHandler), feedtest.New(1)
	m, err := mirror.Open(t.TempDir(), 1<<20, 1<<30, log)
	require.NoError(t, err)
	_, err = m.Advance(t.Context(), origin)
	require.NoError(t, err)
	f := New(m, sluggish{origin}, log, nil)
	var wg sync.WaitGroup
	wg.Go(func() { f.syncs.Run(t.Context()) })
	t.Cleanup(func() { wg.Wait(); require.NoError(t, m.Close()) })

	origin.SetOutage(errOutage)
	require.ErrorIs(t, f.Confirm(t.Context()), errOutage)
	origin.SetOutage(nil)
	require.NoError(t, f.Confirm(t.Context()))
}
