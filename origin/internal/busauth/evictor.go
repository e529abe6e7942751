package busauth

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"waypost/shared/node"
	"waypost/shared/pace"
)

const (
	// A grant signed just before a revocation can reach the server just after it, so an
	// eviction is repeated for longer than the server waits for one.
	evictFor   = 10 * time.Second
	evictEvery = 50 * time.Millisecond
)

// Evictor throws revoked nodes off the bus.
type Evictor struct {
	disconnect func(node.ID)
	wake       chan struct{}

	mu    sync.Mutex
	until map[node.ID]time.Time
}

// NewEvictor returns an evictor, which does nothing if disconnect is nil.
func NewEvictor(disconnect func(node.ID)) *Evictor {
	return &Evictor{disconnect: disconnect, wake: make(chan struct{}, 1), until: map[node.ID]time.Time{}}
}

// Evict ends the connections of a node whose sign-ins are already refused.
func (e *Evictor) Evict(id node.ID) {
	if e.disconnect == nil {
		return
	}
	e.disconnect(id)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.until[id] = time.Now().Add(evictFor)
	select {
	case e.wake <- struct{}{}:
	default:
	}
}

// Run repeats recent evictions until ctx ends.
func (e *Evictor) Run(ctx context.Context) {
	for {
		select {
		case <-e.wake:
		case <-ctx.Done():
			return
		}
		for ids := e.recent(); len(ids) > 0 && pace.Sleep(ctx, evictEvery); ids = e.recent() {
			for _, id := range ids {
				e.disconnect(id)
			}
		}
	}
}

func (e *Evictor) recent() []node.ID {
	e.mu.Lock()
	defer e.mu.Unlock()
	maps.DeleteFunc(e.until, func(_ node.ID, until time.Time) bool { return time.Now().After(until) })
	return slices.Collect(maps.Keys(e.until))
}
