//go:build unix

package origin_test

import (
	"net/url"
	"sync"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"waypost/shared/feed"
	"waypost/shared/node"
)

// freeze stops every process of the site's Postgres until thaw is called.
func (s *site) freeze() (thaw func()) {
	conn := s.connect()
	var postmaster int
	require.NoError(s.t, conn.QueryRow(s.t.Context(), `SELECT split_part(pg_read_file('postmaster.pid'), E'\n', 1)::integer`).Scan(&postmaster))
	require.NoError(s.t, syscall.Kill(postmaster, syscall.SIGSTOP))
	rows, _ := conn.Query(s.t.Context(), `SELECT pid FROM pg_stat_activity`)
	pids, err := pgx.CollectRows(rows, pgx.RowTo[int])
	signal := func(sig syscall.Signal) {
		for _, pid := range append(pids, postmaster) {
			_ = syscall.Kill(pid, sig) // a backend may have ended meanwhile
		}
	}
	signal(syscall.SIGSTOP)
	thaw = sync.OnceFunc(func() { signal(syscall.SIGCONT) })
	s.t.Cleanup(thaw)
	require.NoError(s.t, err)
	return thaw
}

func (s *site) requireStandby(name string) {
	s.exec(`ALTER SYSTEM SET synchronous_standby_names = '` + name + `'`)
	s.exec(`SELECT pg_reload_conf()`)
}

func TestAFrozenPostgresIsNotWaitedFor(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	c := s.start()
	c.create(aliased("a"))
	thaw := s.freeze()
	c.await(503)
	c.withKey(s.token).do("POST "+node.LookupPath, string(feed.EncodeKeys(keysOf("a")))).problem(503)
	c.do("POST /v1/links", aliased("b")).problem(503)
	_, err := c.node.Welcome(t.Context())
	require.NoError(t, err)
	thaw()
	c.await(200).create(aliased("c"))
}

func TestACommitThatNoStandbyHasIsNeverAcknowledged(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.exec(`ALTER DATABASE postgres SET synchronous_commit = local`)
	c := s.start()
	c.create(to("example.com"))
	c.enrol("fra-1")
	s.requireStandby("absent")
	admin := s.connect()
	cutShort := func(call, body string, key ...string) reply {
		answered := make(chan reply, 1)
		go func() { answered <- c.do(call, body, key...) }()
		for len(answered) == 0 {
			_, err := admin.Exec(t.Context(), `SELECT pg_cancel_backend(pid), pg_sleep(0.05) FROM pg_stat_activity WHERE wait_event = 'SyncRep'`)
			require.NoError(t, err)
		}
		return <-answered
	}
	require.Eventually(t, func() bool { return cutShort("POST /v1/links", aliased("probe")).status == 503 }, patience, poll, "the setting takes hold")

	// The second try finds the first one's work, which is no safer for that.
	for range 2 {
		cutShort("POST /v1/links", aliased("a"), "k").problem(503)
		cutShort("DELETE /v1/links/a", "").problem(503)
		cutShort("DELETE /v1/edges/fra-1", "").problem(503)
	}
	assert.Equal(t, 1, s.count("links WHERE code = 'a' AND deleted_at IS NOT NULL"))
	c.do("POST /v1/links", aliased("timed-out")).problem(503)

	s.requireStandby("")
	require.Eventually(t, func() bool { return c.do("POST /v1/links", aliased("a"), "k").status == 201 }, patience, poll)
}

// standby starts a synchronous standby of the site's Postgres and returns its URL.
func (s *site) standby() string {
	server := s.pg.Standby()
	s.requireStandby("*")
	require.Eventually(s.t, func() bool { return s.count("pg_stat_replication WHERE sync_state = 'sync'") == 1 }, patience, poll)
	return server.URL()
}

func TestTheOriginFollowsAPromotion(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	standbyURL := s.standby()
	hostOf := func(raw string) string {
		u, err := url.Parse(raw)
		require.NoError(t, err)
		return u.Query().Get("host")
	}
	cfg := s.config()
	cfg.PostgresURL = "dbname=postgres user=waypost host=" + hostOf(standbyURL) + "," + hostOf(s.pg.URL())
	c := s.launch(cfg).await(200)
	c.create(aliased("a"))
	old := c.head()

	thaw := s.freeze()
	standby, err := pgx.Connect(t.Context(), standbyURL)
	require.NoError(t, err)
	defer standby.Close(t.Context())
	_, err = standby.Exec(t.Context(), `SELECT pg_promote()`)
	require.NoError(t, err)
	require.Eventually(t, func() bool { return c.do("POST /v1/links", aliased("b"), "k").status == 201 }, patience, poll)

	page := c.changes(old)
	assert.NotEqual(t, old.Epoch, page.Epoch)
	assert.Equal(t, old, page.Prior)
	assert.Equal(t, []string{"b"}, codesOf(page.Links))

	thaw()
	c.create(aliased("c"))
	assert.Equal(t, feed.Position{Epoch: page.Epoch, Number: page.Head + 1}, c.head(), "the former primary gets no traffic back")
}
