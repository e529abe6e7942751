package main

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"waypost/deploy/internal/client"
	"waypost/deploy/testenv"
)

// asAdmin runs a client command against a ready origin.
func (r *role) asAdmin(args ...string) (string, error) {
	return try(r.t, append(args, "--origin", r.printed("API"), "--key-file", r.printed("Admin key"))...)
}

// join adds a node and starts it with the line that was printed for it.
func (r *role) join(addArgs []string, flags ...string) *role {
	out, err := r.asAdmin(append([]string{"fleet", "add"}, addArgs...)...)
	require.NoError(r.t, err)
	_, line, _ := strings.Cut(out, "\n  waypost ")
	require.Contains(r.t, line, labelled(out, "Token"))
	return startRole(r.t, append(strings.Fields(line), flags...)...)
}

func (r *role) joinEdge(name string) (edge *role, data string) {
	data = r.t.TempDir()
	return r.join([]string{name}, "--data", data, "--addr", anyPort, "--drain-delay=0s"), data
}

func (r *role) awaitFleet(pattern string) {
	r.t.Helper()
	r.printed("Admin key")
	require.EventuallyWithT(r.t, func(t *assert.CollectT) {
		out, err := r.asAdmin("fleet")
		require.NoError(t, err)
		assert.Regexp(t, pattern, out)
	}, patience, 5*tick)
}

func (r *role) shorten(alias string) (shortURL string) {
	key, err := readSecret(r.printed("Admin key"))
	require.NoError(r.t, err)
	var made struct {
		ShortURL string `json:"short_url"`
	}
	_, err = client.New(r.printed("API"), key).Do(r.t.Context(), http.MethodPost, "/v1/links",
		map[string]string{"url": "https://example.com/", "alias": alias}, &made)
	require.NoError(r.t, err)
	return made.ShortURL
}

func TestAFleetFromItsCommands(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	origin := startRole(t, "origin", "--data", data, "--addr", anyPort, "--nats-addr", anyPort, "--base-url", "https://s.test")
	assert.Contains(t, origin.printed("NATS"), "tls://")
	replicator := origin.join([]string{"feed", "--replicator"}, "--addr", anyPort)
	origin.shorten("kept")
	gone := origin.shorten("gone")
	edge, edgeData := origin.joinEdge("fra-1")
	_, err := origin.asAdmin("fleet", "add", "idle")
	require.NoError(t, err)
	origin.awaitFleet(`fra-1 +connected +dev +complete +2 .*\nidle +never seen`)
	ready := replicator.printed("Health") + "/-/readyz"
	require.Eventually(t, func() bool {
		resp, err := http.Get(ready) //nolint:gosec // the test's own server
		return err == nil && resp.Body.Close() == nil && resp.StatusCode == http.StatusOK
	}, patience, tick)

	out, err := origin.asAdmin("link", "delete", gone, "--wait", "--timeout", patience.String())
	require.NoError(t, err)
	assert.Regexp(t, "Applied: fra-1\nNot connected.*: idle\n", out)
	_, err = origin.asAdmin("link", "delete", "never")
	assert.ErrorContains(t, err, "no such link")
	_, err = origin.asAdmin("fleet", "revoke", "feed", "--replicator")
	assert.NoError(t, err)
	_, err = origin.asAdmin("fleet", "revoke", "unknown")
	assert.ErrorContains(t, err, "HTTP 404")

	_, err = try(t, "edge", "dump", "--data", edgeData)
	assert.Error(t, err, "the replica is in use")
	edge.stop()
	assert.Contains(t, waypost(t, "edge", "dump", "--data", edgeData), `"kept"`)

	origin.stop()
	_, err = try(t, "origin", "--data", data, "--addr", anyPort, "--base-url", "http://localhost", "--postgres-url", "postgres://127.0.0.1:1/db")
	assert.ErrorContains(t, err, "holds a private database")
	serve := startRole(t, "serve", "--data", data, "--edge-addr", anyPort, "--origin-addr", anyPort)
	assert.Equal(t, "https://s.test/later", serve.shorten("later"), "the base URL was forgotten")
	serve.stop()

	// A replica with a higher number sets the first aside.
	replicas := filepath.Join(data, localEdgeName, "replicas")
	require.NoError(t, os.CopyFS(filepath.Join(replicas, "2"), os.DirFS(filepath.Join(replicas, "1"))))
	startRole(t, "serve", "--data", data, "--edge-addr", anyPort, "--origin-addr", anyPort).printed("Edge")
	assert.Contains(t, waypost(t, "edge", "dump", "--data", data), `"kept"`)
}

