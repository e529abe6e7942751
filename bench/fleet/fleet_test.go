package fleet_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"waypost/bench/internal/rig"
	"waypost/bench/internal/rig/outside"
	"waypost/bench/load"
)

const (
	// The cold links take twice the room that a partial replica has.
	partialSize = "1MiB"
	coldLinks   = 600
	coldPadding = 3500
	heldPerEdge = 5
	editedCode  = "edited"
)

// part is one kind of process in a fleet.
type part string

const (
	partPostgres   part = "postgres"
	partOrigin     part = "origin"
	partReplicator part = "replicator"
	partNATS       part = "nats"
	partRedis      part = "redis"
	partEdge       part = "edge"
)

// server is a process that can be broken and started again.
type server interface {
	Start(context.Context) error
	Running() bool
	Crash() error
	Freeze() error
	Thaw() error
}

// fleet is two origins, a replicator, a complete edge and a partial one. The first origin
// serves the replicator and the complete edge, and the second only the partial edge.
type fleet struct {
	rig      *rig.Rig
	postgres *outside.Postgres
	nats     *outside.NATS
	redis    *outside.Redis
	// lines are listed under the parts at both of their ends.
	lines map[part][]*outside.Line

	origins           [2]*rig.Origin
	apis              [2]*rig.API
	replicator        *rig.Replicator
	complete, partial *edge

	// cold are links that the partial edge has not been asked for, oldest first.
	cold  []load.Link
	edits int
	// visited counts the redirects that single visits got, by code.
	visited map[string]int64
}

// edge is an edge with the links that its load goes to.
type edge struct {
	*rig.Edge
	token string
	held  []load.Link
	// served counts the redirects that the load got.
	served int64
}

// wiring is how the roles reach the services.
type wiring struct {
	postgresURL, redisURL        string
	originFlags, replicatorFlags []string
}

// newFleet returns a fleet that has only its PostgreSQL running, and no roles yet.
func newFleet(t *testing.T, natsServers int, signIn outside.SignIn) *fleet {
	t.Helper()
	r, err := rig.New(binary)
	require.NoError(t, err)
	f := &fleet{rig: r, lines: map[part][]*outside.Line{}, visited: map[string]int64{}}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(r.Logs())
		}
		assert.NoError(t, r.Close())
		for _, lines := range f.lines {
			for _, line := range lines {
				line.Close()
			}
		}
	})
	f.postgres, err = outside.NewPostgres(t.Context(), r)
	require.NoError(t, err)
	f.nats, err = outside.NewNATS(r, natsServers, signIn)
	require.NoError(t, err)
	return f
}

// line returns the address at which one part reaches another's server.
func (f *fleet) line(t *testing.T, from, to part, addr string) string {
	t.Helper()
	line, err := outside.NewLine(f.rig, addr)
	require.NoError(t, err)
	f.lines[from], f.lines[to] = append(f.lines[from], line), append(f.lines[to], line)
	return line.Addr
}

// newPlainFleet has one of each service, and a line that can be cut wherever two parts
// meet. Only PostgreSQL and the first origin are running.
func newPlainFleet(t *testing.T) *fleet {
	t.Helper()
	f := newFleet(t, 1, outside.Callout)
	var err error
	f.redis, err = outside.NewRedis(f.rig)
	require.NoError(t, err)
	natsAddr := f.nats.Servers[0].Addr
	f.install(t, wiring{
		postgresURL: f.postgres.URL(f.line(t, partOrigin, partPostgres, f.postgres.Addr)),
		redisURL:    "redis://" + f.line(t, partEdge, partRedis, f.redis.Addr),
		originFlags: f.calloutFlags(
			[]string{f.line(t, partOrigin, partNATS, natsAddr)}, []string{f.line(t, partEdge, partNATS, natsAddr)}),
		replicatorFlags: []string{
			"--nats-url", "nats://" + f.line(t, partReplicator, partNATS, natsAddr),
			"--redis-url", "redis://" + f.line(t, partReplicator, partRedis, f.redis.Addr),
		},
	})
	return f
}

func (f *fleet) calloutFlags(forOrigins, forNodes []string) []string {
	return []string{
		"--nats-url", f.nats.URL(forOrigins...), "--nats-node-url", "nats://" + strings.Join(forNodes, ",nats://"),
		"--nats-issuer-seed", f.nats.IssuerSeed, "--nats-account", outside.NATSAccount,
	}
}

func options(flags ...string) rig.Options {
	// By default the race detector holds each exit back for a second.
	return rig.Options{Launch: rig.Launch{Env: []string{"GORACE=atexit_sleep_ms=0"}}, Flags: flags}
}

