package fetch

import (
	"context"
	"slices"

	"waypost/edge/internal/mirror"
	"waypost/shared/feed"
	"waypost/shared/link"
)

// Origin reads links from the database.
type Origin interface {
	Lookup(ctx context.Context, keys []link.Key) (*feed.Lookup, error)
}

// POP is the cache that the edges of one site share.
type POP interface {
	Get(ctx context.Context, epoch feed.Epoch, keys []link.Key) []feed.Copy
	Put(copies []feed.Copy)
}

// Loader brings links into a mirror, from the nearest place that has them.
type Loader struct {
	Mirror *mirror.Mirror
	Origin Origin
	POP    POP // nil without Redis
}

// Load teaches the mirror about keys, which it may keep. It returns those that it had to
// ask the origin about. The mirror may still refuse what was read, so callers look there
// for the result.
func (l Loader) Load(ctx context.Context, keys []link.Key) (fromOrigin []link.Key, err error) {
	fill := l.Mirror.BeginFill()
	keys = l.unknown(slices.Clone(keys)) // an earlier round may have brought some since they were asked for
	// Until it has loaded, a replica has no floor that would tell it of a stale copy.
	if l.POP != nil && len(keys) > 0 && l.Mirror.Status().Loaded {
		if copies := l.POP.Get(ctx, fill.Epoch(), keys); len(copies) > 0 {
			if err := fill.Offer(copies); err != nil {
				return keys, err
			}
			keys = l.unknown(keys)
		}
	}
	for rest := keys; len(rest) > 0; {
		answer, err := l.Origin.Lookup(ctx, rest)
		if err != nil {
			return keys, err
		}
		if err := l.learn(fill, rest[:answer.Answered], answer); err != nil {
			return keys, err
		}
		rest = rest[answer.Answered:]
	}
	return keys, nil
}

func (l Loader) unknown(keys []link.Key) []link.Key {
	var row feed.Row
	return slices.DeleteFunc(keys, func(key link.Key) bool {
		known, _ := l.Mirror.Find(key, &row) // storing the link will meet the same error
		return known != mirror.Unknown
	})
}

func (l Loader) learn(fill mirror.Fill, keys []link.Key, answer *feed.Lookup) error {
	if err := l.Mirror.Admit(answer.Installation); err != nil {
		return err
	}
	copies := make([]feed.Copy, len(answer.Links))
	exists := make(map[link.Key]bool, len(answer.Links))
	for i, row := range answer.Links {
		copies[i], exists[row.Key] = feed.Copy{ReadAt: answer.Head, Row: row}, true
	}
	for _, key := range keys {
		if !exists[key] {
			fill.NoteAbsent(key, answer.Head)
		}
	}
	if l.POP != nil && len(copies) > 0 {
		l.POP.Put(copies)
	}
	return fill.Offer(copies)
}
