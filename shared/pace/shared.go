package pace

import (
	"context"
	"sync"
	"time"
)

// Shared runs one call on behalf of everyone who is waiting for it. Unlike a
// singleflight, a waiter never joins a call that is under way: it gets the result of
// one that started after it asked, so the result reflects all that happened before.
type Shared[T any] struct {
	call    func(context.Context) (T, error)
	spacing time.Duration
	wanted  chan struct{}

	mu   sync.Mutex
	next *round[T] // nil while nobody waits
}

type round[T any] struct {
	done  chan struct{}
	value T
	err   error
}

// NewShared returns a Shared whose calls start at least spacing apart.
func NewShared[T any](spacing time.Duration, call func(context.Context) (T, error)) *Shared[T] {
	return &Shared[T]{call: call, spacing: spacing, wanted: make(chan struct{}, 1)}
}

// Wait returns the result of the next call to start.
func (s *Shared[T]) Wait(ctx context.Context) (T, error) {
	r := s.request()
	select {
	case <-r.done:
		return r.value, r.err
	case <-ctx.Done():
		var none T
		return none, ctx.Err()
	}
}

// Kick asks for a call without waiting for it.
func (s *Shared[T]) Kick() { s.request() }

func (s *Shared[T]) request() *round[T] {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = &round[T]{done: make(chan struct{})}
		s.wanted <- struct{}{} // never blocks: Run takes the signal before it clears next
	}
	return s.next
}

// Run makes the calls, one at a time, until ctx ends.
func (s *Shared[T]) Run(ctx context.Context) {
	for {
		select {
		case <-s.wanted:
		case <-ctx.Done():
			return
		}
		s.mu.Lock()
		r := s.next
		s.next = nil
		s.mu.Unlock()

		started := time.Now()
		r.value, r.err = s.call(ctx)
		close(r.done)
		Sleep(ctx, s.spacing-time.Since(started))
	}
}
