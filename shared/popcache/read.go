package popcache

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"waypost/shared/feed"
	"waypost/shared/link"
)

// visitorPatience is how long a waiting visitor gives Redis before the origin is asked.
const visitorPatience = 100 * time.Millisecond

var errSlow = errors.New("no answer in time")

// Get returns the copies that Redis has of the keys, in their order. It returns none
// when Redis is away, and waits no longer than a visitor should.
func (c *Cache) Get(ctx context.Context, epoch feed.Epoch, keys []link.Key) []feed.Copy {
	found, _, _ := c.read(ctx, epoch, keys, visitorPatience)
	return found
}

// Missing returns the keys that Redis is known to lack.
func (c *Cache) Missing(ctx context.Context, epoch feed.Epoch, keys []link.Key) ([]link.Key, error) {
	_, missing, err := c.read(ctx, epoch, keys, callTimeout)
	return missing, err
}

func (c *Cache) read(ctx context.Context, epoch feed.Epoch, keys []link.Key, patience time.Duration) (found []feed.Copy, missing []link.Key, err error) {
	if len(keys) == 0 {
		return nil, nil, nil
	}
	cmds, err := c.reads.Execute(func() ([]redis.Cmder, error) {
		names := make([]string, len(keys))
		for i, key := range keys {
			names[i] = keyName(epoch, key)
		}
		cmds, err := c.fetch(ctx, names, patience)
		if err != nil && !errors.Is(err, context.Canceled) {
			c.failures.Inc()
		}
		return cmds, err
	})
	if err != nil {
		return nil, nil, fmt.Errorf("read from Redis: %w", err)
	}
	for i, cmd := range cmds {
		if get, ok := cmd.(*redis.StringCmd); !ok || !answered(cmd) {
			continue
		} else if held, ok := decode(get.Val(), epoch, keys[i]); ok {
			found = append(found, held)
		} else {
			missing = append(missing, keys[i])
		}
	}
	if len(found)+len(missing) < len(keys) {
		c.failures.Inc()
	}
	c.hits.Add(float64(len(found)))
	c.misses.Add(float64(len(missing)))
	return found, missing, nil
}

// fetch leaves a slow call to finish by itself. Cutting it off would close its connection,
// so a slow handshake would never complete, and the client waits on locks that ignore contexts.
func (c *Cache) fetch(ctx context.Context, names []string, patience time.Duration) ([]redis.Cmder, error) {
	var cmds []redis.Cmder
	done := make(chan error, 1)
	go func() {
		var err error
		cmds, err = c.send(context.WithoutCancel(ctx), func(pipe redis.Pipeliner) {
			for _, name := range names {
				pipe.Get(ctx, name)
			}
		})
		done <- err
	}()
	select {
	case err := <-done:
		return cmds, err
	case <-time.After(patience):
		return nil, errSlow
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
