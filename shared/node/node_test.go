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
	"waypost/shared/link"
	"waypost/shared/node"
	"waypost/shared/wire"
)

func TestChangesQuery(t *testing.T) {
	for _, after := range []feed.Position{{}, {Epoch: math.MinInt64, Number: node.Latest}, {Epoch: 7, Number: math.MaxInt64}} {
		want := node.ChangesQuery{After: after, SparseUntil: max(after.Number, 0)}
		got, err := node.ParseChangesQuery(want.Values())
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for query, field := range map[string]string{
		"after=1": "epoch", "epoch=x&after=1": "epoch", "epoch=1&after=1&sparse_until=x": "sparse_until",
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
	const body = `{"installation":"9223372036854775807","id":"4","name":"paris","kind":"edge","link_bytes":9,
		"bus":{"urls":["nats://127.0.0.1:4222"],"ca":"PEM","server_name":"bus"}}`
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

func TestATokenOfTheWrongKindEndsEveryCall(t *testing.T) {
	client := exchange(t, "GET /-/node/v1/welcome", func([]byte) {}, http.StatusOK, []byte(`{"name":"feed-1","kind":"replicator"}`))
	client.Kind = node.Edge
	_, err := client.Welcome(t.Context())
	require.EqualError(t, err,
		`the token is of the wrong kind: it belongs to the replicator "feed-1", and this edge needs its own from POST /v1/edges`)
	_, err = client.Changes(t.Context(), node.ChangesQuery{})
	assert.ErrorIs(t, err, node.ErrWrongKind)
}

func TestChanges(t *testing.T) {
	want := &feed.Page{Installation: 1, Epoch: 7, From: 3, To: 5, Head: 5}
	got, err := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/-/node/v1/changes?after=3&epoch=7&sparse_until=9", r.RequestURI)
		_, _ = w.Write(want.Encode())
	}).Changes(t.Context(), node.ChangesQuery{After: feed.Position{Epoch: 7, Number: 3}, SparseUntil: 9})
	require.NoError(t, err)
	assert.Equal(t, want, got)
}

// exchange returns a client of an origin that expects one kind of call and gives one answer.
func exchange(t *testing.T, call string, check func(body []byte), status int, answer []byte) *node.Client {
	t.Helper()
	return clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, call, r.Method+" "+r.RequestURI)
		assert.Equal(t, "Bearer secret", r.Header.Get("Authorization"))
		body, err := io.ReadAll(r.Body)
		assert.NoError(t, err)
		check(body)
		w.WriteHeader(status)
		_, _ = w.Write(answer) //nolint:gosec // the test's own bytes
	})
}

func TestLookupMustAnswerSomeOfItsKeys(t *testing.T) {
	keys := []link.Key{{Domain: 1, Code: "a"}, {Domain: 2, Code: "b"}}
	for answered, valid := range map[int]bool{-1: false, 0: false, 1: true, 2: true, 3: false} {
		want := &feed.Lookup{
			Installation: 1, Head: feed.Position{Epoch: 7, Number: 3}, Answered: answered,
			Links: []feed.Row{{Number: 2, Link: link.Link{Key: keys[0], URL: "https://a.example/"}}},
		}
		got, err := exchange(t, "POST /-/node/v1/lookup", func(body []byte) {
			assert.Equal(t, feed.EncodeKeys(keys), body)
		}, http.StatusOK, want.Encode()).Lookup(t.Context(), keys)
		if !valid {
			assert.ErrorIs(t, err, wire.ErrMalformed, answered)
			continue
		}
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestHot(t *testing.T) {
	want := []link.Key{{Domain: 2, Code: "b"}, {Domain: 1, Code: "a"}}
	got, err := exchange(t, "GET /-/node/v1/hot", func(body []byte) { assert.Empty(t, body) },
		http.StatusOK, feed.EncodeKeys(want)).Hot(t.Context())
	require.NoError(t, err)
	assert.Equal(t, want, got)
}

func TestReport(t *testing.T) {
	want := node.Report{Version: "1", State: node.Partial, AppliedEpoch: math.MaxInt64, AppliedNumber: 3, OnBus: true}
	assert.NoError(t, exchange(t, "POST /-/node/v1/report", func(body []byte) {
		var got node.Report
		assert.NoError(t, json.Unmarshal(body, &got))
		assert.Equal(t, want, got)
		assert.Contains(t, string(body), `"applied_epoch":"9223372036854775807"`)
	}, http.StatusNoContent, nil).Report(t.Context(), want))
}

func TestClicksAreRelayedOnlyIfTheOriginSaysSo(t *testing.T) {
	relay := func(status int) error {
		return exchange(t, "POST /-/node/v1/clicks", func(body []byte) { assert.Equal(t, "batch", string(body)) },
			status, nil).RelayClicks(t.Context(), []byte("batch"))
	}
	assert.NoError(t, relay(http.StatusNoContent))
	assert.ErrorContains(t, relay(http.StatusServiceUnavailable), "503")
	assert.ErrorIs(t, relay(http.StatusUnauthorized), node.ErrRefused)
}

func TestWelcomePutsTheOriginsHostInPlaceOfAnyHost(t *testing.T) {
	welcome, err := exchange(t, "GET /-/node/v1/welcome", func(body []byte) { assert.Empty(t, body) },
		http.StatusOK, []byte(`{"bus":{"urls":["tls://0.0.0.0:4222"]}}`)).Welcome(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"tls://127.0.0.1:4222"}, welcome.Bus.URLs)
}

func TestBadAnswers(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{http.StatusUnauthorized, "", node.ErrRefused.Error()},
		{http.StatusServiceUnavailable, "starting\n", "503 Service Unavailable: starting"},
		{http.StatusServiceUnavailable, `{"title":"Busy","detail":"try later"}`, "503 Service Unavailable: try later"},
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
