package load_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"waypost/bench/load"
)

type server struct {
	*httptest.Server
	requests, connections atomic.Int64
}

func serve(t *testing.T, handler http.HandlerFunc) *server {
	s := &server{}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		handler(w, r)
	}))
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.connections.Add(1)
		}
	}
	s.Start()
	t.Cleanup(s.Close)
	return s
}

func redirect(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Location", "https://example.com"+r.URL.Path)
	w.WriteHeader(http.StatusFound)
}

// runUntil sends load until the server has seen that many requests.
func runUntil(t *testing.T, s *server, requests int64, cfg load.Config) *load.Result {
	ctx, cancel := context.WithCancel(t.Context())
	var watcher sync.WaitGroup
	defer watcher.Wait()
	watcher.Go(func() {
		defer cancel()
		assert.Eventually(t, func() bool { return s.requests.Load() >= requests }, time.Minute, time.Millisecond)
	})
	cfg.Addr, cfg.Duration = s.Listener.Addr().String(), time.Minute
	result, err := load.Run(ctx, cfg)
	require.NoError(t, err)
	return result
}

func eachDriver(t *testing.T, test func(*testing.T, load.Config)) {
	for _, portable := range []bool{false, true} {
		t.Run(fmt.Sprintf("portable=%t", portable), func(t *testing.T) {
			test(t, load.Config{
				Links:       []load.Link{{Code: "a", Location: "https://example.com/a"}, {Code: "b", Location: "https://example.com/b"}},
				Connections: 4,
				Portable:    portable,
			})
		})
	}
}

func TestKeepAliveCountsEveryAnswer(t *testing.T) {
	eachDriver(t, func(t *testing.T, cfg load.Config) {
		s := serve(t, redirect)
		result := runUntil(t, s, 500, cfg)
		require.NoError(t, result.Err())
		assert.Equal(t, map[int]int64{302: s.requests.Load()}, result.Statuses)
		assert.LessOrEqual(t, s.connections.Load(), int64(cfg.Connections))
	})
}

func TestConnectionPerClick(t *testing.T) {
	eachDriver(t, func(t *testing.T, cfg load.Config) {
		s := serve(t, func(w http.ResponseWriter, r *http.Request) {
			assert.True(t, r.Close)
			assert.Contains(t, r.UserAgent(), "Chrome/")
			redirect(w, r)
		})
		cfg.ConnectionPerClick = true
		result := runUntil(t, s, 200, cfg)
		require.NoError(t, result.Err())
		assert.Equal(t, s.requests.Load(), result.Answers())
		assert.Equal(t, s.connections.Load(), result.Answers())
	})
}

func TestReconnectsWhenTheServerSaysClose(t *testing.T) {
	eachDriver(t, func(t *testing.T, cfg load.Config) {
		s := serve(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Connection", "close")
			redirect(w, r)
		})
		require.NoError(t, runUntil(t, s, 50, cfg).Err())
	})
}

func TestWrongAnswersAreCounted(t *testing.T) {
	eachDriver(t, func(t *testing.T, cfg load.Config) {
		s := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/a" {
				http.NotFound(w, r)
				return
			}
			http.Redirect(w, r, "https://example.com/elsewhere", http.StatusFound)
		})
		result := runUntil(t, s, 200, cfg)
		assert.Equal(t, s.requests.Load(), result.Wrong)
		assert.Positive(t, result.Statuses[404])
		assert.Positive(t, result.Statuses[302])
		assert.ErrorContains(t, result.Err(), "not a redirect to")
	})
}

func TestUnansweredRequestsAreErrors(t *testing.T) {
	for cause, handler := range map[string]http.HandlerFunc{
		"timeout":                             func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"connection closed before the answer": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		eachDriver(t, func(t *testing.T, cfg load.Config) {
			if cause == "timeout" {
				cfg.Timeout = 50 * time.Millisecond
			}
			result := runUntil(t, serve(t, handler), 8, cfg)
			assert.Zero(t, result.Answers())
			assert.GreaterOrEqual(t, result.Errors[cause], int64(8), "%v", result.Errors)
		})
	}
}

func TestStopsAfterItsDuration(t *testing.T) {
	eachDriver(t, func(t *testing.T, cfg load.Config) {
		s := serve(t, redirect)
		cfg.Addr, cfg.Duration = s.Listener.Addr().String(), 50*time.Millisecond
		result, err := load.Run(t.Context(), cfg)
		require.NoError(t, err)
		assert.GreaterOrEqual(t, result.Elapsed, cfg.Duration)
		assert.Equal(t, s.requests.Load(), result.Answers())
	})
}

func TestOpenLoopChargesAStallToTheRequestsBehindIt(t *testing.T) {
	var stall sync.Once
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		stall.Do(func() { time.Sleep(400 * time.Millisecond) })
		redirect(w, r)
	})
	result, err := load.Run(t.Context(), load.Config{
		Addr: s.Listener.Addr().String(), Links: []load.Link{{Code: "a"}}, Connections: 1, Rate: 400, Duration: 250 * time.Millisecond,
	})
	require.NoError(t, err)
	require.NoError(t, result.Err())
	assert.EqualValues(t, 100, result.Answers())
	assert.Greater(t, result.Latency(50), 200*time.Millisecond)
}

func TestBadConfigIsRefused(t *testing.T) {
	for want, spoil := range map[string]func(*load.Config){
		"no links":     func(c *load.Config) { c.Links = nil },
		"duration":     func(c *load.Config) { c.Duration = 0 },
		"connections":  func(c *load.Config) { c.Connections = 0 },
		"rate":         func(c *load.Config) { c.Rate = -1 },
		"distribution": func(c *load.Config) { c.Distribution = "normal" },
	} {
		cfg := load.Config{Addr: serve(t, redirect).Listener.Addr().String(), Links: []load.Link{{Code: "a"}}, Connections: 1, Duration: time.Second}
		spoil(&cfg)
		_, err := load.Run(t.Context(), cfg)
		assert.ErrorContains(t, err, want)
	}
}

func TestLinksFile(t *testing.T) {
	links := []load.Link{{Code: "a", Location: "https://example.com/?a%2fb"}, {Code: "b"}}
	var file strings.Builder
	require.NoError(t, load.WriteLinks(&file, links))
	read, err := load.ReadLinks(strings.NewReader(file.String()))
	require.NoError(t, err)
	assert.Equal(t, links, read)

	_, err = load.ReadLinks(strings.NewReader("a\n\nb https://example.com/\n"))
	assert.ErrorContains(t, err, "line 3")
}
