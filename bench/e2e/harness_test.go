package e2e_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"waypost/bench/internal/rig"
)

const (
	// patience only ends a test that has failed; nothing here is timed.
	patience = time.Minute
	chrome   = "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/141.0.0.0 Safari/537.36"
)

// ownRig is for a test that stops or breaks what it runs.
func ownRig(t *testing.T) *rig.Rig {
	t.Helper()
	return rigOf(t, binary)
}

func rigOf(t *testing.T, program string) *rig.Rig {
	t.Helper()
	r, err := rig.New(program)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, r.Close()) })
	return r
}

func ownFleet(t *testing.T) fleet {
	t.Helper()
	f, err := startFleet(t.Context(), ownRig(t))
	require.NoError(t, err)
	return f
}

func ownServe(t *testing.T, opts rig.Options) *rig.Serve {
	t.Helper()
	s, err := ownRig(t).Serve(t.Context(), opts)
	require.NoError(t, err)
	return s
}

// newAlias lets tests repeat against the shared serve.
func newAlias() string { return "t" + strings.ToLower(rand.Text()) }

func create(t *testing.T, api *rig.API, fields rig.Fields) rig.Link {
	t.Helper()
	l, err := api.Create(t.Context(), fields)
	require.NoError(t, err)
	return l
}

// refusal returns the body of an API error, which must have the given status.
func refusal(t *testing.T, status int, err error) string {
	t.Helper()
	var refused *rig.StatusError
	require.ErrorAs(t, err, &refused)
	require.Equal(t, status, refused.Status, refused.Body)
	return refused.Body
}

func await(t *testing.T, check func() error) {
	t.Helper()
	require.NoError(t, rig.Await(t.Context(), patience, check))
}

// inParallel calls do with each number below count, width at a time, until one fails.
func inParallel(count, width int, do func(i int) error) error {
	group, ctx := errgroup.WithContext(context.Background())
	group.SetLimit(width)
	for i := 0; i < count && ctx.Err() == nil; i++ {
		group.Go(func() error { return do(i) })
	}
	return group.Wait()
}

// answer is what an edge said.
type answer struct {
	status   int
	location string
}

func found(location string) answer { return answer{http.StatusFound, location} }

// visit is a request to an edge: by default, a GET from Chrome.
type visit struct {
	method string
	// target is the path and query, without the leading slash.
	target  string
	headers map[string]string
}

// send opens a new connection, as a click does, and follows no redirect.
func (v visit) send(addr string) (answer, http.Header, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, v.method, "http://"+addr+"/"+v.target, nil)
	if err != nil {
		return answer{}, nil, err
	}
	req.Header.Set("User-Agent", chrome)
	for name, value := range v.headers {
		req.Header.Set(name, value)
	}
	resp, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return answer{}, nil, err
	}
	_, err = io.Copy(io.Discard, resp.Body)
	return answer{resp.StatusCode, resp.Header.Get("Location")}, resp.Header, errors.Join(err, resp.Body.Close())
}

// gets returns an error unless the visit is answered with want.
func (v visit) gets(addr string, want answer) error {
	got, _, err := v.send(addr)
	if err == nil && got != want {
		return fmt.Errorf("%s/%s: got %v, want %v", addr, v.target, got, want)
	}
	return err
}

// expect visits every edge once.
func (f fleet) expect(t *testing.T, v visit, want answer) {
	t.Helper()
	for _, addr := range f.edges() {
		require.NoError(t, v.gets(addr, want))
	}
}

// converge waits for a change to reach every edge.
func (f fleet) converge(t *testing.T, v visit, want answer) {
	t.Helper()
	for _, addr := range f.edges() {
		await(t, func() error { return v.gets(addr, want) })
	}
}

func awaitStats(t *testing.T, api *rig.API, code string, want rig.Stats) {
	t.Helper()
	await(t, func() error {
		got, err := api.Stats(t.Context(), code)
		if err == nil && got != want {
			return fmt.Errorf("stats of %s: got %+v, want %+v", code, got, want)
		}
		return err
	})
}