// install starts the first origin, creates the links and enrols the other roles.
func (f *fleet) install(t *testing.T, w wiring) {
	t.Helper()
	var err error
	flags := slices.Concat(w.originFlags, []string{"--postgres-url", w.postgresURL, "--base-url", "http://localhost"})
	for i := range f.origins {
		f.origins[i], err = f.rig.NewOrigin(options(flags...))
		require.NoError(t, err)
	}
	require.NoError(t, f.origins[0].Start(t.Context()))
	f.apis[0], err = f.origins[0].AdminAPI(t.Context())
	require.NoError(t, err)
	f.apis[1] = f.apis[0].At("http://" + f.origins[1].Addr)

	token, err := f.apis[0].AddReplicator(t.Context(), "replicator")
	require.NoError(t, err)
	originURL := "http://" + f.line(t, partReplicator, partOrigin, f.origins[0].Addr)
	f.replicator, err = f.rig.NewReplicator(originURL, token, options(w.replicatorFlags...))
	require.NoError(t, err)

	f.cold = f.create(t, "cold", coldLinks, coldPadding, false)
	_, err = f.apis[0].Create(t.Context(), rig.Fields{"alias": editedCode, "url": f.edited().Location, "pinned": true})
	require.NoError(t, err)
	f.complete = f.newEdge(t, "complete", f.origins[0])
	f.partial = f.newPartialEdge(t, "partial", w.redisURL)
}

func (f *fleet) newPartialEdge(t *testing.T, name, redisURL string) *edge {
	t.Helper()
	return f.newEdge(t, name, f.origins[1], "--replica-size", partialSize, "--redis-url", redisURL)
}

func (f *fleet) newEdge(t *testing.T, name string, origin *rig.Origin, flags ...string) *edge {
	t.Helper()
	token, err := f.apis[0].AddEdge(t.Context(), name)
	require.NoError(t, err)
	// Every visitor here has one address, and no balancer waits for the drain.
	flags = append(flags, "--rate-miss", "0", "--drain-delay", "0s")
	e, err := f.rig.NewEdge("http://"+f.line(t, partEdge, partOrigin, origin.Addr), token, options(flags...))
	require.NoError(t, err)
	return &edge{Edge: e, token: token, held: f.create(t, name, heldPerEdge, 0, true)}
}

func (f *fleet) create(t *testing.T, prefix string, count, padding int, pinned bool) []load.Link {
	t.Helper()
	links := make([]load.Link, count)
	for i := range links {
		code := fmt.Sprint(prefix, "-", i)
		links[i] = load.Link{Code: code, Location: "https://example.com/" + code + "/" + strings.Repeat("x", padding)}
	}
	for some := range slices.Chunk(links, 50) {
		var batch []rig.Fields
		for _, l := range some {
			batch = append(batch, rig.Fields{"alias": l.Code, "url": l.Location, "pinned": pinned})
		}
		_, err := f.apis[0].CreateBatch(t.Context(), batch)
		require.NoError(t, err)
	}
	return links
}

func (f *fleet) edges() []*edge { return []*edge{f.complete, f.partial} }

// startRest starts the parts that are not running, services first, and waits for them.
func (f *fleet) startRest(t *testing.T) {
	t.Helper()
	f.start(t, partPostgres, partNATS, partRedis, partOrigin, partReplicator, partEdge)
	f.awaitWhole(t)
}

func (f *fleet) start(t *testing.T, parts ...part) {
	t.Helper()
	for _, s := range f.servers(parts...) {
		if !s.Running() {
			require.NoError(t, s.Start(t.Context()))
		}
	}
}

func (f *fleet) servers(parts ...part) (servers []server) {
	for _, p := range parts {
		switch p {
		case partPostgres:
			servers = append(servers, f.postgres)
		case partOrigin:
			servers = append(servers, f.origins[0], f.origins[1])
		case partReplicator:
			servers = append(servers, f.replicator)
		case partNATS:
			for _, s := range f.nats.Servers {
				servers = append(servers, s)
			}
		case partRedis:
			servers = append(servers, f.redis)
		case partEdge:
			servers = append(servers, f.complete, f.partial)
		}
	}
	return servers
}

// awaitWhole waits until every role works and is on the bus.
func (f *fleet) awaitWhole(t *testing.T) {
	t.Helper()
	f.awaitReady(t)
	for _, e := range f.edges() {
		metric(&e.Node, "edge_bus_connected").awaitValue(t, 1)
	}
}

func (f *fleet) awaitReady(t *testing.T) {
	t.Helper()
	for _, addr := range []string{f.origins[0].Addr, f.origins[1].Addr, f.replicator.Addr, f.complete.Addr, f.partial.Addr} {
		await(t, func() error { return rig.Ready(t.Context(), addr) })
	}
	for _, o := range f.origins {
		metric(&o.Node, "origin_postgres_up").awaitValue(t, 1)
		metric(&o.Node, "origin_bus_connected").awaitValue(t, 1)
	}
	metric(&f.complete.Node, "edge_replica_state", "state=complete").awaitValue(t, 1)
	metric(&f.partial.Node, "edge_replica_state", "state=partial").awaitValue(t, 1)
	for _, e := range f.edges() {
		metric(&e.Node, "edge_feed_lag_seconds").awaitValue(t, 0)
	}
}
