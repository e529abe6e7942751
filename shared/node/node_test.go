package node_test

import (
	"encoding/json"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"waypost/shared/feed"
	"waypost/shared/node"
	"waypost/shared/wire"
)

func TestChangesQuery(t *testing.T) {
	for _, after := range []feed.Position{{}, {Epoch: math.MinInt64, Number: node.Latest}, {Epoch: 7, Number: math.MaxInt64}} {
		got, err := node.ParseChangesQuery(node.ChangesQuery{After: after}.Values())
		require.NoError(t, err)
		assert.Equal(t, after, got.After)
	}
	for query, field := range map[string]string{
		"after=1": "epoch", "epoch=x&after=1": "epoch",
		"epoch=1": "after", "epoch=1&after=-2": "after", "epoch=1&after=9223372036854775808": "after",
	} {
		values, err := url.ParseQuery(query)
		require.NoError(t, err)
		_, err = node.ParseChangesQuery(values)
		assert.ErrorContains(t, err, field+" must be", query)
	}
}

func TestNewClientWantsAWebURL(t *testing.T) {
	for _, origin := range []string{"", "localhost:8081", "127.0.0.1:8081", "nats://localhost", "http://"} {
		_, err := node.NewClient(origin, "token")
		assert.ErrorContains(t, err, "not an http or https URL", origin)
	}
}

func clientOf(t *testing.T, handler http.HandlerFunc) *node.Client {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	client, err := node.NewClient(server.URL+"/", "secret")
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

func TestWelcome(t *testing.T) {
	// Ids travel as strings, since many JSON readers would round them.
	const body = `{"installation":"9223372036854775807","id":"4","name":"paris","bus_urls":["nats://127.0.0.1:4222"]}`
	welcome, err := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/-/node/v1/welcome", r.RequestURI)
		assert.Equal(t, "Bearer secret", r.Header.Get("Authorization"))
		_, _ = io.WriteString(w, body)
	}).Welcome(t.Context())
	require.NoError(t, err)
	again, err := json.Marshal(welcome)
	require.NoError(t, err)
	assert.JSONEq(t, body, string(again))
}

func TestChanges(t *testing.T) {
	want := &feed.Page{Installation: 1, Epoch: 7, From: 3, To: 5, Head: 5}
	got, err := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/-/node/v1/changes?after=3&epoch=7", r.RequestURI)
		_, _ = w.Write(want.Encode())
	}).Changes(t.Context(), node.ChangesQuery{After: feed.Position{Epoch: 7, Number: 3}})
	require.NoError(t, err)
	assert.Equal(t, want, got)
}

func TestBadAnswers(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{http.StatusUnauthorized, "", node.ErrRefused.Error()},
		{http.StatusServiceUnavailable, "starting\n", "503 Service Unavailable: starting"},
		{http.StatusBadGateway, strings.Repeat("a", 5000), "502"},
		{http.StatusOK, "", "malformed"},
		{http.StatusOK, "<html>", "unknown format"},
		{http.StatusOK, strings.Repeat("a", wire.MaxEnvelope+1), "too large"},
	} {
		_, err := clientOf(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		}).Changes(t.Context(), node.ChangesQuery{})
		require.ErrorContains(t, err, c.want)
		assert.Less(t, len(err.Error()), 300)
	}
}
