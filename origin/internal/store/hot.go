package store

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"waypost/shared/link"
)

// hotShareLife is how long the share of an origin that has stopped is kept.
const hotShareLife = 10 * time.Minute

// HotShare is the links most clicked in one origin's part of the ingest, with their scores.
type HotShare struct {
	Links  []link.ID
	Scores []float32
	// Age is set when a share is read.
	Age time.Duration
}

// ShareHot replaces this origin's share.
func (s *Store) ShareHot(ctx context.Context, share HotShare) error {
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	_, err := s.fleetPool.Exec(ctx, `
		WITH old AS (DELETE FROM hot_shares WHERE shared_at < now() - $4::interval AND origin_id <> $1)
		INSERT INTO hot_shares VALUES ($1, now(), $2, $3) ON CONFLICT (origin_id)
		DO UPDATE SET shared_at = excluded.shared_at, link_ids = excluded.link_ids, scores = excluded.scores`,
		s.id, share.Links, share.Scores, hotShareLife)
	if err != nil {
		return fmt.Errorf("share the hot links: %w", err)
	}
	return nil
}

// HotShares returns every origin's share.
func (s *Store) HotShares(ctx context.Context) ([]HotShare, error) {
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	rows, _ := s.fleetPool.Query(ctx, // rows reports the error
		`SELECT link_ids, scores, now() - shared_at FROM hot_shares WHERE shared_at >= now() - $1::interval`, hotShareLife)
	shares, err := pgx.CollectRows(rows, pgx.RowToStructByPos[HotShare])
	if err != nil {
		return nil, fmt.Errorf("read the hot links: %w", err)
	}
	return shares, nil
}

// KeysOf returns the keys of those links that exist.
func (s *Store) KeysOf(ctx context.Context, ids []link.ID) (map[link.ID]link.Key, error) {
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	rows, _ := s.fleetPool.Query(ctx, `SELECT k.i, l.* FROM unnest($1::bigint[]) k (i),
		LATERAL (SELECT domain_id, code FROM links WHERE id + 0 = k.i LIMIT 1) l`, ids)
	keys := make(map[link.ID]link.Key, len(ids))
	var id link.ID
	var key link.Key
	if _, err := pgx.ForEachRow(rows, []any{&id, &key.Domain, &key.Code}, func() error {
		keys[id] = key
		return nil
	}); err != nil {
		return nil, fmt.Errorf("name the hot links: %w", err)
	}
	return keys, nil
}
