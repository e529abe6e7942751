package fleet_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"waypost/bench/internal/rig"
	"waypost/bench/load"
	"waypost/shared/bus"
)

const (
	clicksPerSecond = 100
	chrome          = "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/141.0.0.0 Safari/537.36"
)

// click loads the edge's held links until stop is called, which fails the test unless
// every click was redirected to the right place.
func (e *edge) click(t *testing.T) (stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	var (
		running sync.WaitGroup
		result  *load.Result
		err     error
	)
	running.Go(func() {
		result, err = load.Run(ctx, load.Config{
			Addr: e.Addr, Links: e.held, Connections: 4, Rate: clicksPerSecond, Duration: 10 * time.Minute, Timeout: patience,
		})
	})
	t.Cleanup(running.Wait)
	return func() {
		t.Helper()
		e.awaitClicks(t)
		cancel()
		running.Wait()
		require.NoError(t, err)
		require.NoError(t, result.Err())
		e.served += result.Answers()
		t.Logf("%d redirects in %.1f s, none failed; p99 %s", result.Answers(), result.Elapsed.Seconds(), result.Latency(99))
	}
}

// awaitClicks makes sure that the load has met the fleet in its present state.
func (e *edge) awaitClicks(t *testing.T) {
	t.Helper()
	metric(&e.Node, "edge_answers_total", "status=302").awaitRise(t, clicksPerSecond/5)
}

func (f *fleet) click(t *testing.T) (stop func()) {
	t.Helper()
	stopComplete, stopPartial := f.complete.click(t), f.partial.click(t)
	for _, e := range f.edges() {
		e.awaitClicks(t)
	}
	return func() {
		t.Helper()
		stopComplete()
		stopPartial()
	}
}

// visit clicks once, and fails the test unless the status is one of those allowed. It
// returns an error unless the answer is the link's redirect, or 404 for a link without one.
func (f *fleet) visit(t *testing.T, e *edge, l load.Link, allowed ...int) error {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+e.Addr+"/"+l.Code, nil)
	require.NoError(t, err)
	req.Header.Set("User-Agent", chrome)
	resp, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	require.NoError(t, err)
	require.NoError(t, resp.Body.Close())
	require.Contains(t, allowed, resp.StatusCode, "%s/%s", e.Addr, l.Code)
	if resp.StatusCode == http.StatusFound {
		f.visited[l.Code]++
	}
	if got := resp.Header.Get("Location"); got != l.Location || resp.StatusCode == http.StatusServiceUnavailable {
		return fmt.Errorf("%s/%s gave %d %.80q, not %.80q", e.Addr, l.Code, resp.StatusCode, got, l.Location)
	}
	return nil
}

// awaitRedirect is for a link that the edge may have to ask about, so 503 may come first but 404 never.
func (f *fleet) awaitRedirect(t *testing.T, e *edge, l load.Link) {
	t.Helper()
	await(t, func() error { return f.visit(t, e, l, http.StatusFound, http.StatusServiceUnavailable) })
}

func (f *fleet) nextCold(t *testing.T) load.Link {
	t.Helper()
	require.NotEmpty(t, f.cold, "no cold link is left")
	l := f.cold[0]
	f.cold = f.cold[1:]
	return l
}

func (f *fleet) edited() load.Link {
	return load.Link{Code: editedCode, Location: fmt.Sprint("https://example.com/edit/", f.edits)}
}

// editReachesEdges changes a link that both edges hold, and which must redirect throughout.
func (f *fleet) editReachesEdges(t *testing.T) {
	t.Helper()
	f.edits++
	await(t, func() error {
		_, err := f.apis[f.edits%2].Edit(t.Context(), editedCode, rig.Fields{"url": f.edited().Location})
		return err
	})
	for _, e := range f.edges() {
		await(t, func() error { return f.visit(t, e, f.edited(), http.StatusFound) })
	}
}

// answersEverything checks what needs the origin: absent codes, and new and cold links.
func (f *fleet) answersEverything(t *testing.T) {
	t.Helper()
	fresh := load.Link{Location: "https://example.com/" + rand.Text()}
	await(t, func() error {
		l, err := f.apis[0].Create(t.Context(), rig.Fields{"url": fresh.Location})
		fresh.Code = l.Code
		return err
	})
	for _, e := range f.edges() {
		f.awaitRedirect(t, e, fresh)
		absent := load.Link{Code: rand.Text()}
		await(t, func() error { return f.visit(t, e, absent, http.StatusNotFound, http.StatusServiceUnavailable) })
	}
	f.awaitRedirect(t, f.partial, f.nextCold(t))
}

// answersWhatItHolds checks edges that have no origin to ask.
func (f *fleet) answersWhatItHolds(t *testing.T) {
	t.Helper()
	for _, e := range f.edges() {
		require.NoError(t, f.visit(t, e, f.edited(), http.StatusFound))
		require.Error(t, f.visit(t, e, load.Link{Code: rand.Text()}, http.StatusServiceUnavailable))
	}
	cold := f.nextCold(t)
	require.NoError(t, f.visit(t, f.complete, cold, http.StatusFound))
	require.Error(t, f.visit(t, f.partial, cold, http.StatusServiceUnavailable))
}

// clickStream returns what NATS says of the stream that holds clicks until they are counted.
func (f *fleet) clickStream(ctx context.Context) (*jetstream.StreamInfo, error) {
	conn, err := nats.Connect(f.nats.URL(f.nats.Addrs()...))
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(2*time.Second))
	if err != nil {
		return nil, err
	}
	stream, err := js.Stream(ctx, bus.ClickStream)
	if err != nil {
		return nil, err
	}
	return stream.CachedInfo(), nil
}

// countsAreExact compares the stats with all redirects so far. The load must have stopped.
func (f *fleet) countsAreExact(t *testing.T) {
	t.Helper()
	await(t, func() error { return f.compareCounts(t.Context()) })
	// Only once nothing is on its way is it certain that nothing will be counted twice.
	for _, e := range f.edges() {
		metric(&e.Node, "edge_spool_bytes").awaitValue(t, 0)
		e.lostNothing(t)
	}
	await(t, func() error {
		info, err := f.clickStream(t.Context())
		if err == nil && info.State.Msgs > 0 {
			return fmt.Errorf("%d batches are still in the stream", info.State.Msgs)
		}
		return err
	})
	await(t, func() error { return f.compareCounts(t.Context()) })
}

func (e *edge) lostNothing(t *testing.T) {
	t.Helper()
	require.Zero(t, metric(&e.Node, "edge_clicks_dropped_total").value(t), "clicks dropped")
	require.Zero(t, metric(&e.Node, "edge_replica_state", "state=rebuilding").value(t), "rebuilding")
	require.Zero(t, metric(&e.Node, "edge_replica_set_aside").value(t), "replicas rebuilt")
}

func (f *fleet) compareCounts(ctx context.Context) error {
	compare := func(served int64, links ...load.Link) error {
		var counted int64
		for _, l := range links {
			stats, err := f.apis[0].Stats(ctx, l.Code)
			if err != nil {
				return err
			}
			counted += stats.Clicks
		}
		if counted != served {
			return fmt.Errorf("%d redirects but %d clicks, for %d links from %s on", served, counted, len(links), links[0].Code)
		}
		return nil
	}
	if err := errors.Join(compare(f.complete.served, f.complete.held...), compare(f.partial.served, f.partial.held...)); err != nil {
		return err
	}
	for code, served := range f.visited {
		if err := compare(served, load.Link{Code: code}); err != nil {
			return err
		}
	}
	return nil
}
