package store

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/jackc/pgx/v5"

	"waypost/shared/clicks"
	"waypost/shared/link"
)

// Quarter is the span of time that one total covers.
const Quarter = 15 * time.Minute

// ClickCount is a number of redirects, split by who asked.
type ClickCount struct {
	People, Bots int64
}

// ClickTotal is what to add to one link in one Quarter.
type ClickTotal struct {
	Link link.ID
	// Start is a multiple of Quarter.
	Start time.Time
	ClickCount
}

// AddClicks records batches as counted and adds their clicks, in one transaction.
//
// totals is told which of batches are fresh: not counted before, and not repeated earlier
// in the list. It yields the sums of only those, once for each link and start and sorted
// by both, so that two origins lock rows in the same order.
func (s *Store) AddClicks(ctx context.Context, batches []clicks.BatchID, totals func(fresh []bool) iter.Seq[ClickTotal]) error {
	err := s.durably(ctx, func(tx pgx.Tx) error {
		fresh, err := markCounted(ctx, tx, batches)
		if err != nil {
			return err
		}
		return addTotals(ctx, tx, totals(fresh))
	})
	if err != nil {
		return fmt.Errorf("add clicks: %w", err)
	}
	return nil
}

func markCounted(ctx context.Context, tx pgx.Tx, batches []clicks.BatchID) (fresh []bool, err error) {
	boots, numbers := make([]int64, len(batches)), make([]int64, len(batches))
	for i, b := range batches {
		boots[i], numbers[i] = b.Boot, b.Number
	}
	var steps pgx.Batch
	// An origin that freezes here must not hold up the others for long.
	steps.Queue(`SET LOCAL idle_in_transaction_session_timeout = '10s'`)
	// This locks each boot's row, new or not, until the commit.
	steps.Queue(`
		INSERT INTO click_batches (boot)
		SELECT DISTINCT * FROM unnest($1::bigint[]) ORDER BY 1
		ON CONFLICT (boot) DO UPDATE SET counted_at = now()`, boots)
	steps.Queue(`
		WITH given AS (
			SELECT *, place = min(place) OVER (PARTITION BY boot, number) AS first
			FROM unnest($1::bigint[], $2::bigint[]) WITH ORDINALITY AS g (boot, number, place)
		), marked AS (
			UPDATE click_batches b SET numbers = b.numbers + g.numbers
			FROM (SELECT boot, range_agg(int8range(number, number + 1)) AS numbers FROM given GROUP BY 1) g
			WHERE b.boot = g.boot
		)
		-- This reads the rows as they were before the update above.
		SELECT array_agg(first AND NOT numbers @> number ORDER BY place)
		FROM given JOIN click_batches USING (boot)`, boots, numbers,
	).QueryRow(func(row pgx.Row) error { return row.Scan(&fresh) })
	err = tx.SendBatch(ctx, &steps).Close()
	return fresh, err
}

// totalsPerStatement keeps each statement short, however large the fold.
const totalsPerStatement = 20_000

func addTotals(ctx context.Context, tx pgx.Tx, totals iter.Seq[ClickTotal]) error {
	var links, starts, people, bots []int64
	flush := func() error {
		_, err := tx.Exec(ctx, `
			INSERT INTO click_totals AS t (link_id, quarter, clicks, bots)
			SELECT link_id, to_timestamp(start), clicks, bots
			FROM unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::bigint[]) AS g (link_id, start, clicks, bots)
			ON CONFLICT (link_id, quarter) DO UPDATE SET clicks = t.clicks + excluded.clicks, bots = t.bots + excluded.bots`,
			links, starts, people, bots)
		links, starts, people, bots = links[:0], starts[:0], people[:0], bots[:0]
		return err
	}
	for t := range totals {
		if len(links) == totalsPerStatement {
			if err := flush(); err != nil {
				return err
			}
		}
		links, starts = append(links, int64(t.Link)), append(starts, t.Start.Unix())
		people, bots = append(people, t.People), append(bots, t.Bots)
	}
	return flush()
}
