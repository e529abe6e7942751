package e2e_test

import (
	"errors"
	"fmt"
	"net/http"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"waypost/bench/internal/rig"
	"waypost/shared/ops"
)

const originRequests = "waypost_origin_node_requests_total"

// Not parallel: a visitor waits only so long for a lookup, and the crowd needs both cores.
func TestTenThousandRequestsForAColdLinkCauseOneLookup(t *testing.T) {
	s := ownServe(t, rig.Options{})
	l := overfill(t, s)[0]
	e := joinSparse(t, s)
	crowd := make([]conn, 10_000)
	for i := range crowd {
		crowd[i] = dial(t, e.Addr)
		_, err := crowd[i].ask(request(ops.HealthPath)) // so that the edge has accepted it
		require.NoError(t, err)
	}

	// Every request is sent before the edge sees one, and the lookup then hangs for a moment.
	require.NoError(t, e.Freeze())
	for _, c := range crowd {
		require.NoError(t, c.say(request("/"+l.Code)))
	}
	require.NoError(t, s.Signal(syscall.SIGSTOP))
	thawErr := e.Thaw()
	time.Sleep(200 * time.Millisecond)
	require.NoError(t, errors.Join(thawErr, s.Signal(syscall.SIGCONT)))

	answers := map[answer]int{}
	for _, c := range crowd {
		got, err := c.hear()
		require.NoError(t, err)
		answers[got]++
	}
	assert.Equal(t, map[answer]int{found(l.URL): len(crowd)}, answers)
	assert.EqualValues(t, 1, metric(t, s, originRequests, "call=lookup"))
	t.Logf("%d requests waited for the lookup", metric(t, e, "waypost_edge_answers_total", "tier=origin"))
	awaitStats(t, s.API, l.Code, rig.Stats{Clicks: int64(len(crowd))})
}

// Not parallel, since it counts every request that the shared origin gets.
func TestAHundredThousandGuessesCauseAtMostFiftyOriginRequestsASecond(t *testing.T) {
	const guesses = 100_000
	scanners := make([]conn, 500)
	for i := range scanners {
		scanners[i] = dial(t, shared.joined.Addr)
	}
	start, before := time.Now(), metric(t, shared, originRequests)
	require.NoError(t, inParallel(len(scanners), len(scanners), func(i int) error {
		for guess := i; guess < guesses; guess += len(scanners) {
			got, err := scanners[i].ask(request(fmt.Sprintf("/Z%06d", guess)))
			if err != nil || got.status != http.StatusNotFound {
				return errors.Join(fmt.Errorf("guess %d: got %v", guess, got), err)
			}
		}
		return nil
	}))
	requests, elapsed := metric(t, shared, originRequests)-before, time.Since(start)
	t.Logf("%d origin requests in %s", requests, elapsed)
	assert.Positive(t, requests, "a 404 must be confirmed")
	assert.LessOrEqual(t, float64(requests)/elapsed.Seconds(), 50.0)
}

func TestLookupsPastTheLookupRateAreShed(t *testing.T) {
	t.Parallel()
	s := ownServe(t, rig.Options{Flags: []string{"--lookup-rate", "2"}})
	pinned := create(t, s.API, rig.Fields{"url": "https://example.com/", "pinned": true})
	cold := overfill(t, s)
	e := joinSparse(t, s)

	for i, l := range cold {
		got, header, err := visit{target: l.Code}.send(e.Addr)
		require.NoError(t, err)
		if got == found(l.URL) {
			continue
		}
		require.Equal(t, http.StatusServiceUnavailable, got.status)
		assert.NotEmpty(t, header.Get("Retry-After"))
		if metric(t, s, "waypost_origin_lookups_shed_total") == 0 {
			continue // only slow
		}
		// Held links and the API are not affected, and the shed link gets its turn.
		next := create(t, s.API, rig.Fields{"url": "https://example.com/next"})
		require.NoError(t, redirectsAll(e.Addr, []rig.Link{pinned}))
		awaitRedirects(t, e.Addr, []rig.Link{next, l})
		t.Logf("lookup %d was the first to be shed", i+1)
		return
	}
	t.Fatalf("none of %d lookups was shed", len(cold))
}