func TestOriginsSharingADatabase(t *testing.T) {
	t.Parallel()
	database, nats := testenv.Postgres(t), testenv.OpenNATS(t)
	origin := func(data string) *role {
		return startRole(t, "origin", "--data", data, "--addr", anyPort, "--base-url", "https://s.test",
			"--postgres-url-file", file(t, database.URL()), "--nats-url", nats.Access().URLs[0])
	}
	database.Stop()
	nats.Stop()
	data := t.TempDir()
	first := origin(data)
	first.printed("API")
	database.Start()
	assert.FileExists(t, first.printed("Admin key"))

	assert.Contains(t, origin(t.TempDir()).printed("Admin key"), "none here")
	stale := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(stale, adminKeyName), []byte("other\n"), 0o600))
	assert.Contains(t, origin(stale).printed("Admin key"), "none here")

	first.stop()
	_, err := try(t, "origin", "--data", data, "--addr", anyPort)
	assert.ErrorContains(t, err, "last used with --postgres-url")
}

func TestTheDocumentedNATSCluster(t *testing.T) {
	t.Parallel()
	pair, seed := certificateFile(t), filepath.Join(t.TempDir(), "seed")
	urls := documentedCluster(t, pair, strings.TrimSpace(waypost(t, "nats-issuer", seed)))
	serve := startRole(t, "serve", "--data", t.TempDir(), "--edge-addr", anyPort, "--origin-addr", anyPort,
		"--postgres-url", testenv.Postgres(t).URL(), "--base-url", "https://s.test", "--tls-cert", pair, "--tls-key", pair,
		"--nats-url", strings.Join(urls, ","), "--nats-ca", pair, "--nats-issuer-seed-file", seed, "--nats-account", "WAYPOST")
	assert.Contains(t, serve.printed("Edge"), "https://")
	serve.joinEdge("remote")
	serve.awaitFleet(`(?s) connected .* connected `)
}

// documentedCluster runs the configuration in docs/fleet.md on loopback, and returns the origin's URLs.
func documentedCluster(t *testing.T, pair, issuer string) (urls []string) {
	docs, err := os.ReadFile("../../../docs/fleet.md")
	require.NoError(t, err)
	conf := regexp.MustCompile("(?s)```conf\n(.*?)```").FindSubmatch(docs)[1]
	var held []net.Listener
	var routes []string
	for range 3 {
		ln, err := net.Listen("tcp", anyPort)
		require.NoError(t, err)
		held, routes = append(held, ln), append(routes, "nats://"+ln.Addr().String())
	}
	for i, ln := range held {
		opts, err := server.ProcessConfigFile(file(t, strings.NewReplacer(
			"nats.pem", pair, "nats.key", pair, "ca.pem", pair, "ISSUER", issuer, "/var/lib/nats", t.TempDir(),
		).Replace(string(conf))))
		require.NoError(t, err)
		opts.ServerName, opts.NoSigs, opts.NoLog = fmt.Sprint("nats-", i), true, true
		opts.Host, opts.Port = "127.0.0.1", server.RANDOM_PORT
		opts.Cluster.Host, opts.Cluster.Port = "127.0.0.1", ln.Addr().(*net.TCPAddr).Port
		opts.Routes = server.RoutesFromStr(strings.Join(routes, ","))
		ns, err := server.NewServer(opts)
		require.NoError(t, err)
		require.NoError(t, ln.Close())
		ns.Start()
		t.Cleanup(func() { ns.Shutdown(); ns.WaitForShutdown() })
		require.True(t, ns.ReadyForConnections(patience))
		if i == len(held)-1 {
			require.Eventually(t, func() bool { return ns.NumRemotes() == i && ns.JetStreamIsCurrent() }, patience, tick)
		}
		urls = append(urls, "tls://origin:PASSWORD@"+ns.Addr().String())
	}
	return urls
}
