package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

var (
	errStandby   = errors.New("the Postgres server is in recovery; point the origin at the primary")
	errRestoring = errors.New("the links table lacks its indexes; waiting for a restore to finish")
	// errReplaced is what pg_restore --clean looks like to a connection that outlived it.
	errReplaced = errors.New("the tables were replaced under this connection")
)

// serverIdentity changes with anything that may have lost commits. The timeline comes
// from the WAL file's name, because the control file's lags behind a promotion.
const serverIdentity = `concat_ws('/',
	(SELECT system_identifier FROM pg_control_system()),
	extract(epoch FROM pg_postmaster_start_time()),
	left(pg_walfile_name(pg_current_wal_lsn()), 8),
	(SELECT oid FROM pg_database WHERE datname = current_database()))`

// ensureEpoch opens an epoch unless the current one began on this very server and
// table. Every connection passes through it before it reads or writes the feed.
func (s *Store) ensureEpoch(ctx context.Context, conn *pgx.Conn) error {
	var server *string
	var whole, current bool
	// A restore builds the indexes last, so they show that the rows are all there.
	err := conn.QueryRow(ctx, `
		SELECT s.identity, coalesce(c.server = s.identity AND c.table_oid = c.tableoid, false),
		       to_regclass('links_code') IS NOT NULL AND to_regclass('links_number') IS NOT NULL
		FROM feed_counter c, (SELECT CASE WHEN NOT pg_is_in_recovery() THEN `+serverIdentity+` END) s (identity)`,
	).Scan(&server, &current, &whole)
	switch {
	case err != nil:
		return fmt.Errorf("check the epoch: %w", err)
	case server == nil:
		return errStandby
	case current:
		return nil
	case !whole:
		return errRestoring
	}

	// One statement, so the lock is never held while Postgres waits for this process.
	epoch := randomID()
	tag, err := conn.Exec(ctx, `
		WITH old AS (SELECT epoch, number FROM feed_counter WHERE server <> $2 OR table_oid <> tableoid FOR UPDATE),
		     ended AS (INSERT INTO epochs (id, last_number) SELECT epoch, number FROM old WHERE epoch <> 0)
		UPDATE feed_counter c SET epoch = $1, server = $2, table_oid = c.tableoid FROM old`, epoch, *server)
	if err != nil {
		return fmt.Errorf("open an epoch: %w", err)
	}
	if tag.RowsAffected() > 0 {
		s.log.Info("opened a feed epoch", "epoch", epoch)
		s.signalCommit()
	}
	return nil
}

// onFreshEpoch runs try, which must be safe to repeat. If its connection had died or
// the tables were replaced, it runs once more on a new one, which checks the epoch.
func (s *Store) onFreshEpoch(ctx context.Context, pool *pgxpool.Pool, try func() error) error {
	err := try()
	if err == nil || ctx.Err() != nil || isDataError(err) {
		return err
	}
	pool.Reset()
	s.pool.Reset() // its connections are likely dead too, and its callers do not retry
	return try()
}
