package e2e_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"waypost/bench/internal/rig"
	"waypost/shared/node"
)

// noDrainDelay is a setting in the environment, so that a test's flag overrides it.
const noDrainDelay = "WAYPOST_DRAIN_DELAY=0s"

// edge is an edge that a test joined to a serve.
type edge struct {
	*rig.Edge
	name, token string
}

// join starts an edge and waits until it is ready.
func join(t *testing.T, s *rig.Serve, flags ...string) edge {
	t.Helper()
	e := enrol(t, ownRig(t), s, rig.Options{Flags: flags})
	e.start(t)
	return e
}

// enrol returns an edge that has not been started.
func enrol(t *testing.T, r *rig.Rig, s *rig.Serve, opts rig.Options) edge {
	t.Helper()
	name, token := newToken(t, s)
	opts.Env = append(opts.Env, noDrainDelay)
	e, err := r.NewEdge(s.API.URL, token, opts)
	require.NoError(t, err)
	return edge{e, name, token}
}

func newToken(t *testing.T, s *rig.Serve) (name, token string) {
	t.Helper()
	name = newAlias()
	token, err := s.API.AddEdge(t.Context(), name)
	require.NoError(t, err)
	return name, token
}

func (e edge) start(t *testing.T) {
	t.Helper()
	require.NoError(t, e.Start(t.Context()))
	require.NoError(t, e.Await(t.Context(), patience, func() error { return rig.Ready(t.Context(), e.Addr) }))
}

// rigUnder returns a rig that runs waypost through a command such as prlimit.
func rigUnder(t *testing.T, command string) *rig.Rig {
	t.Helper()
	script := filepath.Join(t.TempDir(), "waypost")
	// Another process writes it: a file that this one has open while it forks cannot be run.
	write := exec.CommandContext(t.Context(), "install", "-m", "700", "/dev/stdin", script)
	write.Stdin = strings.NewReader(fmt.Sprintf("#!/bin/sh\nexec %s '%s' \"$@\"\n", command, binary))
	require.NoError(t, write.Run())
	return rigOf(t, script)
}

// nodeClient calls the origin as an edge does.
func nodeClient(t *testing.T, s *rig.Serve, token string) *node.Client {
	t.Helper()
	client, err := node.NewClient(s.API.URL, token)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

func welcome(t *testing.T, client *node.Client) (w node.Welcome) {
	t.Helper()
	await(t, func() (err error) {
		w, err = client.Welcome(t.Context())
		return err
	})
	return w
}

// metered is a process with metrics.
type metered interface {
	Metric(ctx context.Context, name string, labels ...string) (int64, error)
	Await(ctx context.Context, patience time.Duration, check func() error) error
}

func metric(t *testing.T, of metered, name string, labels ...string) int64 {
	t.Helper()
	value, err := of.Metric(t.Context(), name, labels...)
	require.NoError(t, err)
	return value
}

// awaitMetric waits until a metric is from least to most.
func awaitMetric(t *testing.T, of metered, least, most int64, name string, labels ...string) {
	t.Helper()
	require.NoError(t, of.Await(t.Context(), patience, func() error {
		value, err := of.Metric(t.Context(), name, labels...)
		if err == nil && (value < least || value > most) {
			return fmt.Errorf("%s%v is %d, want %d to %d", name, labels, value, least, most)
		}
		return err
	}))
}

func awaitValue(t *testing.T, of metered, want int64, name string, labels ...string) {
	t.Helper()
	awaitMetric(t, of, want, want, name, labels...)
}

func awaitAbove(t *testing.T, of metered, floor int64, name string) {
	t.Helper()
	awaitMetric(t, of, floor+1, math.MaxInt64, name)
}

func awaitState(t *testing.T, of metered, state node.ReplicaState) {
	t.Helper()
	awaitValue(t, of, 1, "waypost_edge_replica_state", "state="+string(state))
}

// createMany makes links whose destinations all differ and are about urlBytes long.
func createMany(t *testing.T, api *rig.API, count, urlBytes int) (links []rig.Link) {
	t.Helper()
	all := make([]rig.Fields, count)
	for i := range all {
		url := "https://example.com/" + newAlias()
		all[i] = rig.Fields{"url": url + strings.Repeat("x", max(0, urlBytes-len(url)))}
	}
	for batch := range slices.Chunk(all, 100) {
		created, err := api.CreateBatch(t.Context(), batch)
		require.NoError(t, err)
		links = append(links, created...)
	}
	return links
}

func redirectsAll(addr string, links []rig.Link) error {
	return inParallel(len(links), 8, func(i int) error { return visit{target: links[i].Code}.gets(addr, found(links[i].URL)) })
}

// awaitRedirects visits each link until it redirects. Meanwhile the edge may say only 503.
func awaitRedirects(t *testing.T, addr string, links []rig.Link) {
	t.Helper()
	require.NoError(t, inParallel(len(links), 8, func(i int) error {
		var got answer
		var sendErr error
		err := rig.Await(t.Context(), patience, func() error {
			if got, _, sendErr = (visit{target: links[i].Code}).send(addr); got.status == http.StatusServiceUnavailable {
				return errors.New("status 503")
			}
			return nil
		})
		if err = errors.Join(err, sendErr); err != nil || got != found(links[i].URL) {
			return errors.Join(fmt.Errorf("%s: got %v, want %s", links[i].Code, got, links[i].URL), err)
		}
		return nil
	}))
}

// waypost runs a command that must succeed, and returns its standard output.
func waypost(t *testing.T, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var log bytes.Buffer
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "WAYPOST_") })
	cmd.Stderr = &log
	out, err := cmd.Output()
	require.NoError(t, err, "waypost %v:\n%s%s", args, out, &log)
	return string(out)
}

// operate runs a client command against s with its admin key.
func operate(t *testing.T, s *rig.Serve, args ...string) string {
	t.Helper()
	return waypost(t, append(args, "--origin", s.API.URL, "--key-file", s.KeyFile)...)
}
