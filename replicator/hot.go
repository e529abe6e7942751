package replicator

import (
	"context"
	"errors"
	"fmt"
	"time"

	"waypost/shared/bus"
	"waypost/shared/feed"
)

// spreadHot passes the hot set on every bus.HotInterval, from the first page on.
func (r *Replicator) spreadHot(ctx context.Context) {
	select {
	case <-r.firstRead:
	case <-ctx.Done():
		return
	}
	ticker := time.NewTicker(bus.HotInterval)
	defer ticker.Stop()
	for failing := false; ; {
		err := r.forwardHot(ctx)
		if err != nil && ctx.Err() == nil {
			r.metrics.hotFailures.Inc()
			if !failing {
				r.log.Warn("cannot pass on the hot set; edges will fetch links as they are clicked", "error", err)
			}
		}
		failing = err != nil
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

func (r *Replicator) forwardHot(ctx context.Context) error {
	if r.redis == nil && !r.onBus() {
		return errNoBus
	}
	// Warming that takes too long gives way to the next hot set.
	ctx, cancel := context.WithTimeout(ctx, bus.HotInterval)
	defer cancel()
	keys, err := r.origin.Hot(ctx)
	if err != nil {
		return fmt.Errorf("read the hot set: %w", err)
	}
	if err = r.publish(bus.Hot, feed.EncodeKeys(keys)); err != nil {
		err = fmt.Errorf("publish the hot set: %w", err)
	}
	return errors.Join(err, r.warmHot(ctx, keys))
}
