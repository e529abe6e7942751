package ship

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"waypost/edge/internal/record"
	"waypost/edge/internal/spool"
	"waypost/shared/clicks"
	"waypost/shared/link"
)

// ingest counts each batch once, as the origin does.
type ingest struct {
	down, losingAcks atomic.Bool
	batches          sync.Map
	clicks           atomic.Int64
}

func (in *ingest) publish(_ context.Context, data []byte) error {
	if in.down.Load() {
		return errors.New("down")
	}
	var b clicks.Batch
	if err := b.Decode(data); err != nil {
		return err
	}
	if _, repeat := in.batches.LoadOrStore(b.ID, true); !repeat {
		in.clicks.Add(int64(len(b.Clicks)))
	}
	if in.losingAcks.Load() {
		return errors.New("no acknowledgement")
	}
	return nil
}

func TestEveryClickArrivesAcrossFailuresAndARestart(t *testing.T) {
	var (
		in       ingest
		unsent   *spool.Spool
		recorded int64
		dir, log = t.TempDir(), slog.New(slog.DiscardHandler)
		dropped  = prometheus.NewCounter(prometheus.CounterOpts{Name: "dropped"})
	)
	// boot runs an edge's click path around work, and stops it in the edge's order.
	boot := func(work func(click func())) {
		unsent = spool.Open(dir, 1<<20, dropped, log, nil)
		shipper := New(in.publish, unsent, dropped, log)
		recorder := record.New(shipper.Send, dropped)
		for _, run := range []func(context.Context){shipper.Run, recorder.Run} {
			ctx, cancel := context.WithCancel(t.Context())
			var wg sync.WaitGroup
			wg.Go(func() { run(ctx) })
			defer wg.Wait()
			defer cancel()
		}
		work(func() {
			for lane := range uint64(100) {
				recorded++
				recorder.Record(lane, &clicks.Click{Link: link.ID(recorded), Time: time.Now()})
			}
		})
	}
	until := func(holds func() bool) { t.Helper(); require.Eventually(t, holds, time.Minute, time.Millisecond) }
	arrived := func() bool { return in.clicks.Load() == recorded }

	boot(func(click func()) {
		click()
		until(arrived)
		in.losingAcks.Store(true)
		click()
		until(func() bool { return unsent.Size() > 0 })
		in.losingAcks.Store(false)
		until(func() bool { return arrived() && unsent.Size() == 0 })
		in.down.Store(true)
		click()
	})
	require.False(t, arrived())
	boot(func(click func()) {
		click()
		in.down.Store(false)
		until(arrived)
		click()
	})
	require.Equal(t, recorded, in.clicks.Load(), "a clean stop sends the last clicks")
	require.Zero(t, unsent.Size())
}
