package e2e_test

import (
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"waypost/bench/internal/rig"
	"waypost/shared/bus"
	"waypost/shared/node"
)

// callAPI returns the status of a call with an empty object for its body, and decodes the reply if asked.
func callAPI(t *testing.T, token, method, path string, reply any) int {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, shared.API.URL+path, strings.NewReader("{}"))
	require.NoError(t, err)
	req.Header.Set("Authorization", "Bearer "+token)
	req.Header.Set("Content-Type", "application/json")
	resp, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	if reply != nil {
		require.NoError(t, json.NewDecoder(resp.Body).Decode(reply))
	}
	return resp.StatusCode
}

// signIn makes one attempt to get on the bus with a node's token.
func signIn(w node.Welcome, token string) (*nats.Conn, error) {
	return bus.Connect(bus.Endpoint{Bus: w.Bus}, slog.New(slog.DiscardHandler),
		nats.Token(token), nats.RetryOnFailedConnect(false), nats.NoReconnect(), nats.Timeout(patience))
}

func awaitSignIn(t *testing.T, w node.Welcome, token string) (conn *nats.Conn) {
	t.Helper()
	await(t, func() (err error) {
		conn, err = signIn(w, token)
		return err
	})
	t.Cleanup(conn.Close)
	return conn
}

func TestAnEdgesTokenOpensNothingInTheAPI(t *testing.T) {
	t.Parallel()
	_, token := newToken(t, shared.Serve)
	l := create(t, shared.API, rig.Fields{"url": "https://example.com/"})
	var spec struct {
		Paths map[string]map[string]json.RawMessage `json:"paths"`
	}
	require.Equal(t, http.StatusOK, callAPI(t, "", http.MethodGet, "/openapi.json", &spec))
	require.Contains(t, spec.Paths, "/v1/edges")
	for path, operations := range spec.Paths {
		for method := range operations {
			target := regexp.MustCompile(`\{\w+\}`).ReplaceAllString(path, l.Code)
			assert.Equal(t, http.StatusUnauthorized, callAPI(t, token, strings.ToUpper(method), target, nil), "%s %s", method, path)
		}
	}
}

func TestAnEdgesTokenPublishesNeitherTheFeedNorAnothersClicks(t *testing.T) {
	t.Parallel()
	_, token := newToken(t, shared.Serve)
	_, othersToken := newToken(t, shared.Serve)
	w, other := welcome(t, nodeClient(t, shared.Serve, token)), welcome(t, nodeClient(t, shared.Serve, othersToken))

	// The server's objection comes before its answer to the flush.
	try := func(act func(*nats.Conn) error) error {
		conn := awaitSignIn(t, w, token)
		require.NoError(t, errors.Join(act(conn), conn.FlushTimeout(patience)))
		return conn.LastError()
	}
	publish := func(subject string) error {
		return try(func(c *nats.Conn) error { return c.Publish(subject, nil) })
	}
	subscribe := func(subject string) error {
		return try(func(c *nats.Conn) error { _, err := c.SubscribeSync(subject); return err })
	}
	require.NoError(t, subscribe(bus.Feed))
	require.NoError(t, publish(bus.Clicks(w.ID)))
	for _, subject := range []string{bus.Feed, bus.Hot, bus.Commits, bus.Clicks(other.ID), "$JS.API.STREAM.INFO." + bus.ClickStream} {
		assert.ErrorIs(t, publish(subject), nats.ErrPermissionViolation, subject)
	}
	for _, subject := range []string{bus.Clicks(other.ID), ">"} {
		assert.ErrorIs(t, subscribe(subject), nats.ErrPermissionViolation, subject)
	}
}

