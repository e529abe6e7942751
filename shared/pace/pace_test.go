package pace_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"waypost/shared/pace"
)

func TestSleep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		assert.True(t, pace.Sleep(ctx, 0))
		assert.True(t, pace.Sleep(ctx, time.Second))
		assert.Equal(t, time.Second, time.Since(start))
		assert.False(t, pace.Sleep(ctx, time.Hour))
		assert.Equal(t, time.Minute, time.Since(start))
		assert.False(t, pace.Sleep(ctx, 0))
	})
}

func TestJitter(t *testing.T) {
	assert.Zero(t, pace.Jitter(0))
	for range 1000 {
		require.InDelta(t, 75, int(pace.Jitter(100)), 25)
	}
}

func TestRetryBacksOffAndReportsEachNewError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			tries    []time.Time
			reported []string
		)
		require.NoError(t, pace.Retry(t.Context(), func(context.Context) error {
			switch tries = append(tries, time.Now()); {
			case len(tries) < 5:
				return errors.New("refused")
			case len(tries) < 20:
				return errors.New("starting")
			}
			return nil
		}, func(err error) { reported = append(reported, err.Error()) }))
		assert.Equal(t, []string{"refused", "starting"}, reported)
		assert.LessOrEqual(t, tries[1].Sub(tries[0]), 20*time.Millisecond)
		assert.InDelta(t, 0.75, tries[19].Sub(tries[18]).Seconds(), 0.25)
	})
}

func TestRetryEndsQuietlyWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	err := pace.Retry(ctx, func(context.Context) error {
		cancel()
		return errors.New("interrupted")
	}, func(err error) { t.Errorf("reported %v", err) })
	assert.ErrorIs(t, err, context.Canceled)
}

func TestAWaiterNeverJoinsACallUnderWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := 0
		shared := pace.NewShared(0, func(context.Context) (int, error) {
			calls++
			time.Sleep(time.Second)
			return calls, nil
		})
		go shared.Run(t.Context())
		shared.Kick()
		synctest.Wait()

		var waiters sync.WaitGroup
		for range 100 {
			waiters.Go(func() {
				call, err := shared.Wait(t.Context())
				assert.NoError(t, err)
				assert.Equal(t, 2, call)
			})
		}
		waiters.Wait()
		time.Sleep(time.Minute)
		assert.Equal(t, 2, calls, "nobody asked for a third")
	})
}

func TestAResultReflectsAllThatCameBeforeTheWait(t *testing.T) {
	var writes atomic.Int64
	shared := pace.NewShared(0, func(context.Context) (int64, error) { return writes.Load(), nil })
	go shared.Run(t.Context())
	var waiters sync.WaitGroup
	for range 8 {
		waiters.Go(func() {
			for range 2000 {
				mine := writes.Add(1)
				seen, err := shared.Wait(t.Context())
				assert.NoError(t, err)
				assert.GreaterOrEqual(t, seen, mine)
			}
		})
	}
	waiters.Wait()
}

func TestCallsAreSpacedAndTheirErrorsPassedOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const spacing = 25 * time.Millisecond
		start, away := time.Now(), errors.New("away")
		shared := pace.NewShared(spacing, func(context.Context) (time.Duration, error) { return time.Since(start), away })
		go shared.Run(t.Context())
		for i := range 4 {
			at, err := shared.Wait(t.Context())
			assert.ErrorIs(t, err, away)
			assert.Equal(t, time.Duration(i)*spacing, at)
		}
	})
}

func TestAWaiterThatLeavesSpoilsNothing(t *testing.T) {
	shared := pace.NewShared(0, func(ctx context.Context) (int, error) { return 7, ctx.Err() })
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := shared.Wait(gone)
	require.ErrorIs(t, err, context.Canceled)

	go shared.Run(t.Context())
	value, err := shared.Wait(t.Context())
	require.NoError(t, err)
	assert.Equal(t, 7, value)
}
