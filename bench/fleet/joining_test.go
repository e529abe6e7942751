package fleet_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"waypost/bench/internal/rig"
	"waypost/bench/internal/rig/outside"
	"waypost/shared/bus"
	"waypost/shared/node"
)

func TestJoining(t *testing.T) {
	t.Parallel()
	f := newPlainFleet(t)

	step(t, "in_reverse_order", func(t *testing.T) {
		// These two ran only to issue the tokens.
		require.NoError(t, f.origins[0].Stop())
		require.NoError(t, f.postgres.Stop())

		f.start(t, partEdge)
		for _, e := range f.edges() {
			require.Error(t, f.visit(t, e, f.edited(), http.StatusServiceUnavailable))
			require.Error(t, rig.Ready(t.Context(), e.Addr))
		}
		f.start(t, partReplicator, partOrigin, partRedis, partNATS, partPostgres)
		f.awaitWhole(t)
		f.recovers(t, f.click(t))
	})

	step(t, "an_edge_cannot_publish_the_feed", func(t *testing.T) {
		addr := f.nats.Servers[0].Addr
		observer, err := nats.Connect(f.nats.URL(addr))
		require.NoError(t, err)
		defer observer.Close()
		everything, err := observer.SubscribeSync(">")
		require.NoError(t, err)
		require.NoError(t, observer.Flush())

		refusals := make(chan error, 16)
		var asEdge *nats.Conn
		await(t, func() (err error) {
			asEdge, err = nats.Connect("nats://"+addr, nats.Token(f.complete.token),
				nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { refusals <- err }))
			return err
		})
		defer asEdge.Close()
		pages, err := asEdge.SubscribeSync(bus.Feed)
		require.NoError(t, err)
		_, err = pages.NextMsg(patience)
		require.NoError(t, err, "an edge may read the feed")

		forged := rand.Text()
		neighbour, _ := welcome(t, f.origins[0], f.partial.token)
		for _, subject := range []string{bus.Feed, bus.Hot, bus.Commits, bus.Clicks(neighbour.ID)} {
			require.NoError(t, asEdge.Publish(subject, []byte(forged)))
			await(t, func() error {
				if len(refusals) == 0 {
					return fmt.Errorf("publishing to %s was not refused", subject)
				}
				return nil
			})
			refusal := <-refusals
			require.ErrorIs(t, refusal, nats.ErrPermissionViolation)
			require.ErrorContains(t, refusal, subject)
		}

		// Whatever had got through would be ahead of this.
		last := rand.Text()
		require.NoError(t, observer.Publish("last", []byte(last)))
		for seen := ""; seen != last; {
			msg, err := everything.NextMsg(patience)
			require.NoError(t, err)
			seen = string(msg.Data)
			require.NotEqual(t, forged, seen, msg.Subject)
		}
	})
}

func TestWithAPasswordOnNATSEdgesGoThroughTheOrigin(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 1, outside.PasswordOnly)
	var err error
	f.redis, err = outside.NewRedis(f.rig)
	require.NoError(t, err)
	f.start(t, partNATS, partRedis)
	withPassword := []string{"--nats-url", f.nats.URL(f.nats.Addrs()...)}
	f.install(t, wiring{
		postgresURL: f.postgres.URL(f.postgres.Addr), redisURL: "redis://" + f.redis.Addr,
		originFlags: withPassword, replicatorFlags: withPassword,
	})
	f.start(t, partOrigin, partReplicator, partEdge)
	f.awaitReady(t)

	stop := f.click(t)
	f.editReachesEdges(t)
	f.answersEverything(t)
	stop()
	f.countsAreExact(t)

	for i, e := range f.edges() {
		require.Zero(t, metric(&e.Node, "edge_bus_connected").value(t))
		require.Positive(t, metric(&f.origins[i].Node, "origin_node_requests_total", "call=clicks").value(t))
		_, told := welcome(t, f.origins[i], e.token)
		require.NoError(t, e.Stop())
		for where, text := range map[string]string{
			"the welcome": told, "the edge's output": e.Stdout() + e.Log(), "the edge's folder": contents(t, e.Data),
			"the origin's output": f.origins[i].Stdout() + f.origins[i].Log(),
		} {
			require.False(t, strings.Contains(text, f.nats.Password), "the password is in %s", where)
		}
	}
}

// welcome returns what an origin tells the node with the given token, also as it was sent.
func welcome(t *testing.T, origin *rig.Origin, token string) (w node.Welcome, sent string) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+origin.Addr+node.WelcomePath, nil)
	require.NoError(t, err)
	req.Header.Set("Authorization", "Bearer "+token)
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, resp.StatusCode)
	require.NoError(t, json.Unmarshal(body, &w))
	return w, string(body)
}

// contents returns all files below dir, run together.
func contents(t *testing.T, dir string) string {
	t.Helper()
	var all strings.Builder
	files := os.DirFS(dir)
	require.NoError(t, fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		text, err := fs.ReadFile(files, path)
		all.Write(text)
		return err
	}))
	return all.String()
}
