package origin_test

import (
	"bytes"
	"io"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"waypost/origin/internal/api"
	"waypost/shared/bus"
	"waypost/shared/feed"
	"waypost/shared/node"
)

// enrol returns a client that calls with a new edge's token.
func (c *client) enrol(name string) *client {
	c.t.Helper()
	return c.asNode(decode[api.EnrolledNode](c.do("POST /v1/edges", `{"name":"`+name+`"}`), 201).Token)
}

func (c *client) asNode(token string) *client {
	edge := c.withKey(token)
	var err error
	edge.node, err = node.NewClient(c.url, token)
	require.NoError(c.t, err)
	c.t.Cleanup(edge.node.Close)
	return edge
}

func appliedTo(at feed.Position) node.Report {
	return node.Report{Version: "1.2", State: node.Complete, AppliedEpoch: at.Epoch, AppliedNumber: at.Number}
}

func (c *client) report(r node.Report) {
	c.t.Helper()
	require.NoError(c.t, c.node.Report(c.t.Context(), r))
}

func (c *client) propagation(query string) api.Propagation {
	c.t.Helper()
	return decode[api.Propagation](c.do("GET /v1/links/a/propagation"+query, ""), 200)
}

func (c *client) edges() []api.Edge {
	c.t.Helper()
	return decode[api.Edges](c.do("GET /v1/edges", ""), 200).Edges
}

func TestAnyOriginListsTheFleet(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	c, other := s.start(), s.start()
	assert.JSONEq(t, `{"edges":[]}`, c.do("GET /v1/edges", "").body)
	c.enrol("unseen")
	edge := c.enrol("fra-1")
	r := appliedTo(c.head())
	r.LagMillis, r.Links, r.ReplicaBytes, r.Redirects, r.RedirectsPerSecond, r.SpoolBytes, r.OnBus = 1, 2, 3, 4, 5.5, 6, true
	c.create(aliased("a"))

	var edges []api.Edge
	for deadline := time.Now().Add(patience); len(edges) == 0 || !edges[0].Connected; edges = other.edges() {
		require.True(t, time.Now().Before(deadline))
		edge.report(r)
	}
	require.NotNil(t, edges[0].LastSeenAt)
	assert.Equal(t, []api.Edge{{
		Name: "fra-1", Connected: true, Version: new("1.2"), State: new(node.Complete), Complete: true,
		LagMillis: 1, ChangesBehind: 1, Links: 2, ReplicaBytes: 3, Redirects: 4, RedirectsPerSecond: 5.5,
		SpoolBytes: 6, OnBus: true, LastSeenAt: edges[0].LastSeenAt,
	}, {Name: "unseen", ChangesBehind: 2}}, edges)

	r.Leaving = true
	edge.report(r)
	assert.False(t, c.edges()[0].Connected)
}

