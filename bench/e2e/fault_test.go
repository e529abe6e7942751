package e2e_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"waypost/bench/internal/rig"
	"waypost/bench/load"
)

func TestKillLosesNoAcknowledgedCreate(t *testing.T) {
	t.Parallel()
	f := ownFleet(t)
	var (
		mu           sync.Mutex
		acknowledged []rig.Link
	)
	count := func() int {
		mu.Lock()
		defer mu.Unlock()
		return len(acknowledged)
	}
	for _, postgresToo := range []bool{false, true} {
		var clients sync.WaitGroup
		api, goal := f.API, count()+300
		for range 16 {
			clients.Go(func() {
				for range 10_000 {
					l, err := api.Create(t.Context(), rig.Fields{"url": "https://example.com/" + newAlias()})
					if err != nil {
						return
					}
					mu.Lock()
					acknowledged = append(acknowledged, l)
					mu.Unlock()
				}
			})
		}
		await(t, func() error {
			if n := count(); n < goal {
				return fmt.Errorf("only %d of %d creates", n, goal)
			}
			return nil
		})
		if postgresToo {
			for _, pid := range f.Offspring() {
				_ = syscall.Kill(pid, syscall.SIGKILL) // It may have followed its parent already.
			}
		}
		require.NoError(t, f.Kill())
		clients.Wait()

		require.NoError(t, f.Start(t.Context()))
		require.NoError(t, inParallel(len(acknowledged), 8, func(i int) error {
			l := acknowledged[i]
			if _, err := f.API.Get(t.Context(), l.Code); err != nil {
				return err
			}
			return visit{target: l.Code}.gets(f.EdgeAddr, found(l.URL))
		}))
	}

	// The joined edge finds the restarted serve by itself, for changes and for clicks.
	l := create(t, f.API, rig.Fields{"url": "https://example.com/after"})
	f.converge(t, visit{target: l.Code}, found(l.URL))
	awaitStats(t, f.API, l.Code, rig.Stats{Clicks: 2})
	require.NoError(t, f.API.Delete(t.Context(), l.Code))
	f.converge(t, visit{target: l.Code}, answer{status: http.StatusGone})
}

func TestCtrlCUnderLoadCountsEveryClickAndLeavesNothing(t *testing.T) {
	t.Parallel()
	s := ownServe(t, rig.Options{})
	for _, perClick := range []bool{false, true} {
		l := create(t, s.API, rig.Fields{"url": "https://example.com/"})
		ctx, stopLoad := context.WithCancel(t.Context())
		var (
			running sync.WaitGroup
			result  *load.Result
			loadErr error
		)
		cfg := load.Config{
			Addr:               s.EdgeAddr,
			Links:              []load.Link{{Code: l.Code, Location: l.URL}},
			Connections:        16,
			ConnectionPerClick: perClick,
			Duration:           patience,
			Timeout:            patience,
		}
		running.Go(func() { result, loadErr = load.Run(ctx, cfg) })
		flowing := rig.Await(ctx, patience, func() error {
			stats, err := s.API.Stats(ctx, l.Code)
			if err == nil && stats.Clicks < 500 {
				return fmt.Errorf("only %d clicks", stats.Clicks)
			}
			return err
		})
		hadChildren, stopErr := len(s.Offspring()) > 0, s.Stop()
		left := s.Offspring()
		stopLoad()
		running.Wait()
		require.NoError(t, errors.Join(flowing, stopErr, loadErr))
		require.True(t, hadChildren)
		assert.Empty(t, left, "processes that outlived serve")
		assert.Zero(t, result.Wrong, result.FirstWrong)

		require.NoError(t, s.Start(t.Context()))
		awaitStats(t, s.API, l.Code, rig.Stats{Clicks: result.Statuses[http.StatusFound]})
	}
}

func TestWithPostgresStoppedTheOriginIsNotReadyAndEdgesRedirect(t *testing.T) {
	t.Parallel()
	f, ctx := ownFleet(t), t.Context()
	l := create(t, f.API, rig.Fields{"url": "https://example.com/"})
	click := visit{target: l.Code}
	f.expect(t, click, found(l.URL))

	// serve starts PostgreSQL again, so it is stopped anew until one outage spans all the checks.
	clicks := int64(len(f.edges()))
	await(t, func() error {
		if pid, err := f.PostgresPID(); err == nil && slices.Contains(f.Offspring(), pid) {
			_ = syscall.Kill(pid, syscall.SIGINT) // It may be gone already.
		}
		if rig.Ready(ctx, f.OriginAddr) == nil {
			return errors.New("the origin says that it is ready")
		}
		require.NoError(t, rig.Healthy(ctx, f.OriginAddr))
		for _, addr := range f.edges() {
			require.NoError(t, rig.Ready(ctx, addr))
			require.NoError(t, click.gets(addr, found(l.URL)))
			clicks++
		}
		err := rig.Ready(ctx, f.OriginAddr)
		if err == nil {
			return errors.New("PostgreSQL came back during the checks")
		}
		refusal(t, http.StatusServiceUnavailable, err)
		return nil
	})

	var next rig.Link
	await(t, func() (err error) {
		next, err = f.API.Create(ctx, rig.Fields{"url": "https://example.com/next"})
		return err
	})
	await(t, func() error { return rig.Ready(ctx, f.OriginAddr) })
	f.converge(t, visit{target: next.Code}, found(next.URL))
	awaitStats(t, f.API, l.Code, rig.Stats{Clicks: clicks})
}

func TestAnEdgeOutlivesServeAndItsOwnRestarts(t *testing.T) {
	t.Parallel()
	f, ctx := ownFleet(t), t.Context()
	edge := f.joined
	l := create(t, f.API, rig.Fields{"url": "https://example.com/", "alias": "menu"})
	f.expect(t, visit{target: "menu"}, found(l.URL))
	require.NoError(t, f.Stop())

	check := func() {
		t.Helper()
		await(t, func() error { return rig.Ready(ctx, edge.Addr) })
		require.NoError(t, visit{target: "menu"}.gets(edge.Addr, found(l.URL)))
		require.NoError(t, visit{target: "MENU."}.gets(edge.Addr, found(l.URL)))
		got, header, err := visit{target: "lacking"}.send(edge.Addr)
		require.NoError(t, err)
		assert.Equal(t, http.StatusServiceUnavailable, got.status)
		assert.NotEmpty(t, header.Get("Retry-After"))
	}
	check()
	require.NoError(t, edge.Stop())
	require.NoError(t, edge.Start(ctx))
	check()

	// The clicks of the outage were spooled, and arrive once serve is back.
	require.NoError(t, f.Start(ctx))
	awaitStats(t, f.API, "menu", rig.Stats{Clicks: 6})
	f.converge(t, visit{target: "lacking"}, answer{status: http.StatusNotFound})

	require.NoError(t, f.Stop())
	require.NoError(t, edge.Kill())
	require.NoError(t, edge.Start(ctx))
	check()
}
