package e2e_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"waypost/bench/internal/rig"
	"waypost/shared/ops"
)

func TestClientsThatHoldEveryDescriptorLockNobodyOut(t *testing.T) {
	t.Parallel()
	const descriptors = 128
	for name, occupy := range map[string]func(conn) error{
		"idle":    func(c conn) error { _, err := c.ask(request(ops.HealthPath)); return err },
		"stalled": func(c conn) error { return c.say("GET /slow HTTP/1.1\r\nHost: loc") },
	} {
		t.Run(name, func(t *testing.T) {
			links := createMany(t, shared.API, 1, 0)
			e := enrol(t, rigUnder(t, fmt.Sprintf("prlimit --nofile=%d", descriptors)), shared.Serve, rig.Options{})
			e.start(t)
			const rounds = 20
			for range rounds {
				for range descriptors / 4 {
					require.NoError(t, occupy(dial(t, e.Addr)))
				}
				require.NoError(t, redirectsAll(e.Addr, links))
			}
			assert.Positive(t, metric(t, e, "waypost_edge_connections_shed_total"))

			// The edge has kept descriptors for its own work.
			awaitStats(t, shared.API, links[0].Code, rig.Stats{Clicks: rounds})
			require.NoError(t, shared.API.Delete(t.Context(), links[0].Code))
			await(t, func() error { return visit{target: links[0].Code}.gets(e.Addr, answer{status: http.StatusGone}) })
		})
	}
}

func TestSlowClientsAreCutOffAndDelayNobody(t *testing.T) {
	t.Parallel()
	addr, links := shared.joined.Addr, createMany(t, shared.API, 1, 8000)
	click := request("/" + links[0].Code)
	drip := func(c conn, start string) (err error) {
		// Each byte comes well within any timeout for a single read.
		for end, text := time.Now().Add(patience), start; err == nil; text = "x" {
			if time.Now().After(end) {
				return os.ErrDeadlineExceeded
			}
			err = c.say(text)
			time.Sleep(100 * time.Millisecond)
		}
		return err
	}
	// Each returns what ended its connection.
	clients := map[string]func(conn) error{
		"silent": func(c conn) error {
			_ = c.SetDeadline(time.Now().Add(patience))
			_, err := io.Copy(io.Discard, c)
			return err
		},
		"dripping headers": func(c conn) error { return drip(c, "GET /slow HTTP/1.1\r\nCookie: ") },
		"dripping a body": func(c conn) error {
			return drip(c, "POST /slow HTTP/1.1\r\nHost: localhost\r\nContent-Length: 60000\r\n\r\n")
		},
		// The answers to these are more than the sockets' buffers take.
		"not reading": func(c conn) error { return drip(c, strings.Repeat(click, 2000)) },
	}
	type ending struct {
		client string
		err    error
	}
	endings := make(chan ending, len(clients))
	for name, client := range clients {
		c := dial(t, addr)
		go func() { endings <- ending{name, client(c)} }()
	}
	for left := len(clients); left > 0; {
		select {
		case end := <-endings:
			assert.NotErrorIs(t, end.err, os.ErrDeadlineExceeded, "the edge kept a client that was %s", end.client)
			left--
		case <-time.After(100 * time.Millisecond):
			require.NoError(t, redirectsAll(addr, links))
		}
	}
}

func TestShutdownFailsReadinessWhileItRedirectsAndThenFlushes(t *testing.T) {
	t.Parallel()
	const delay = 5 * time.Second
	links := createMany(t, shared.API, 1, 0)
	e := join(t, shared.Serve, "--drain-delay", delay.String())
	start, stopped := time.Now(), make(chan error, 1)
	go func() { stopped <- e.Stop() }()

	var notReady error
	await(t, func() error {
		if notReady = rig.Ready(t.Context(), e.Addr); notReady == nil {
			return errors.New("still ready")
		}
		return nil
	})
	refusal(t, http.StatusServiceUnavailable, notReady)
	require.NoError(t, rig.Healthy(t.Context(), e.Addr))

	// Clicks go on to the last moment, so some are still in memory when the listener closes.
	var clicks int64
	await(t, func() error {
		got, _, err := visit{target: links[0].Code}.send(e.Addr)
		if err != nil {
			return nil //nolint:nilerr // the listener has closed
		}
		require.Equal(t, found(links[0].URL), got)
		clicks++
		return errors.New("still listening")
	})
	assert.GreaterOrEqual(t, time.Since(start), delay)
	assert.Positive(t, clicks)
	require.NoError(t, <-stopped)
	awaitStats(t, shared.API, links[0].Code, rig.Stats{Clicks: clicks})
}