func TestPropagationIsAProof(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	c := s.start()
	edges := map[string]*client{}
	for _, name := range []string{"current", "behind", "rebuilding", "foreign", "left", "unseen"} {
		edges[name] = c.enrol(name)
	}
	c.create(aliased("a"))
	before := c.head()
	require.Equal(t, 204, c.do("DELETE /v1/links/a", "").status)
	after := c.head()
	c.create(aliased("later"))

	rebuilding, left := appliedTo(after), appliedTo(after)
	rebuilding.State, left.Leaving = node.Rebuilding, true
	edges["current"].report(appliedTo(after))
	edges["behind"].report(appliedTo(before))
	edges["rebuilding"].report(rebuilding)
	edges["foreign"].report(appliedTo(feed.Position{Epoch: after.Epoch + 1, Number: after.Number}))
	edges["left"].report(left)
	p := c.propagation("?wait=0.2")
	assert.Equal(t, []string{"current"}, p.Applied)
	assert.Subset(t, p.Pending, []string{"behind", "foreign", "rebuilding"})
	assert.Contains(t, p.Disconnected, "left")

	waited := make(chan reply)
	go func() { waited <- c.do("GET /v1/links/a/propagation?wait=20", "") }()
	for {
		for _, name := range []string{"current", "behind", "rebuilding", "foreign"} {
			edges[name].report(appliedTo(after))
		}
		select {
		case r := <-waited:
			assert.JSONEq(t, `{"applied":["behind","current","foreign","rebuilding"],"pending":[],"disconnected":["left","unseen"],"revoked":[]}`, r.body)
			return
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func TestEveryProcessOnATokenMustHaveApplied(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	c := s.start()
	edge := c.enrol("fra-1")
	behind := appliedTo(c.head())
	c.create(aliased("a"))
	current := appliedTo(c.head())
	behind.Boot, current.Boot = 1, 2
	edge.report(behind)
	edge.report(current)
	assert.Equal(t, []string{"fra-1"}, c.propagation("").Pending)
	assert.Len(t, c.edges(), 1)

	behind.Leaving = true
	edge.report(behind)
	assert.Equal(t, []string{"fra-1"}, c.propagation("").Applied, "a boot that left holds nothing up")
	assert.True(t, c.edges()[0].Connected)

	behind.Boot, behind.Leaving = 3, false
	edge.report(behind)
	require.Equal(t, []string{"fra-1"}, c.propagation("").Pending)
	age := func() {
		s.exec(`UPDATE report_watch SET since = since - '1h'::interval; UPDATE edge_reports SET seen_at = seen_at - '6s'::interval`)
		edge.report(current)
	}
	age()
	assert.Equal(t, []string{"fra-1"}, c.propagation("?wait=20").Applied, "nor for long does one that crashed")
	age()
	require.Eventually(t, func() bool { return s.count("edge_reports") == 1 }, patience, poll)
}

func TestPropagationNamesEdgesRevokedWhileTheyRan(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	c := s.start()
	c.create(aliased("a"))
	for _, name := range []string{"running", "left", "unseen", "again", "old"} {
		edge, r := c.enrol(name), appliedTo(c.head())
		if r.Leaving = name == "left"; name != "unseen" {
			edge.report(r)
		}
		require.Equal(t, 204, c.do("DELETE /v1/edges/"+name, "").status)
	}
	c.enrol("again")
	s.exec(`UPDATE nodes SET revoked_at = revoked_at - '8 days'::interval WHERE name = 'old'`)
	assert.JSONEq(t, `{"applied":[],"pending":[],"disconnected":["again"],"revoked":["running"]}`,
		c.do("GET /v1/links/a/propagation?wait=20", "").body)
}

func TestAnOutageOfTheCentreDisconnectsNoEdge(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	c := s.start()
	token := c.enrol("fra-1").key
	c.create(aliased("a"))
	old := c.head()
	c.asNode(token).report(appliedTo(old))
	require.Equal(t, []string{"fra-1"}, c.propagation("").Applied)

	c.stop()
	s.exec(`UPDATE nodes SET created_at = created_at - '1h'::interval; UPDATE report_watch SET since = since - '1h'::interval;
		UPDATE edge_reports SET seen_at = seen_at - '1m'::interval`)
	c = s.start()
	assert.Equal(t, []string{"fra-1"}, c.propagation("").Pending)
	assert.Equal(t, []string{"fra-1"}, c.propagation("?wait=20").Disconnected, "it has had its time to report")

	s.pg.Stop()
	c.await(503)
	edge := c.asNode(token)
	edge.report(appliedTo(old))
	s.pg.Start()
	assert.Equal(t, []string{"fra-1"}, c.await(200).propagation("").Pending, "its report is from the last epoch")
	edge.report(appliedTo(c.head()))
	assert.Equal(t, []string{"fra-1"}, c.propagation("").Applied)
}

func TestFleetCallsRefuseWhatIsWrong(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	c := s.start()
	c.create(aliased("a"))
	edge, stranger := c.enrol("fra-1"), s.stranger(c)
	for _, call := range []string{
		"GET /v1/edges", "POST /v1/replicators", "DELETE /v1/edges/fra-1", "DELETE /v1/replicators/local", "GET /v1/links/a/propagation",
	} {
		stranger.do(call, "").problem(403)
		edge.do(call, "").problem(401)
	}
	for _, wait := range []string{"-1", "21", "NaN", "soon"} {
		c.do("GET /v1/links/a/propagation?wait="+wait, "").problem(422, "wait")
	}
	c.do("GET /v1/links/b/propagation", "").problem(404)
	for _, path := range []string{"edges/nobody", "edges/local", "replicators/fra-1", "edges/%00%ff"} {
		c.do("DELETE /v1/"+path, "").problem(404)
	}

	replicator := c.withKey(decode[api.EnrolledNode](c.do("POST /v1/replicators", `{"name":"r"}`), 201).Token)
	replicator.do("POST "+node.ReportPath, `{"state":"complete"}`).problem(403)
	replicator.do("POST "+node.ClicksPath, "x").problem(403)
	for body, status := range map[string]int{
		`{`: 400, `[]`: 422, `{"state":"fine"}`: 422, `{"state":"partial","links":-1}`: 422,
		`{"state":"partial","version":"\u0000"}`: 422, strings.Repeat(" ", 5000): 413,
	} {
		edge.do("POST "+node.ReportPath, body).problem(status)
	}
	assert.Equal(t, 204, edge.do("POST "+node.ReportPath, `{"state":"partial","newer":1}`).status)
	edge.do("POST "+node.LookupPath, "x").problem(422)
	edge.do("POST "+node.LookupPath, string(feed.EncodeKeys(nil))).problem(422)
	edge.do("POST "+node.ClicksPath, "").problem(422)
}

func TestARevokedNodeIsRefusedEverywhere(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	host := s.start()
	cfg := s.config()
	cfg.Bus.Disconnect, cfg.Bus.IssuerSeed = nil, "" // the NATS server is in the other origin's process
	other := s.launch(cfg).await(200)
	edge := other.enrol("fra-1")
	conn, err := bus.Connect(bus.Endpoint{Bus: s.nats.Access().Nodes}, slog.New(slog.DiscardHandler), nats.Token(edge.key))
	require.NoError(t, err)
	defer conn.Close()
	require.Eventually(t, conn.IsConnected, patience, poll)

	for range 2 {
		require.Equal(t, 204, other.do("DELETE /v1/edges/fra-1", "").status)
		edge.do("GET "+node.WelcomePath, "").problem(401)
	}
	require.Eventually(t, func() bool { return !conn.IsConnected() }, patience, poll)
	host.withKey(edge.key).do("GET "+node.WelcomePath, "").problem(401)
	require.Eventually(t, func() bool { return conn.LastError() != nil && strings.Contains(conn.LastError().Error(), "Violation") }, patience, poll)
	assert.Empty(t, host.edges())

	assert.Equal(t, 200, host.enrol("fra-1").do("GET "+node.WelcomePath, "").status, "the name is free again")
	edge.do("GET "+node.WelcomePath, "").problem(401)
}

// transcript keeps a log for a test to read.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *transcript) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *transcript) count(words string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Count(l.text.String(), words)
}

func TestARevokedLocalNodeStaysRevoked(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var log transcript
	start := func() *client {
		cfg := s.config()
		cfg.Logger = slog.New(slog.NewTextHandler(io.MultiWriter(&log, t.Output()), nil))
		return s.launch(cfg).await(200)
	}
	c := start()
	require.Equal(t, 204, c.do("DELETE /v1/replicators/local", "").status)
	assert.Equal(t, 1, log.count("own node is revoked"))
	c.stop()
	_, err := start().node.Welcome(t.Context())
	require.ErrorIs(t, err, node.ErrRefused)
	assert.Equal(t, 2, log.count("own node is revoked"))
}
