// Package memo keeps a value that is costly to read and may be a little old.
package memo

import (
	"context"
	"sync"
	"time"
)

// Value reads at most once per life, however many ask, and only when someone does.
type Value[T any] struct {
	life time.Duration
	read func(context.Context) (T, error)

	mu    sync.Mutex
	value T
	known bool
	err   error
	// reading is closed when the latest read ends. until is zero while that is under way.
	reading chan struct{}
	until   time.Time
}

// New returns a Value. Calls of read never overlap, and each must end by itself.
func New[T any](life time.Duration, read func(context.Context) (T, error)) *Value[T] {
	return &Value[T]{life: life, read: read}
}

// Get waits for a fresh value. If the read fails or ctx ends first it returns the last
// one, and an error only if there never was one.
func (v *Value[T]) Get(ctx context.Context) (T, error) {
	select {
	case <-v.refresh(context.WithoutCancel(ctx)):
	case <-ctx.Done():
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	switch {
	case v.known:
		return v.value, nil
	case v.err != nil:
		return v.value, v.err
	default:
		return v.value, ctx.Err()
	}
}

func (v *Value[T]) refresh(ctx context.Context) <-chan struct{} {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.reading != nil && (v.until.IsZero() || time.Now().Before(v.until)) {
		return v.reading
	}
	done := make(chan struct{})
	v.reading, v.until = done, time.Time{}
	go func() {
		defer close(done)
		value, err := v.read(ctx)
		v.mu.Lock()
		defer v.mu.Unlock()
		if v.err, v.until = err, time.Now().Add(v.life); err == nil {
			v.value, v.known = value, true
		}
	}()
	return done
}
