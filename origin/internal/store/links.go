package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"waypost/shared/link"
)

// Link is a link as its owner sees it. Times are in UTC, and zero when unset.
type Link struct {
	link.Link
	Workspace WorkspaceID
	Title     string
	// Tags hold no control characters.
	Tags                            []string
	CreatedAt, UpdatedAt, DeletedAt time.Time
}

// instant is a time whose zero value is NULL.
type instant time.Time

func (t *instant) ScanTimestamptz(v pgtype.Timestamptz) error {
	*t = instant(v.Time.UTC())
	return nil
}

func nullable(t time.Time) pgtype.Timestamptz { return pgtype.Timestamptz{Time: t, Valid: !t.IsZero()} }

const linkColumns = `id, workspace_id, domain_id, code, url, redirect_status, forward_query, pinned, title, tags,
	starts_at, expires_at, created_at, updated_at, deleted_at`

func scanLink(row pgx.CollectableRow) (Link, error) {
	var l Link
	err := row.Scan(&l.ID, &l.Workspace, &l.Domain, &l.Code, &l.URL, &l.Status, &l.ForwardQuery, &l.Pinned, &l.Title, &l.Tags,
		(*instant)(&l.StartsAt), (*instant)(&l.ExpiresAt),
		(*instant)(&l.CreatedAt), (*instant)(&l.UpdatedAt), (*instant)(&l.DeletedAt))
	l.Deleted = !l.DeletedAt.IsZero()
	return l, err
}

// Link returns a workspace's link, deleted or not.
func (s *Store) Link(ctx context.Context, workspace WorkspaceID, key link.Key) (Link, error) {
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	// The workspace is checked here so that the planner has only one index to choose.
	rows, _ := s.pool.Query(ctx, `SELECT `+linkColumns+` FROM links WHERE code = $1 AND domain_id = $2`, key.Code, key.Domain)
	l, err := pgx.CollectOneRow(rows, scanLink)
	switch {
	case errors.Is(err, pgx.ErrNoRows), err == nil && l.Workspace != workspace:
		return Link{}, ErrNotFound
	case err != nil:
		return Link{}, fmt.Errorf("read a link: %w", err)
	}
	return l, nil
}

// Filter selects links to list. A zero field selects all, except that deleted links
// appear only when State is link.Cooling.
type Filter struct {
	Workspace WorkspaceID
	Domain    link.DomainID
	// Text is a literal part of the code, title or destination, in any case.
	Text, Tag string
	State     link.State
	// Now is the instant at which State is judged.
	Now    time.Time
	Before link.ID
	Limit  int
}

// Links returns the newest links that pass the filter.
func (s *Store) Links(ctx context.Context, f Filter) ([]Link, error) {
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	where := []string{`workspace_id = @workspace`}
	for _, clause := range []struct {
		wanted bool
		sql    string
	}{
		{f.Before != 0, `id < @before`},
		{f.Domain != 0, `domain_id = @domain`},
		{f.Tag != "", `@tag = ANY(tags)`},
		{f.Text != "", `(code ILIKE @text OR title ILIKE @text OR url ILIKE @text)`},
		{f.State == link.Cooling, `(deleted_at IS NOT NULL OR expires_at <= @now)`},
		{f.State != link.Cooling, `deleted_at IS NULL`},
		{f.State == link.Active || f.State == link.Scheduled, `(expires_at IS NULL OR expires_at > @now)`},
		{f.State == link.Active, `(starts_at IS NULL OR starts_at <= @now)`},
		{f.State == link.Scheduled, `starts_at > @now`},
	} {
		if clause.wanted {
			where = append(where, clause.sql)
		}
	}
	pattern := "%" + strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`).Replace(f.Text) + "%"
	rows, _ := s.pool.Query(ctx,
		`SELECT `+linkColumns+` FROM links WHERE `+strings.Join(where, " AND ")+` ORDER BY id DESC LIMIT @limit`,
		pgx.NamedArgs{
			"workspace": f.Workspace, "before": f.Before, "domain": f.Domain, "tag": f.Tag,
			"text": pattern, "now": f.Now, "limit": f.Limit,
		})
	links, err := pgx.CollectRows(rows, scanLink)
	if err != nil {
		return nil, fmt.Errorf("list links: %w", err)
	}
	return links, nil
}
