package store

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"waypost/shared/feed"
	"waypost/shared/link"
)

// transaction is a group of writes under the counter's lock. No other writer runs
// while that is held, so the group reads all it needs in one round trip, decides in
// memory, and writes and commits in a second.
type transaction struct {
	now    time.Time
	number feed.Number
	lastID link.ID
	// links and receipts hold what was read, overlaid with the group's own changes.
	links    map[link.Key]Link
	receipts map[receiptKey]receipt

	inserts linkArrays
	// rest is the statements that follow the inserts.
	rest    []*pgx.QueuedQuery
	changed int
}

// transact returns each write's own verdict, or an error that all of them share.
func (s *Store) transact(ctx context.Context, group []*write) ([]error, error) {
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	var conn *pgxpool.Conn
	var tx *transaction
	// The pool closes a connection that comes back mid-transaction, which rolls it back.
	err := s.onFreshEpoch(ctx, s.writePool, func() (err error) {
		if conn, err = s.writePool.Acquire(ctx); err != nil {
			return err
		}
		if tx, err = begin(ctx, conn, group); err != nil {
			conn.Release()
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("begin a write: %w", err)
	}
	defer conn.Release()

	verdicts := make([]error, len(group))
	for i, w := range group {
		verdicts[i] = w.apply(tx)
	}
	if err := tx.commit(ctx, conn); err != nil {
		return nil, fmt.Errorf("commit a write: %w", err)
	}
	if tx.changed > 0 {
		s.metrics.transactions.Inc()
		s.metrics.rows.Add(float64(tx.changed))
		s.signalCommit()
	}
	return verdicts, nil
}

func begin(ctx context.Context, conn *pgxpool.Conn, group []*write) (*transaction, error) {
	var codes []string
	var domains []int32
	var receipts []receiptKey
	for _, w := range group {
		for _, key := range w.links {
			codes, domains = append(codes, key.Code), append(domains, int32(key.Domain))
		}
		if w.receipt.key != "" {
			receipts = append(receipts, w.receipt)
		}
	}
	tx := &transaction{links: make(map[link.Key]Link, len(codes)), receipts: map[receiptKey]receipt{}}

	var b pgx.Batch
	// Each later statement must see what the lock's last holder committed.
	b.Queue(`BEGIN ISOLATION LEVEL READ COMMITTED`)
	b.Queue(`SELECT number, last_link_id, table_oid = tableoid FROM feed_counter FOR UPDATE`).QueryRow(func(row pgx.Row) error {
		var sameTable bool
		if err := row.Scan(&tx.number, &tx.lastID, &sameTable); err != nil {
			return err
		}
		if !sameTable {
			return errReplaced
		}
		return nil
	})
	// LIMIT keeps the planner from turning the probes into a join.
	b.Queue(`SELECT l.* FROM unnest($1::text[], $2::integer[]) k (c, d),
		LATERAL (SELECT `+linkColumns+` FROM links WHERE code = k.c AND domain_id = k.d LIMIT 1) l`,
		codes, domains).Query(func(rows pgx.Rows) error {
		found, err := pgx.CollectRows(rows, scanLink)
		for _, l := range found {
			tx.links[l.Key] = l
		}
		return err
	})
	if len(receipts) > 0 {
		tx.queueReceipts(&b, receipts)
	}
	if err := conn.SendBatch(ctx, &b).Close(); err != nil {
		return nil, err
	}
	tx.now = time.Now().UTC().Truncate(time.Microsecond)
	return tx, nil
}

// insert adds a link. Ids follow the clock, so a restored database reuses none.
func (tx *transaction) insert(l Link) Link {
	tx.number++
	tx.changed++
	tx.lastID = max(tx.lastID+1, link.ID(tx.now.UnixMicro()))
	l.ID, l.CreatedAt, l.UpdatedAt = tx.lastID, tx.now, tx.now
	tx.links[l.Key] = l
	tx.inserts.add(&l, tx.number)
	return l
}

// update replaces a link with a new version.
func (tx *transaction) update(l Link) Link {
	tx.number++
	tx.changed++
	l.UpdatedAt, l.Deleted = tx.now, !l.DeletedAt.IsZero()
	tx.links[l.Key] = l
	tx.exec(`UPDATE links SET number = $3, url = $4, redirect_status = $5, forward_query = $6, title = $7,
			tags = coalesce($8::text[], '{}'), starts_at = $9, expires_at = $10, deleted_at = $11, updated_at = $12,
			pinned = $13
		WHERE code = $1 AND domain_id = $2`,
		l.Code, l.Domain, tx.number, l.URL, l.Status, l.ForwardQuery, l.Title, l.Tags,
		nullable(l.StartsAt), nullable(l.ExpiresAt), nullable(l.DeletedAt), l.UpdatedAt, l.Pinned)
	return l
}

func (tx *transaction) exec(sql string, args ...any) {
	tx.rest = append(tx.rest, &pgx.QueuedQuery{SQL: sql, Arguments: args})
}

// commit writes even if nothing changed. A repeated request may have found the work of a
// commit that never reached the standby, and only a later commit waits for that.
func (tx *transaction) commit(ctx context.Context, conn *pgxpool.Conn) error {
	var b pgx.Batch
	tx.inserts.queue(&b, tx.now)
	b.QueuedQueries = append(b.QueuedQueries, tx.rest...)
	b.Queue(`UPDATE feed_counter SET number = $1, last_link_id = $2`, tx.number, tx.lastID)
	b.Queue(`COMMIT`)
	return replicated(conn, func() error { return conn.SendBatch(ctx, &b).Close() })
}

// linkArrays holds new links by column, so that any number take one statement.
type linkArrays struct {
	ids, workspaces, numbers, domains, statuses []int64
	codes, urls, titles, tags                   []string
	forwards, pins                              []bool
	starts, expiries                            []pgtype.Timestamptz
}

// tagSeparator flattens each link's tags, since Postgres has no ragged arrays.
const tagSeparator = "\x1f"

func (a *linkArrays) add(l *Link, number feed.Number) {
	a.ids = append(a.ids, int64(l.ID))
	a.workspaces = append(a.workspaces, int64(l.Workspace))
	a.numbers = append(a.numbers, int64(number))
	a.domains = append(a.domains, int64(l.Domain))
	a.statuses = append(a.statuses, int64(l.Status))
	a.codes = append(a.codes, l.Code)
	a.urls = append(a.urls, l.URL)
	a.titles = append(a.titles, l.Title)
	a.tags = append(a.tags, strings.Join(l.Tags, tagSeparator))
	a.forwards = append(a.forwards, l.ForwardQuery)
	a.pins = append(a.pins, l.Pinned)
	a.starts = append(a.starts, nullable(l.StartsAt))
	a.expiries = append(a.expiries, nullable(l.ExpiresAt))
}

func (a *linkArrays) queue(b *pgx.Batch, now time.Time) {
	if len(a.ids) == 0 {
		return
	}
	b.Queue(`
		INSERT INTO links (id, workspace_id, number, domain_id, redirect_status, code, url, title, tags,
			forward_query, starts_at, expires_at, created_at, updated_at, pinned)
		SELECT unnest($1::bigint[]), unnest($2::bigint[]), unnest($3::bigint[]), unnest($4::bigint[]), unnest($5::bigint[]),
			unnest($6::text[]), unnest($7::text[]), unnest($8::text[]), string_to_array(unnest($9::text[]), $14),
			unnest($10::boolean[]), unnest($11::timestamptz[]), unnest($12::timestamptz[]), $13::timestamptz, $13,
			unnest($15::boolean[])`,
		a.ids, a.workspaces, a.numbers, a.domains, a.statuses, a.codes, a.urls, a.titles, a.tags,
		a.forwards, a.starts, a.expiries, now, tagSeparator, a.pins)
}
