package mirror

import (
	"context"
	"sync"
	"time"

	"waypost/shared/feed"
	"waypost/shared/link"
	"waypost/shared/node"
	"waypost/shared/pace"
)

const (
	trimInterval   = 100 * time.Millisecond
	refillInterval = 10 * time.Second
)

// Run keeps the replica within its budget until ctx ends, and fills it and the cache when it can.
func (m *Mirror) Run(ctx context.Context, source Source) {
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() {
		for pace.Retry(ctx, func(ctx context.Context) error { return m.Refill(ctx, source) },
			func(err error) { m.log.Debug("cannot refill the replica yet", "error", err) }) == nil {
			if !pace.Sleep(ctx, refillInterval) {
				return
			}
		}
	})
	for warmed := false; pace.Sleep(ctx, trimInterval); {
		m.Trim()
		if !warmed && m.Status().Loaded {
			warmed = true
			wg.Go(func() { m.warmCache(ctx) })
		}
	}
}

// warmCache fills most of the cache from the replica. Reading rows in order costs a tenth
// of reading each at its first click, and clicked links soon displace the others.
func (m *Mirror) warmCache(ctx context.Context) {
	g := m.live.Load()
	var from []byte
	next := func(add func(link.Key, string)) {
		m.trimming.Lock()
		defer m.trimming.Unlock()
		var err error
		if m.live.Load() != g {
			from = nil
		} else if from, err = g.Some(from, add); err != nil {
			from = nil // clicks will fill the cache, and damage has its own alert
		}
	}
	for m.cache.FillMany(next) && from != nil {
		if !pace.Sleep(ctx, time.Millisecond) {
			return
		}
	}
}

// Trim evicts rows from any replica that is over budget.
func (m *Mirror) Trim() {
	m.trimming.Lock()
	defer m.trimming.Unlock()
	for _, g := range [...]*generation{m.live.Load(), m.next.Load()} {
		if g == nil {
			continue
		}
		wasWhole := g.Status().Floor == 0
		evicted, err := g.Trim(m.budget, func(key link.Key) bool { return (*m.hot.Load())[key] })
		m.evictions.Add(int64(evicted))
		if err != nil {
			m.log.Debug("cannot trim the replica", "error", err) // a full or damaged disk has its own alert
		}
		if wasWhole && evicted > 0 {
			m.log.Warn("the links have outgrown --replica-size; those not held now need Redis or the origin", "bytes", m.budget)
		}
	}
}

// Refill reloads what a partial replica once evicted, if all links should fit it now.
func (m *Mirror) Refill(ctx context.Context, source Source) error {
	g := m.live.Load()
	if !g.Status().MayRefill(m.budget) || g.store.Full() {
		return nil
	}
	if w, err := source.Welcome(ctx); err != nil || w.LinkBytes > m.budget {
		return err
	}
	var page feed.Page
	for {
		if status := g.Status(); page.To < status.Floor {
			next, err := source.Changes(ctx, node.ChangesQuery{After: feed.Position{Epoch: status.Epoch, Number: page.To}})
			if err != nil {
				return err
			}
			if page = *next; page.Epoch != status.Epoch || page.Head < status.Floor {
				return errUnsettled
			}
		} else if page.Links = nil; !pace.Sleep(ctx, trimInterval) { // all is here, but the feed has yet to reach this page's head
			return ctx.Err()
		}
		if more, err := m.refill(g, &page); !more {
			if err == nil && m.Status().MayRefill(m.budget) {
				return errUnsettled // the epoch changed under the page
			}
			return err
		}
		m.Trim()
	}
}

func (m *Mirror) refill(g *generation, page *feed.Page) (more bool, err error) {
	m.using.RLock()
	defer m.using.RUnlock()
	if m.live.Load() != g {
		return false, nil
	}
	return g.Refill(page, m.budget)
}
