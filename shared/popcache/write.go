package popcache

import (
	"context"
	"slices"

	"github.com/redis/go-redis/v9"

	"waypost/shared/feed"
)

const (
	// maxQueueBytes holds several full pages of the feed.
	maxQueueBytes = 8 << 20
	writeBatch    = 256
)

// Put queues the copies for Redis without waiting. Those that do not fit are dropped.
func (c *Cache) Put(copies []feed.Copy) {
	entries := make([]entry, len(copies))
	for i := range copies {
		entries[i] = encode(&copies[i])
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range entries {
		size := len(e.name) + cap(e.value)
		if c.queueBytes+size > maxQueueBytes {
			c.dropped.Inc()
			continue
		}
		c.queue, c.queueBytes = append(c.queue, e), c.queueBytes+size
	}
	select {
	case c.queued <- struct{}{}:
	default:
	}
}

// Run writes the queue to Redis until ctx ends, and then closes the client.
func (c *Cache) Run(ctx context.Context) {
	// Closing also ends a write that is waiting on a frozen Redis.
	context.AfterFunc(ctx, func() { _ = c.client.Close() })
	for {
		select {
		case <-c.queued:
		case <-ctx.Done():
			return
		}
		c.mu.Lock()
		entries := c.queue
		c.queue, c.queueBytes = nil, 0
		c.mu.Unlock()
		for batch := range slices.Chunk(entries, writeBatch) {
			c.write(ctx, batch)
		}
	}
}

// write may replace a newer copy with an older one. That costs a reader a trip to the
// origin at worst, after which it writes the newer one back.
func (c *Cache) write(ctx context.Context, batch []entry) {
	cmds, _ := c.writes.Execute(func() ([]redis.Cmder, error) {
		cmds, err := c.send(ctx, func(pipe redis.Pipeliner) {
			for _, e := range batch {
				pipe.Set(ctx, e.name, e.value, ttl)
			}
		})
		if ctx.Err() != nil {
			return cmds, context.Canceled
		}
		if err != nil {
			c.failures.Inc()
		}
		return cmds, err
	})
	lost := len(batch)
	for _, cmd := range cmds {
		if answered(cmd) {
			lost--
		}
	}
	c.dropped.Add(float64(lost))
}
