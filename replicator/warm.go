package replicator

import (
	"context"
	"fmt"
	"slices"
	"time"

	"waypost/shared/feed"
	"waypost/shared/link"
	"waypost/shared/pace"
)

// lookupSpacing fills an empty Redis with a full hot set in about two seconds, and leaves
// the origin's allowance of lookups to visitors.
const lookupSpacing = 50 * time.Millisecond

// warm gives Redis rows that were the newest at readAt.
func (r *Replicator) warm(readAt feed.Position, rows []feed.Row) {
	if r.redis == nil || len(rows) == 0 {
		return
	}
	copies := make([]feed.Copy, len(rows))
	for i, row := range rows {
		copies[i] = feed.Copy{ReadAt: readAt, Row: row}
	}
	r.redis.Put(copies)
}

// warmHot fetches the hot links that Redis lacks. While Redis is away it fetches nothing.
func (r *Replicator) warmHot(ctx context.Context, keys []link.Key) error {
	if r.redis == nil {
		return nil
	}
	for batch := range slices.Chunk(keys, feed.MaxLookupKeys) {
		missing, err := r.redis.Missing(ctx, feed.Epoch(r.epoch.Load()), batch)
		if err != nil {
			return nil //nolint:nilerr // the cache counts and logs its own failures
		}
		for len(missing) > 0 {
			answer, err := r.origin.Lookup(ctx, missing)
			if err != nil {
				return fmt.Errorf("look up hot links: %w", err)
			}
			r.warm(answer.Head, answer.Links)
			missing = missing[answer.Answered:]
			if !pace.Sleep(ctx, lookupSpacing) {
				return nil
			}
		}
	}
	return nil
}
