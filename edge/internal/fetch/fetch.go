// Package fetch gets the links that a partial or still loading replica lacks. Requests for
// one link share a lookup, lookups of many share a call, and calls are paced, so no crowd
// and no scanner can make an edge ask the origin more than 200 times a second.
package fetch

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"waypost/shared/feed"
	"waypost/shared/link"
	"waypost/shared/pace"
)

const (
	callSpacing = 5 * time.Millisecond
	// maxCalls lets lookups overlap on a long line to the origin.
	maxCalls = 8
	// maxQueued caps the different links that wait for a call.
	maxQueued = 8192
	// timeout is how long a visitor waits for a link, and a call for its answer.
	timeout = 2 * time.Second
)

// ErrQueueFull reports a link that was not even asked for.
var ErrQueueFull = errors.New("too many links are waiting to be looked up")

// Fetcher is safe for concurrent use.
type Fetcher struct {
	loader Loader
	queue  chan link.Key

	mu      sync.Mutex
	flights map[link.Key]*flight // queued or being looked up
}

type flight struct {
	done       chan struct{}
	fromOrigin bool
	err        error
}

// New returns a fetcher that works while Run runs.
func New(loader Loader) *Fetcher {
	return &Fetcher{loader: loader, queue: make(chan link.Key, maxQueued), flights: map[link.Key]*flight{}}
}

// Fetch returns once key has been looked up for the mirror, and says whether that took the origin.
func (f *Fetcher) Fetch(ctx context.Context, key link.Key) (fromOrigin bool, err error) {
	fl, err := f.join(key)
	if err != nil {
		return false, err
	}
	select {
	case <-fl.done:
		return fl.fromOrigin, fl.err
	case <-time.After(timeout):
		return false, context.DeadlineExceeded
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

func (f *Fetcher) join(key link.Key) (*flight, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if fl := f.flights[key]; fl != nil {
		return fl, nil
	}
	key.Code = strings.Clone(key.Code) // the caller's is part of a request buffer
	select {
	case f.queue <- key:
		f.flights[key] = &flight{done: make(chan struct{})}
		return f.flights[key], nil
	default:
		return nil, ErrQueueFull
	}
}

// Run makes the calls until ctx ends.
func (f *Fetcher) Run(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	calls := make(chan struct{}, maxCalls)
	for {
		select {
		case first := <-f.queue:
			calls <- struct{}{} // frees within the timeout, or as soon as ctx ends
			keys := []link.Key{first}
			for range min(len(f.queue), feed.MaxLookupKeys-1) {
				keys = append(keys, <-f.queue)
			}
			wg.Go(func() {
				defer func() { <-calls }()
				f.land(ctx, keys)
			})
			pace.Sleep(ctx, callSpacing)
		case <-ctx.Done():
			return
		}
	}
}

func (f *Fetcher) land(ctx context.Context, keys []link.Key) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	fromOrigin, err := f.loader.Load(ctx, keys)

	f.mu.Lock()
	defer f.mu.Unlock()
	for _, key := range keys {
		fl := f.flights[key]
		delete(f.flights, key)
		// A link that Redis had is served even if the origin failed the rest of its batch.
		if fl.fromOrigin = slices.Contains(fromOrigin, key); fl.fromOrigin {
			fl.err = err
		}
		close(fl.done)
	}
}
