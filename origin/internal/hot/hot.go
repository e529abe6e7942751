// Package hot ranks the links most clicked across the fleet in the last minutes. Each
// origin scores the clicks it ingests in memory and shares its best links as one row in
// Postgres. The hot set is the sum of those rows.
package hot

import (
	"context"
	"time"

	"waypost/origin/internal/memo"
	"waypost/origin/internal/store"
	"waypost/shared/feed"
	"waypost/shared/link"
	"waypost/shared/pace"
)

const (
	shareEvery = time.Second
	setLife    = 2 * time.Second
	// readPatience is how long a caller waits for a new set before it takes the last one.
	readPatience = 2 * time.Second
)

// Set is the hot set.
type Set struct {
	// Tally takes the clicks that this origin ingests.
	Tally   *Tally
	store   *store.Store
	encoded *memo.Value[[]byte]
	// keys names the links of the last set, so that Postgres is asked only about newcomers.
	keys map[link.ID]link.Key
}

// NewSet returns the hot set.
func NewSet(st *store.Store) *Set {
	s := &Set{Tally: NewTally(), store: st}
	s.encoded = memo.New(setLife, s.read)
	return s
}

// Run shares this origin's tally until ctx ends.
func (s *Set) Run(ctx context.Context) {
	for last := time.Now(); pace.Sleep(ctx, shareEvery); {
		elapsed := time.Since(last)
		last = last.Add(elapsed)
		if share := s.Tally.age(elapsed); len(share.Links) > 0 {
			_ = s.store.ShareHot(ctx, share) // the next share holds all that this one did
		}
	}
}

// Encoded returns the encoded keys, most clicked first. While Postgres is away they stay as they were.
func (s *Set) Encoded(ctx context.Context) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, readPatience)
	defer cancel()
	return s.encoded.Get(ctx)
}

func (s *Set) read(ctx context.Context) ([]byte, error) {
	shares, err := s.store.HotShares(ctx)
	if err != nil {
		return nil, err
	}
	ranked := merge(shares)
	var newcomers []link.ID
	for _, r := range ranked {
		if _, known := s.keys[r.link]; !known {
			newcomers = append(newcomers, r.link)
		}
	}
	named, err := s.store.KeysOf(ctx, newcomers)
	if err != nil {
		return nil, err
	}
	keys := make([]link.Key, 0, len(ranked))
	for _, r := range ranked {
		if key, known := s.keys[r.link]; known {
			named[r.link] = key
		}
		if key, exists := named[r.link]; exists {
			keys = append(keys, key)
		}
	}
	s.keys = named
	return feed.EncodeKeys(keys), nil
}

func merge(shares []store.HotShare) []scored {
	scores := map[link.ID]float32{}
	for _, share := range shares {
		factor := fade(share.Age)
		for i, id := range share.Links {
			scores[id] += factor * share.Scores[i]
		}
	}
	return best(scores, feed.MaxHotKeys)
}
