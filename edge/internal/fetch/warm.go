package fetch

import (
	"context"
	"slices"
	"strings"
	"time"

	"waypost/shared/bus"
	"waypost/shared/feed"
	"waypost/shared/link"
	"waypost/shared/pace"
)

// warmSpacing keeps warming to a tenth of the calls that visitors may cause.
const warmSpacing = 10 * callSpacing

// Warmer keeps the fleet's hot set in a partial replica.
type Warmer struct {
	loader Loader
	ask    func(context.Context) ([]link.Key, error)
	pushed chan []byte
}

// NewWarmer returns a warmer that calls ask for the hot set when none is pushed.
func NewWarmer(loader Loader, ask func(context.Context) ([]link.Key, error)) *Warmer {
	return &Warmer{loader: loader, ask: ask, pushed: make(chan []byte, 1)}
}

// Push takes an encoded hot set from the bus. If one is waiting already, that will do.
func (w *Warmer) Push(data []byte) {
	select {
	case w.pushed <- data:
	default:
	}
}

// Run warms the replica until ctx ends. A failed round is made good by the next.
func (w *Warmer) Run(ctx context.Context) {
	var due time.Time // when to ask, unless a set is pushed first
	for {
		var (
			keys []link.Key
			err  error
		)
		select {
		case data := <-w.pushed:
			// Also for a complete replica, so that its first eviction spares the right rows.
			keys, err = feed.DecodeKeys(data, feed.MaxHotKeys)
		case <-time.After(pace.Jitter(bus.Heartbeat)):
			if time.Now().Before(due) || !w.partial() {
				continue
			}
			due = time.Now().Add(bus.HotInterval)
			keys, err = w.ask(ctx)
		case <-ctx.Done():
			return
		}
		if err != nil {
			continue
		}
		if keys = w.loader.Mirror.SetHot(keys); w.partial() {
			w.load(ctx, keys)
			due = time.Now().Add(bus.HotInterval + time.Second)
		}
	}
}

func (w *Warmer) partial() bool {
	m := w.loader.Mirror
	return m.Status().Floor > 0 && !m.Rebuilding()
}

func (w *Warmer) load(ctx context.Context, keys []link.Key) {
	for batch := range slices.Chunk(w.loader.unknown(keys), feed.MaxLookupKeys) {
		for i := range batch {
			batch[i].Code = strings.Clone(batch[i].Code) // or a remembered absence would keep the whole set in memory
		}
		if _, err := w.loader.Load(ctx, batch); err != nil || !pace.Sleep(ctx, warmSpacing) {
			return
		}
	}
}
