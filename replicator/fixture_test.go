package replicator

import (
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"waypost/deploy/testenv"
	"waypost/shared/bus"
	"waypost/shared/feed"
	"waypost/shared/link"
	"waypost/shared/node"
	"waypost/shared/popcache"
)

// row is the link that change n made.
func row(n feed.Number) feed.Row {
	key := link.Key{Domain: 1, Code: strconv.FormatInt(int64(n), 10)}
	return feed.Row{Number: n, Link: link.Link{Key: key, ID: link.ID(n), URL: "https://a.example/", Status: 302}}
}

func copyAt(epoch feed.Epoch, head, n feed.Number) feed.Copy {
	return feed.Copy{ReadAt: feed.Position{Epoch: epoch, Number: head}, Row: row(n)}
}

// origin serves a log in pages of at most three numbers, and answers at most three keys of a lookup.
type origin struct {
	bus         node.Bus
	hot         []link.Key
	epoch, head atomic.Int64
	down        atomic.Bool

	mu       sync.Mutex
	answered []link.Key
}

func newOrigin(named node.Bus, hot ...feed.Number) *origin {
	o := &origin{bus: named}
	for _, n := range hot {
		o.hot = append(o.hot, row(n).Key)
	}
	o.epoch.Store(1)
	o.head.Store(100)
	return o
}

func (o *origin) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	head := feed.Position{Epoch: feed.Epoch(o.epoch.Load()), Number: feed.Number(o.head.Load())}
	if o.down.Load() {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	var answer []byte
	switch r.URL.Path {
	case node.WelcomePath:
		answer, _ = json.Marshal(node.Welcome{Installation: 1, ID: 1, Kind: node.Replicator, Bus: o.bus})
	case node.HotPath:
		answer = feed.EncodeKeys(o.hot)
	case node.LookupPath:
		body, _ := io.ReadAll(r.Body)
		keys, _ := feed.DecodeKeys(body, feed.MaxLookupKeys)
		answer = o.lookup(head, keys[:min(3, len(keys))]).Encode()
	case node.ChangesPath:
		q, _ := node.ParseChangesQuery(r.URL.Query())
		page := feed.Page{Installation: 1, Epoch: head.Epoch, From: q.After.Number, Head: head.Number}
		if page.From == node.Latest {
			page.From = page.Head
		}
		page.To = min(page.From+3, page.Head)
		for n := page.From + 1; n <= page.To; n++ {
			page.Links = append(page.Links, row(n))
		}
		answer = page.Encode()
	}
	_, _ = w.Write(answer) //nolint:gosec // not a web page
}

func (o *origin) lookup(head feed.Position, keys []link.Key) *feed.Lookup {
	answer := &feed.Lookup{Installation: 1, Head: head, Answered: len(keys)}
	for _, key := range keys {
		n, _ := strconv.Atoi(key.Code)
		answer.Links = append(answer.Links, row(feed.Number(n)))
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.answered = append(o.answered, keys...)
	return answer
}

func (o *origin) lookedUp() []link.Key {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.answered)
}

type running struct {
	*Replicator
	t        *testing.T
	registry *prometheus.Registry
}

func start(t *testing.T, o *origin, cfg Config) running {
	t.Helper()
	api, registry := httptest.NewServer(o), prometheus.NewRegistry()
	t.Cleanup(api.Close)
	cfg.Origin, cfg.Token, cfg.Logger, cfg.Metrics = api.URL, "token", slog.New(slog.DiscardHandler), registry
	r, err := New(cfg)
	require.NoError(t, err)
	require.Error(t, r.Ready(t.Context()))
	var wg sync.WaitGroup
	wg.Go(func() { assert.NoError(t, r.Run(t.Context())) })
	t.Cleanup(wg.Wait)
	return running{r, t, registry}
}

func (r running) metric(name string) float64 {
	families, err := r.registry.Gather()
	assert.NoError(r.t, err)
	for _, family := range families {
		if m := family.GetMetric()[0]; family.GetName() == "waypost_replicator_"+name {
			return m.GetGauge().GetValue() + m.GetCounter().GetValue()
		}
	}
	r.t.Errorf("no metric %s", name)
	return 0
}

func subscribe(t *testing.T, server *testenv.NATSServer, subject string) (*nats.Conn, *nats.Subscription) {
	t.Helper()
	conn, err := bus.Connect(server.Access().Endpoint, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	sub, err := conn.SubscribeSync(subject)
	require.NoError(t, err)
	require.NoError(t, conn.Flush())
	return conn, sub
}

// openCache returns an edge's view of Redis.
func openCache(t *testing.T, redis *testenv.RedisServer) *popcache.Cache {
	t.Helper()
	cache, err := popcache.Open(redis.URL(), slog.New(slog.DiscardHandler), "edge", nil)
	require.NoError(t, err)
	var wg sync.WaitGroup
	wg.Go(func() { cache.Run(t.Context()) })
	t.Cleanup(wg.Wait)
	return cache
}

func awaitCopies(t *testing.T, cache *popcache.Cache, want ...feed.Copy) {
	t.Helper()
	var keys []link.Key
	for _, c := range want {
		keys = append(keys, c.Key)
	}
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		assert.Equal(c, want, cache.Get(t.Context(), want[0].ReadAt.Epoch, keys))
	}, time.Minute, 10*time.Millisecond)
}
