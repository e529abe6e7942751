package store

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"waypost/shared/feed"
	"waypost/shared/node"
)

// bootMemory is how long a silent boot is kept once its edge has a later one. It must be
// longer than the silence after which an edge counts as disconnected.
const bootMemory = 10 * time.Second

// Received is a report, whose it is, and when this origin got it.
type Received struct {
	Edge node.ID
	node.Report
	At time.Time
}

// RecordReports keeps each boot's report unless another origin has kept a later one.
// resumed says that this origin could not record for a while.
func (s *Store) RecordReports(ctx context.Context, reports []Received, resumed bool) error {
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	// Sorted, so that two origins lock rows in the same order.
	reports = slices.SortedFunc(slices.Values(reports), func(a, b Received) int {
		return cmp.Or(cmp.Compare(a.Edge, b.Edge), cmp.Compare(a.Boot, b.Boot))
	})
	ids, boots := make([]node.ID, len(reports)), make([]int64, len(reports))
	ages, bodies := make([]time.Duration, len(reports)), make([]string, len(reports))
	for i, r := range reports {
		body, err := json.Marshal(r.Report)
		if err != nil {
			return fmt.Errorf("encode a report: %w", err)
		}
		ids[i], boots[i] = r.Edge, r.Boot
		// Only ages cross to the database, so this machine's clock may be wrong.
		ages[i], bodies[i] = time.Since(r.At), string(body)
	}
	err := s.onFreshEpoch(ctx, s.fleetPool, func() error {
		var b pgx.Batch
		b.Queue(`
			WITH watch AS (
				INSERT INTO report_watch (since) SELECT now() WHERE $5 ON CONFLICT (single) DO UPDATE SET since = excluded.since)
			INSERT INTO edge_reports AS kept (edge_id, boot, seen_at, report)
			SELECT id, boot, now() - age, body::json
			FROM unnest($1::bigint[], $2::bigint[], $3::interval[], $4::text[]) r (id, boot, age, body)
			ON CONFLICT (edge_id, boot) DO UPDATE SET seen_at = excluded.seen_at, report = excluded.report
			WHERE excluded.seen_at > kept.seen_at OR kept.seen_at > clock_timestamp()`, ids, boots, ages, bodies, resumed)
		// Silence counts only while reports were being recorded. A boot dated in the future
		// is from before the clock was set back, and would otherwise pass for connected.
		b.Queue(`
			DELETE FROM edge_reports WHERE (edge_id, boot) IN (
				SELECT edge_id, boot FROM edge_reports r WHERE edge_id = ANY ($1) AND (
					seen_at > clock_timestamp() + $2::interval
					OR greatest(seen_at, (SELECT since FROM report_watch)) < now() - $2::interval
						AND EXISTS (SELECT FROM edge_reports later WHERE later.edge_id = r.edge_id
							AND later.seen_at > r.seen_at AND later.seen_at <= clock_timestamp()))
				FOR UPDATE SKIP LOCKED)`, ids, bootMemory)
		return s.fleetPool.SendBatch(ctx, &b).Close()
	})
	if err != nil {
		return fmt.Errorf("record reports: %w", err)
	}
	return nil
}

// Survey is the edges, from one snapshot. Its times are the database's.
type Survey struct {
	Head feed.Position
	Now  time.Time
	// WatchedSince is when reports last could not be recorded.
	WatchedSince time.Time
	// Edges holds, for each edge that is not revoked, one record or more: its boots, last heard first.
	Edges [][]EdgeRecord
	// Revoked names the edges that were revoked in the last week while they ran, unless
	// the name has been enrolled again.
	Revoked []string
}

// EdgeRecord is an edge and the latest report of one boot, which is zero if it has made none.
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
			WHERE n.kind = 'edge' AND n.revoked_at IS NULL ORDER BY n.name COLLATE "C", r.seen_at DESC`,
		).Query(func(rows pgx.Rows) error {
			boots, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (e EdgeRecord, err error) {
				err = row.Scan(&e.Name, &e.EnrolledAt, (*instant)(&e.SeenAt), &e.Report, &e.EpochEnd)
				return e, err
			})
			v.Edges = groupByName(boots)
			return err
		})
		b.Queue(`
			SELECT name FROM (
				SELECT DISTINCT ON (name) id, name, revoked_at FROM nodes WHERE kind = 'edge' ORDER BY name, created_at DESC) n
			WHERE revoked_at > now() - interval '7 days'
				AND EXISTS (SELECT FROM edge_reports WHERE edge_id = n.id AND NOT (report->>'leaving')::boolean)
			ORDER BY name COLLATE "C"`,
		).Query(func(rows pgx.Rows) (err error) {
			v.Revoked, err = pgx.CollectRows(rows, pgx.RowTo[string])
			return err
		})
	})
	if err != nil {
		return Survey{}, fmt.Errorf("read the fleet: %w", err)
	}
	v.Head = h.Position
	return v, nil
}

func groupByName(sorted []EdgeRecord) (edges [][]EdgeRecord) {
	for i, boot := range sorted {
		if i == 0 || boot.Name != sorted[i-1].Name {
			edges = append(edges, nil)
		}
		edges[len(edges)-1] = append(edges[len(edges)-1], boot)
	}
	return edges
}
