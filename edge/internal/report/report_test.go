package report

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"waypost/edge/internal/feedtest"
	"waypost/edge/internal/mirror"
	"waypost/shared/node"
)

func TestReportsFollowChangesAndTheClockAndSayGoodbye(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, err := mirror.Open(t.TempDir(), 1<<20, 1<<30, slog.New(slog.DiscardHandler))
		require.NoError(t, err)
		defer func() { require.NoError(t, m.Close()) }()
		var (
			origin, sent = feedtest.New(1), make(chan node.Report, 100)
			redirects    atomic.Int64
		)
		r := &Reporter{
			Mirror: m,
			Gather: func() node.Report { return node.Report{Version: "v1", Redirects: redirects.Load()} },
			Send: func(ctx context.Context, report node.Report) error {
				assert.NoError(t, ctx.Err())
				sent <- report
				return errors.New("a failure changes nothing")
			},
		}
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go r.Run(ctx)
		next := func(after time.Duration) node.Report {
			t.Helper()
			began := time.Now()
			report := <-sent
			require.Equal(t, after, time.Since(began))
			return report
		}
		require.Equal(t, node.Report{Version: "v1", State: node.Loading}, next(checkInterval))

		origin.Put("a", "https://example.com/")
		_, err = m.Advance(ctx, origin)
		require.NoError(t, err)
		require.Equal(t, node.Report{
			Version: "v1", State: node.Complete, AppliedEpoch: origin.Epoch(), AppliedNumber: 2, Links: 1, ReplicaBytes: m.Status().Bytes,
		}, next(checkInterval))

		// A page short of its head proves nothing, so only the clock brings a report.
		origin.Put("b", "https://example.com/")
		takedown := origin.Delete(feedtest.Key("a"))
		origin.SetPageLimit(1)
		require.NoError(t, m.ApplyPushed(origin.Page(2)))
		redirects.Store(50)
		report := next(node.ReportInterval)
		require.EqualValues(t, 2, report.AppliedNumber)
		require.EqualValues(t, 50, report.RedirectsPerSecond)

		require.NoError(t, m.ApplyPushed(origin.Page(3)))
		report = next(checkInterval)
		require.Equal(t, takedown.Number, report.AppliedNumber)
		require.Zero(t, report.RedirectsPerSecond)

		stop()
		report = next(0)
		require.True(t, report.Leaving)
		require.Zero(t, report.RedirectsPerSecond, "JSON has no NaN")
	})
}
