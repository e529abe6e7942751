package e2e_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"waypost/bench/internal/rig"
)

// listed is an edge as `waypost fleet --json` shows it.
type listed struct {
	Name      string `json:"name"`
	Connected bool   `json:"connected"`
	Version   string `json:"version"`
	State     string `json:"state"`
	Complete  bool   `json:"complete"`
	Links     int    `json:"links"`
	Redirects int    `json:"redirects"`
	OnBus     bool   `json:"on_bus"`
}

func awaitListed(t *testing.T, s *rig.Serve, matches func(listed) bool) {
	t.Helper()
	await(t, func() error {
		var reply struct {
			Edges []listed `json:"edges"`
		}
		out := operate(t, s, "fleet", "--json")
		require.NoError(t, json.Unmarshal([]byte(out), &reply), out)
		if !slices.ContainsFunc(reply.Edges, matches) {
			return fmt.Errorf("not in the fleet: %s", out)
		}
		return nil
	})
}

func TestFleetShowsEachEdge(t *testing.T) {
	t.Parallel()
	s := ownServe(t, rig.Options{})
	links := createMany(t, s.API, 3, 0)
	e := join(t, s)
	require.NoError(t, redirectsAll(e.Addr, links))
	operate(t, s, "fleet", "add", "never-started")

	want := listed{Name: e.name, Connected: true, Version: "dev", State: "complete", Complete: true, Links: 3, Redirects: 3, OnBus: true}
	awaitListed(t, s, func(got listed) bool { return got == want })
	awaitListed(t, s, func(got listed) bool { return got == listed{Name: "never-started"} })
	table := operate(t, s, "fleet")
	assert.Regexp(t, e.name+".*complete", table)
	assert.Contains(t, table, "never-started")

	require.NoError(t, e.Kill())
	awaitListed(t, s, func(got listed) bool { return got.Name == e.name && !got.Connected })
}

func TestDeleteWaitProvesATakedownAndNamesTheStoppedEdge(t *testing.T) {
	t.Parallel()
	s := ownServe(t, rig.Options{})
	links, gone := createMany(t, s.API, 2, 0), answer{status: http.StatusGone}
	running, stopped := join(t, s), join(t, s)
	for _, e := range []edge{running, stopped} {
		require.NoError(t, redirectsAll(e.Addr, links))
		awaitListed(t, s, func(got listed) bool { return got.Name == e.name && got.Connected })
	}
	require.NoError(t, stopped.Stop())

	var proof struct {
		Applied      []string `json:"applied"`
		Pending      []string `json:"pending"`
		Disconnected []string `json:"disconnected"`
	}
	out := operate(t, s, "link", "delete", links[0].Code, "--wait", "--json")
	for _, addr := range []string{s.EdgeAddr, running.Addr} {
		require.NoError(t, visit{target: links[0].Code}.gets(addr, gone))
	}
	require.NoError(t, json.Unmarshal([]byte(out), &proof), out)
	assert.Len(t, proof.Applied, 2)
	assert.Contains(t, proof.Applied, running.name)
	assert.Empty(t, proof.Pending)
	assert.Equal(t, []string{stopped.name}, proof.Disconnected)
	assert.Contains(t, operate(t, s, "link", "delete", links[1].Code, "--wait"), stopped.name)

	stopped.start(t)
	await(t, func() error { return visit{target: links[0].Code}.gets(stopped.Addr, gone) })
}
