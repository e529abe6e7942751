package store

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"waypost/shared/feed"
	"waypost/shared/node"
)

// Received is a report and when this origin got it.
type Received struct {
	node.Report
	At time.Time
}

// RecordReports keeps each edge's report unless another origin has kept a later one.
// resumed says that this origin could not record for a while.
func (s *Store) RecordReports(ctx context.Context, reports map[node.ID]Received, resumed bool) error {
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	// Sorted, so that two origins lock rows in the same order.
	ids := slices.Sorted(maps.Keys(reports))
	ages, bodies := make([]time.Duration, len(ids)), make([]string, len(ids))
	for i, id := range ids {
		body, err := json.Marshal(reports[id].Report)
		if err != nil {
			return fmt.Errorf("encode a report: %w", err)
		}
		// Only ages cross to the database, so this machine's clock may be wrong.
		ages[i], bodies[i] = time.Since(reports[id].At), string(body)
	}
	err := s.onFreshEpoch(ctx, s.fleetPool, func() error {
		_, err := s.fleetPool.Exec(ctx, `
			WITH watch AS (
				INSERT INTO report_watch (since) SELECT now() WHERE $4 ON CONFLICT (single) DO UPDATE SET since = excluded.since)
			INSERT INTO edge_reports AS kept (edge_id, seen_at, report)
			SELECT id, now() - age, body::json FROM unnest($1::bigint[], $2::interval[], $3::text[]) r (id, age, body)
			ON CONFLICT (edge_id) DO UPDATE SET seen_at = excluded.seen_at, report = excluded.report
			WHERE excluded.seen_at > kept.seen_at OR kept.seen_at > clock_timestamp()`, ids, ages, bodies, resumed)
		return err
	})
	if err != nil {
		return fmt.Errorf("record reports: %w", err)
	}
	return nil
}

// Survey is the edges that are not revoked, from one snapshot. Its times are the database's.
type Survey struct {
	Head feed.Position
	Now  time.Time
	// WatchedSince is when reports last could not be recorded.
	WatchedSince time.Time
	Edges        []EdgeRecord
}

// EdgeRecord is an edge and its latest report, which is zero if it has made none.
type EdgeRecord struct {
	Name               string
	EnrolledAt, SeenAt time.Time
	node.Report
	// EpochEnd is the last number of the report's epoch, if that is an earlier one of this history.
	EpochEnd feed.Number
}

// Survey reads the edges in the order of their names.
func (s *Store) Survey(ctx context.Context) (Survey, error) {
	var h Head
	var v Survey
	err := s.readSnapshot(ctx, s.fleetPool, func(b *pgx.Batch) {
		queueHead(b, &h)
		b.Queue(`SELECT now(), coalesce((SELECT since FROM report_watch), now())`).
			QueryRow(func(row pgx.Row) error { return row.Scan(&v.Now, &v.WatchedSince) })
		b.Queue(`
			SELECT n.name, n.created_at, r.seen_at, coalesce(r.report, '{}'), coalesce(e.last_number, 0)
			FROM nodes n LEFT JOIN edge_reports r ON r.edge_id = n.id
				LEFT JOIN epochs e ON e.id = (r.report->>'applied_epoch')::bigint
			WHERE n.kind = 'edge' AND n.revoked_at IS NULL ORDER BY n.name COLLATE "C"`,
		).Query(func(rows pgx.Rows) (err error) {
			v.Edges, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (e EdgeRecord, err error) {
				err = row.Scan(&e.Name, &e.EnrolledAt, (*instant)(&e.SeenAt), &e.Report, &e.EpochEnd)
				return e, err
			})
			return err
		})
	})
	if err != nil {
		return Survey{}, fmt.Errorf("read the fleet: %w", err)
	}
	v.Head = h.Position
	return v, nil
}
