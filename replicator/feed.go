package replicator

import (
	"context"
	"fmt"
	"time"

	"waypost/shared/bus"
	"waypost/shared/feed"
	"waypost/shared/node"
	"waypost/shared/pace"
)

const (
	// readSpacing lets a burst of commits share one read of the feed.
	readSpacing = 5 * time.Millisecond
	// joinCheck is how often a replicator that is off the bus looks whether it is on.
	joinCheck = 10 * time.Millisecond
)

// beat asks for a read every heartbeat, and on joining the bus. A read that finds nothing
// is the heartbeat. It also covers a lost commit notice.
func (r *Replicator) beat(ctx context.Context) {
	for ctx.Err() == nil {
		joined := r.onBus()
		r.reads.Kick()
		if joined {
			pace.Sleep(ctx, bus.Heartbeat)
			continue
		}
		for range bus.Heartbeat / joinCheck {
			if r.onBus() || !pace.Sleep(ctx, joinCheck) {
				break
			}
		}
	}
}

// forward passes pages on until it has passed on the head. A page that could not be
// published is not read again, since edges fill their own gaps.
func (r *Replicator) forward(ctx context.Context) error {
	for {
		if r.redis == nil && !r.onBus() {
			r.position.Number = node.Latest // edges poll meanwhile, and need no replay
			return errNoBus
		}
		page, err := r.origin.Changes(ctx, node.ChangesQuery{After: r.position})
		if err != nil {
			return err
		}
		// After a change of epoch the page is still true of its own epoch, and each
		// edge settles its own history with the origin.
		err = r.publishPage(page)
		r.warm(feed.Position{Epoch: page.Epoch, Number: page.Head}, page.Links)
		r.position = feed.Position{Epoch: page.Epoch, Number: page.To}
		if r.epoch.Swap(int64(page.Epoch)) == 0 {
			close(r.firstRead)
		}
		if page.To == page.Head {
			return err
		}
	}
}

func (r *Replicator) publishPage(page *feed.Page) error {
	if err := r.publish(bus.Feed, page.Encode()); err != nil {
		return fmt.Errorf("publish the feed: %w", err)
	}
	r.metrics.pages.Inc()
	r.metrics.position.Set(float64(page.To))
	return nil
}

// note records how a read went, and logs only when that changes.
func (r *Replicator) note(ctx context.Context, err error) {
	was := *r.trouble.Swap(&err)
	if err == nil || ctx.Err() != nil {
		return
	}
	r.metrics.failures.Inc()
	if was == nil {
		r.log.Warn("cannot publish the feed; edges will poll the origin", "error", err)
	}
}
