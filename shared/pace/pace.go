// Package pace spaces out work: sleeps that end with their context, retries that
// back off, and calls that many waiters share.
package pace

import (
	"context"
	"math/rand/v2"
	"time"
)

// Sleep waits for d, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	if d <= 0 {
		return ctx.Err() == nil
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}

// Jitter returns between half of d and d, so that a fleet does not act in step.
func Jitter(d time.Duration) time.Duration {
	return d - rand.N(d/2+1)
}

// Retry calls try until it succeeds, waiting twice as long after each failure, up to
// about a second. It tells failed of each error that differs from the one before, and
// returns an error only when ctx ends.
func Retry(ctx context.Context, try func(context.Context) error, failed func(error)) error {
	last := ""
	for wait := 20 * time.Millisecond; ; wait = min(2*wait, time.Second) {
		err := try(ctx)
		if err == nil {
			return nil
		}
		if ctx.Err() == nil && err.Error() != last {
			last = err.Error()
			failed(err)
		}
		if !Sleep(ctx, Jitter(wait)) {
			return ctx.Err()
		}
	}
}