func TestARevokedEdgeIsRefusedAndDroppedFromTheBus(t *testing.T) {
	t.Parallel()
	held := createMany(t, shared.API, 1, 0)
	e := join(t, shared.Serve)
	awaitValue(t, e, 1, "waypost_edge_bus_connected")
	client := nodeClient(t, shared.Serve, e.token)
	w := welcome(t, client)
	conn := awaitSignIn(t, w, e.token)

	operate(t, shared.Serve, "fleet", "revoke", e.name)
	_, err := client.Changes(t.Context(), node.ChangesQuery{})
	require.ErrorIs(t, err, node.ErrRefused)
	await(t, func() error {
		if !conn.IsClosed() {
			return errors.New("still on the bus")
		}
		return nil
	})
	assert.NotErrorIs(t, conn.LastError(), nats.ErrAuthExpired, "it stayed until its grant ran out")
	_, err = signIn(w, e.token)
	require.ErrorIs(t, err, nats.ErrAuthorization)
	awaitValue(t, e, 0, "waypost_edge_bus_connected")

	// It keeps what it holds, and learns nothing more.
	require.NoError(t, redirectsAll(e.Addr, held))
	unseen := create(t, shared.API, rig.Fields{"url": "https://example.com/"})
	require.NoError(t, visit{target: unseen.Code}.gets(e.Addr, answer{status: http.StatusServiceUnavailable}))
}

func TestATokenOfTheWrongKindIsRefused(t *testing.T) {
	t.Parallel()
	ctx, held := t.Context(), createMany(t, shared.API, 1, 0)
	loaded := join(t, shared.Serve)
	require.NoError(t, loaded.Stop())
	replicatorsToken, err := shared.API.AddReplicator(ctx, newAlias())
	require.NoError(t, err)
	awaitRefusal := func(log func() string) {
		require.Eventually(t, func() bool { return strings.Contains(log(), node.ErrWrongKind.Error()) }, patience, 10*time.Millisecond)
	}
	startEdge := func(data string) *rig.Edge {
		e, err := ownRig(t).NewEdge(shared.API.URL, replicatorsToken, rig.Options{Data: data, Flags: []string{"--drain-delay=0s"}})
		require.NoError(t, err)
		require.NoError(t, e.Start(ctx))
		awaitRefusal(e.Log)
		return e
	}

	fresh := startEdge("")
	awaitAbove(t, fresh, 1, "waypost_edge_feed_failures_total")
	assert.Error(t, rig.Ready(ctx, fresh.Addr))
	assert.Zero(t, metric(t, fresh, "waypost_edge_replica_links"))

	assert.NoError(t, redirectsAll(startEdge(loaded.Data).Addr, held))

	replicator, err := ownRig(t).NewReplicator(shared.API.URL, loaded.token, rig.Options{})
	require.NoError(t, err)
	require.NoError(t, replicator.Start(ctx))
	awaitRefusal(replicator.Log)
	assert.Error(t, rig.Ready(ctx, replicator.Addr))
}

func TestAProcessThatIsBehindKeepsItsWholeTokenPending(t *testing.T) {
	t.Parallel()
	s := ownServe(t, rig.Options{})
	current, l := join(t, s), createMany(t, s.API, 1, 0)[0]
	// With another installation's links, the twin reports but never catches up.
	foreign := join(t, shared.Serve)
	require.NoError(t, foreign.Stop())
	twin, err := ownRig(t).NewEdge(s.API.URL, current.token, rig.Options{Data: foreign.Data, Flags: []string{"--drain-delay=0s"}})
	require.NoError(t, err)
	require.NoError(t, twin.Start(t.Context()))
	await(t, func() error {
		out, err := exec.CommandContext(t.Context(), binary, "link", "delete", l.Code, "--wait", "--timeout=3s",
			"--origin", s.API.URL, "--key-file", s.KeyFile).CombinedOutput()
		if err == nil || !strings.Contains(string(out), "still pending on "+current.name) {
			return errors.New(string(out))
		}
		return nil
	})
	require.NoError(t, twin.Stop())
	operate(t, s, "link", "delete", l.Code, "--wait")

	operate(t, s, "fleet", "revoke", current.name)
	assert.Contains(t, operate(t, s, "link", "delete", l.Code, "--wait"), "Revoked, so redirecting it unless stopped: "+current.name)
}
