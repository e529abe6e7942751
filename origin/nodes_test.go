package origin_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"waypost/shared/clicks"
	"waypost/shared/feed"
	"waypost/shared/link"
	"waypost/shared/node"
	"waypost/shared/wire"
)

func keysOf(codes ...string) (keys []link.Key) {
	for _, code := range codes {
		keys = append(keys, link.Key{Domain: 1, Code: code})
	}
	return keys
}

func (c *client) lookup(codes ...string) *feed.Lookup {
	c.t.Helper()
	answer, err := c.node.Lookup(c.t.Context(), keysOf(codes...))
	require.NoError(c.t, err)
	return answer
}

func codesOf(rows []feed.Row) (codes []string) {
	for _, r := range rows {
		codes = append(codes, r.Code)
	}
	return codes
}

func TestLookupAnswersAsManyKeysAsFit(t *testing.T) {
	t.Parallel()
	c := newSite(t).start()
	c.create(aliased("a"))
	c.create(aliased("gone"))
	c.do("DELETE /v1/links/gone", "")
	answer := c.lookup("a", "absent", "gone", "a")
	assert.Equal(t, c.head(), answer.Head)
	assert.Equal(t, 4, answer.Answered)
	assert.Equal(t, c.changes(feed.Position{}).Links, answer.Links, "the rows are the feed's, tombstone included")

	var items, codes []string
	for i := range feed.MaxLookupKeys / 2 {
		code := fmt.Sprint("long", i)
		items = append(items, fmt.Sprintf(`{"alias":%q,"url":"https://example.com/%s"}`, code, strings.Repeat("x", 8000)))
		codes = append(codes, "absent"+code, code)
	}
	c.batch(items)
	first := c.lookup(codes...)
	require.Less(t, first.Answered, len(codes))
	assert.Len(t, first.Links, first.Answered/2)
	assert.Len(t, c.lookup(codes[first.Answered:]...).Links, len(items)-len(first.Links))
}

func TestLookupsPastTheRateAreShed(t *testing.T) {
	t.Parallel()
	const perSecond, calls = 2, 100
	s := newSite(t)
	cfg, registry := s.config(), prometheus.NewRegistry()
	cfg.LookupRate, cfg.Metrics = perSecond, registry
	c := s.launch(cfg).await(200)
	began := time.Now()
	replies := together(calls, func(int) reply {
		return c.withKey(s.token).do("POST "+node.LookupPath, string(feed.EncodeKeys(keysOf("a"))))
	})
	counts := statuses(replies)
	assert.Positive(t, counts[200])
	assert.LessOrEqual(t, float64(counts[200]), 1+perSecond*time.Since(began).Seconds())
	require.Equal(t, calls-counts[200], counts[503])
	assert.Equal(t, "1", replies[slices.IndexFunc(replies, func(r reply) bool { return r.status == 503 })].header.Get("Retry-After"))
	require.NoError(t, testutil.GatherAndCompare(registry, strings.NewReader(fmt.Sprintf(`
# HELP waypost_origin_lookups_shed_total Lookups refused for their rate, or because too many were waiting.
# TYPE waypost_origin_lookups_shed_total counter
waypost_origin_lookups_shed_total %d
`, counts[503])), "waypost_origin_lookups_shed_total"))
	for _, name := range []string{"node_requests_total", "requests_total", "request_seconds", "postgres_up", "bus_connected", "bus_sign_ins_total"} {
		series, err := testutil.GatherAndCount(registry, "waypost_origin_"+name)
		require.NoError(t, err)
		assert.Positive(t, series, name)
	}
}

