package store

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// A cancel request ends a commit's wait for a synchronous standby, and Postgres then
// reports success with only a warning. statement_timeout does not apply to that wait, and
// a context that ends is an error before pgx sends its cancel request.
var errNotReplicated = errors.New("the wait for the synchronous standby was cancelled, so a failover could lose this commit")

const cutWaitKey = "waypost.cut_wait"

// noteCutWait goes by the routine's name because the warning's text is translated.
func noteCutWait(conn *pgconn.PgConn, notice *pgconn.Notice) {
	if notice.Routine == "SyncRepWaitForLSN" {
		conn.CustomData()[cutWaitKey] = true
	}
}

// replicated runs commit, and fails if its wait for the standby was cut short.
func replicated(conn *pgxpool.Conn, commit func() error) error {
	notes := conn.Conn().PgConn().CustomData()
	delete(notes, cutWaitKey)
	if err := commit(); err != nil {
		return err
	}
	if notes[cutWaitKey] != nil {
		return errNotReplicated
	}
	return nil
}

// durably runs a transaction whose success someone will be told of. Each of its statements
// sees what was committed while the one before waited for its locks.
func (s *Store) durably(ctx context.Context, work func(pgx.Tx) error) error {
	return s.pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		return replicated(conn, func() error {
			return pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, work)
		})
	})
}
