package e2e_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"waypost/bench/internal/rig"
	"waypost/bench/internal/rig/outside"
	"waypost/shared/link"
	"waypost/shared/node"
)

const smallReplica = 32 << 10

// overfill makes several times the links that a small replica holds.
func overfill(t *testing.T, s *rig.Serve) []rig.Link {
	t.Helper()
	return createMany(t, s.API, 600, 300)
}

// joinSparse starts an edge that knows from the start that the links will not fit it.
func joinSparse(t *testing.T, s *rig.Serve, flags ...string) edge {
	t.Helper()
	e := enrol(t, ownRig(t), s, rig.Options{Flags: append(flags, "--replica-size", strconv.Itoa(smallReplica))})
	client := nodeClient(t, s, e.token)
	await(t, func() error {
		w, err := client.Welcome(t.Context())
		if err == nil && w.LinkBytes < 3*smallReplica {
			return fmt.Errorf("the origin puts the links at %d bytes", w.LinkBytes)
		}
		return err
	})
	e.start(t)
	awaitState(t, e, node.Partial)
	require.Zero(t, metric(t, e, "waypost_edge_replica_evictions_total"), "it loaded links only to evict them")
	return e
}

func TestAnEdgeThatOutgrowsItsReplicaTurnsPartialAndRedirectsEveryLink(t *testing.T) {
	t.Parallel()
	s := ownServe(t, rig.Options{})
	e := join(t, s, "--replica-size", strconv.Itoa(smallReplica), "--rate-miss", "0")
	awaitState(t, e, node.Complete)

	links := overfill(t, s)
	awaitState(t, e, node.Partial)
	awaitMetric(t, e, 1, smallReplica, "waypost_edge_replica_bytes")
	require.NoError(t, redirectsAll(e.Addr, links))
	assert.Positive(t, metric(t, e, "waypost_edge_answers_total", "status=302", "tier=origin"))
	assert.Positive(t, metric(t, e, "waypost_edge_replica_evictions_total"))
	awaitMetric(t, e, 1, smallReplica, "waypost_edge_replica_bytes")

	const created = 200
	t.Run("a new link is never hidden by a remembered absence", func(t *testing.T) {
		require.NoError(t, inParallel(created, 8, func(int) error { return visitCreateVisit(t.Context(), s.API, e.Addr) }))
	})

	t.Run("a larger replica makes it complete again", func(t *testing.T) {
		require.NoError(t, e.Stop())
		larger := enrol(t, ownRig(t), s, rig.Options{Data: e.Data, Flags: []string{"--replica-size", "64MiB"}})
		larger.start(t)
		awaitState(t, larger, node.Complete)
		awaitValue(t, larger, int64(len(links)+created), "waypost_edge_replica_links")
		require.NoError(t, s.Stop())
		require.NoError(t, redirectsAll(larger.Addr, links))
	})
}

func TestALightEdgeServesPinnedAndHotLinksWithoutTheOrigin(t *testing.T) {
	t.Parallel()
	s := ownServe(t, rig.Options{})
	pinned := create(t, s.API, rig.Fields{"url": "https://example.com/campaign", "pinned": true})
	links := overfill(t, s)
	hot, pinnedLater, cold := links[:5], links[5], links[6:]
	require.NoError(t, redirectsAll(s.EdgeAddr, slices.Repeat(hot, 10)))

	_, token := newToken(t, s)
	client := nodeClient(t, s, token)
	await(t, func() error {
		keys, err := client.Hot(t.Context())
		for _, l := range hot {
			if err == nil && !slices.ContainsFunc(keys, func(k link.Key) bool { return k.Code == l.Code }) {
				return fmt.Errorf("%s is not in the hot set %v", l.Code, keys)
			}
		}
		return err
	})

	e := joinSparse(t, s)
	_, err := s.API.Edit(t.Context(), pinnedLater.Code, rig.Fields{"pinned": true})
	require.NoError(t, err)
	held := append([]rig.Link{pinned, pinnedLater}, hot...)
	awaitValue(t, e, int64(len(held)), "waypost_edge_replica_links")
	require.NoError(t, s.Stop())

	check := func() {
		t.Helper()
		require.NoError(t, redirectsAll(e.Addr, held))
		unknown := append([]rig.Link{{Code: "lacking"}}, cold[:100]...)
		require.NoError(t, inParallel(len(unknown), 16, func(i int) error {
			return visit{target: unknown[i].Code}.gets(e.Addr, answer{status: http.StatusServiceUnavailable})
		}))
	}
	check()
	awaitValue(t, e, 1, "waypost_edge_breaker_open")
	require.NoError(t, e.Stop())
	e.start(t)
	check()
}

func TestASecondEdgeGetsAColdLinkFromRedis(t *testing.T) {
	t.Parallel()
	pop, err := outside.NewRedis(ownRig(t))
	require.NoError(t, err)
	require.NoError(t, pop.Start(t.Context()))
	// serve is not told of Redis, so only the first edge can put the link there.
	s := ownServe(t, rig.Options{})
	links := overfill(t, s)
	first, second := joinSparse(t, s, "--redis-url", "redis://"+pop.Addr), joinSparse(t, s, "--redis-url", "redis://"+pop.Addr)
	require.NoError(t, second.Stop()) // or the hot set would bring it the link

	require.NoError(t, redirectsAll(first.Addr, links[:1]))
	assert.EqualValues(t, 1, metric(t, first, "waypost_edge_answers_total", "status=302", "tier=origin"))
	client := redis.NewClient(&redis.Options{Addr: pop.Addr})
	defer client.Close()
	await(t, func() error {
		keys, err := client.DBSize(t.Context()).Result()
		if err == nil && keys == 0 {
			return errors.New("nothing is in Redis")
		}
		return err
	})

	require.NoError(t, s.Stop())
	second.start(t)
	awaitRedirects(t, second.Addr, links[:1])
	assert.EqualValues(t, 1, metric(t, second, "waypost_edge_answers_total", "status=302", "tier=redis"))
	require.NoError(t, visit{target: links[1].Code}.gets(second.Addr, answer{status: http.StatusServiceUnavailable}))
}