func TestASparsePageHoldsThePinnedLinks(t *testing.T) {
	t.Parallel()
	c := newSite(t).start()
	pinned := func(alias string) string { return fmt.Sprintf(`{"url":"example.com","alias":%q,"pinned":true}`, alias) }
	assert.True(t, c.create(pinned("a")).Pinned)
	assert.False(t, c.create(aliased("b")).Pinned)
	c.create(pinned("c"))
	c.create(aliased("d"))
	assert.True(t, c.do("PATCH /v1/links/b", `{"pinned":true}`).link(200).Pinned)
	assert.True(t, c.do("PATCH /v1/links/b", `{"title":"still"}`).link(200).Pinned)
	assert.False(t, c.do("PATCH /v1/links/c", `{"pinned":null}`).link(200).Pinned)
	assert.True(t, c.do("GET /v1/links/a", "").link(200).Pinned)
	c.do("PATCH /v1/links/a", `{"pinned":"yes"}`).problem(422, "pinned")
	until := c.head().Number
	c.create(pinned("e"))

	page := func(after, until feed.Number) *feed.Page {
		p, err := c.node.Changes(t.Context(), node.ChangesQuery{After: feed.Position{Number: after}, SparseUntil: until})
		require.NoError(t, err)
		return p
	}
	p := page(0, until)
	require.Equal(t, []string{"a", "b"}, codesOf(p.Links))
	assert.True(t, p.Links[0].Pinned)
	assert.Len(t, p.Domains, 1)
	assert.Equal(t, []feed.Number{0, until, until + 1}, []feed.Number{p.From, p.To, p.Head})
	assert.Equal(t, until+1, page(0, until+100).To)
	assert.Equal(t, []string{"d", "b", "c", "e"}, codesOf(page(2, 2).Links), "past its end the feed is whole")
}

func TestWelcomeEstimatesTheLinks(t *testing.T) {
	t.Parallel()
	const links, each = 1000, 55 + 7 + 100
	s := newSite(t)
	c := s.start()
	c.batch(slices.Repeat([]string{to("https://example.com/" + strings.Repeat("x", 80))}, links))
	estimates := func(tolerance float64) {
		require.EventuallyWithT(t, func(collect *assert.CollectT) {
			w, err := c.node.Welcome(t.Context())
			require.NoError(collect, err)
			assert.InEpsilon(collect, links*each, w.LinkBytes, tolerance)
		}, patience, poll)
	}
	estimates(0.5)
	s.exec(`ANALYZE links`)
	estimates(0.05)
	s.pg.Stop()
	c.await(503)
	estimates(0.05)
}

func sealed(number int64, id link.ID, count int, at time.Time) []byte {
	var segment clicks.Segment
	for range count {
		segment.Add(&clicks.Click{Link: id, Time: at})
	}
	return clicks.Seal(clicks.BatchID{Boot: 1, Number: number}, []*clicks.Segment{&segment})
}

func TestRelayedClicksMakeTheHotSetOnEveryOrigin(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	c, other := s.start(), s.start()
	c.batch([]string{aliased("warm"), aliased("hot"), aliased("old"), aliased("cold")})
	rows := c.lookup("warm", "hot", "old").Links
	edge := c.enrol("fra-1")
	relay := func(batch []byte) {
		require.Eventually(t, func() bool { return edge.node.RelayClicks(t.Context(), batch) == nil }, patience, poll)
	}
	relay(sealed(1, rows[2].ID, 1000, time.Now().Add(-time.Hour)))
	relay(sealed(2, 42, 1000, time.Now())) // no such link
	for i := range int64(10) {
		relay(sealed(3, rows[0].ID, 20, time.Now())) // counts once
		relay(sealed(4+i, rows[1].ID, 10, time.Now()))
	}
	for _, origin := range []*client{c, other} {
		require.EventuallyWithT(t, func(collect *assert.CollectT) {
			hot, err := origin.node.Hot(t.Context())
			require.NoError(collect, err)
			assert.Equal(collect, keysOf("hot", "warm"), hot)
		}, patience, poll)
	}
	assert.Equal(t, 1, s.count("click_batches"))

	require.Error(t, edge.node.RelayClicks(t.Context(), make([]byte, wire.MaxEnvelope+1)))
	s.nats.Stop()
	edge.do("POST "+node.ClicksPath, "x").problem(503, "NATS")
	s.nats.Start()
	relay(sealed(20, rows[0].ID, 1, time.Now()))
}
