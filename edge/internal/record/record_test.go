package record

import (
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"waypost/edge/internal/spool"
	"waypost/shared/clicks"
	"waypost/shared/link"
)

func TestEachClickIsSealedOnceInNumberedBatches(t *testing.T) {
	const lanes, each = 4, 1500
	var sent []spool.Batch
	r := New(func(b spool.Batch) { sent = append(sent, b) }, prometheus.NewCounter(prometheus.CounterOpts{Name: "dropped"}))
	var wg sync.WaitGroup
	for lane := range lanes {
		wg.Go(func() {
			for i := lane * each; i < (lane+1)*each; i++ {
				// Long, distinct agents make more than one batch can hold.
				agent := strconv.Itoa(i) + strings.Repeat("x", 500)
				r.Record(uint64(lane), &clicks.Click{Link: link.ID(i), Time: time.Now(), UserAgent: agent}) //nolint:gosec // small
			}
		})
	}
	r.seal()
	wg.Wait()
	r.seal()
	r.seal()

	seen := map[link.ID]bool{}
	for i, sealed := range sent {
		var b clicks.Batch
		require.NoError(t, b.Decode(sealed.Data))
		require.Equal(t, clicks.BatchID{Boot: r.last.Boot, Number: int64(i + 1)}, b.ID)
		require.Len(t, b.Clicks, sealed.Clicks)
		for _, c := range b.Clicks {
			seen[c.Link] = true
		}
	}
	require.Len(t, seen, lanes*each)
	require.Equal(t, lanes*each, spool.Count(sent))
}
