package origin_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"waypost/origin"
	"waypost/shared/node"
)

func TestOriginsThatStartTogetherMakeOneInstallation(t *testing.T) {
	s := newSite(t)
	for _, c := range []*client{s.launch(s.config()), s.launch(s.config()), s.launch(s.config())} {
		c.await(200).create(to("example.com"))
	}
	assert.EqualValues(t, 1, s.keysMade.Load())
	for _, table := range []string{"installation", "workspaces", "api_keys", "domains", "nodes"} {
		assert.Equal(t, 1, s.count(table), table)
	}

	s.token = origin.NewNodeToken()
	welcome, err := s.start().node.Welcome(t.Context())
	require.NoError(t, err)
	assert.Regexp(t, "^local-", welcome.Name, "a new token does not evict the name's holder")
}

func TestTheOriginWaitsOutPostgres(t *testing.T) {
	s := newSite(t)
	s.pg.Stop()
	c := s.launch(s.config()).await(503)
	c.do("POST /v1/links", aliased("a")).problem(503, "starting")
	s.pg.Start()
	c.await(200).create(aliased("a"))

	s.pg.Stop()
	c.await(503)
	assert.Equal(t, 200, c.do("GET /-/healthz", "").status)
	for _, call := range []string{"POST /v1/links", "GET /v1/links", "GET /v1/links/a", "DELETE /v1/links/a"} {
		r := c.do(call, to("example.com"))
		r.problem(503)
		assert.Equal(t, "1", r.header.Get("Retry-After"))
	}
	_, err := c.node.Welcome(t.Context())
	require.NoError(t, err, "known nodes are remembered")
	c.withKey(origin.NewNodeToken()).do("GET "+node.WelcomePath, "").problem(503)
	c.withKey(origin.NewKey()).do("GET /v1/links", "").problem(503)

	s.pg.Start()
	c.await(200).create(aliased("b"))
	assert.Nil(t, c.do("GET /v1/links/a", "").link(200).DeletedAt)
}

func TestAHeldLockGives503AndAClientThatLeavesHarmsNobody(t *testing.T) {
	s := newSite(t)
	c := s.start()
	c.create(to("example.com"))
	holder, err := s.connect().Begin(t.Context())
	require.NoError(t, err)
	_, err = holder.Exec(t.Context(), `SELECT FROM feed_counter FOR UPDATE`)
	require.NoError(t, err)
	c.do("POST /v1/links", aliased("late"), "k").problem(503, "Idempotency-Key")
	assert.EqualValues(t, 2, c.head().Number, "the feed does not wait for the lock")

	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url+"/v1/links", strings.NewReader(aliased("left")))
	require.NoError(t, err)
	req.Header.Set("Authorization", "Bearer "+c.key)
	left := make(chan error, 1)
	go func() {
		_, err := c.http.Do(req) //nolint:bodyclose // it is cancelled before any answer
		left <- err
	}()
	require.Eventually(t, func() bool { return s.count("pg_locks WHERE NOT granted") > 0 }, patience, poll)
	leave()
	require.ErrorIs(t, <-left, context.Canceled)

	require.NoError(t, holder.Rollback(t.Context()))
	c.do("POST /v1/links", aliased("late"), "k").link(201)
}

func TestWhatWaitingCannotMendEndsRun(t *testing.T) {
	s := newSite(t)
	run := func(cfg origin.Config) error {
		o, err := origin.New(cfg)
		require.NoError(t, err)
		return o.Run(t.Context())
	}
	cfg := s.config()
	cfg.AdminKey = func() (string, error) { return "", errors.New("disk full") }
	require.ErrorContains(t, run(cfg), "disk full")
	assert.Zero(t, s.count("installation"))

	s.exec(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, true)`)
	require.ErrorContains(t, run(s.config()), "run a newer Waypost")
}

func TestNewRefusesBadSettings(t *testing.T) {
	s := newSite(t)
	for _, base := range []string{"", "s.example.com", "ftp://s.example.com", "https://s.example.com/a", "https://u@s.example.com"} {
		cfg := s.config()
		cfg.BaseURL = base
		_, err := origin.New(cfg)
		assert.ErrorContains(t, err, "base URL", base)
	}
	cfg := s.config()
	cfg.MaxURLBytes = 32769
	_, err := origin.New(cfg)
	assert.Error(t, err)
}
