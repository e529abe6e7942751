package rig_test

import (
	"errors"
	"net"
	"net/http"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"waypost/bench/internal/rig"
	"waypost/bench/load"
)

func newRig(t *testing.T) *rig.Rig {
	r, err := rig.New("unused")
	require.NoError(t, err)
	t.Cleanup(func() { _ = r.Close() })
	return r
}

func shell(t *testing.T, r *rig.Rig, script string) *rig.Process {
	p, err := r.NewProcess("sh", rig.Launch{})
	require.NoError(t, err)
	require.NoError(t, p.Exec("sh", "-c", script))
	return p
}

func TestCloseReportsALoggedFault(t *testing.T) {
	for _, fault := range []string{"WARNING: DATA RACE", "panic: index out of range"} {
		r := newRig(t)
		p := shell(t, r, "echo '"+fault+"' >&2")
		require.ErrorContains(t, p.Await(t.Context(), time.Minute, func() error { return errors.New("running") }), "exited early")
		assert.ErrorContains(t, r.Close(), fault)
	}
}

func TestCloseEndsOrphansAndRemovesTheFolder(t *testing.T) {
	r := newRig(t)
	p := shell(t, r, "sleep 120; true")
	require.Eventually(t, func() bool { return len(p.Offspring()) == 1 }, time.Minute, 10*time.Millisecond)
	require.NoError(t, p.Kill())
	require.Len(t, p.Offspring(), 1)

	require.NoError(t, r.Close())
	assert.Empty(t, p.Offspring())
	assert.NoDirExists(t, r.Dir)
}

func TestNginxRedirectsTheLinks(t *testing.T) {
	r := newRig(t)
	links := []load.Link{
		{Code: "Ab3dEf7", Location: "https://example.com/a%2Fb?c=d&e#f"},
		{Code: "menu", Location: "https://example.com/menu"},
	}
	nginx, err := r.Nginx(t.Context(), links, rig.Launch{})
	require.NoError(t, err)
	result, err := load.Run(t.Context(), load.Config{
		Addr: nginx.Addr, Links: links, Connections: 2, Rate: 200, Duration: 250 * time.Millisecond,
	})
	require.NoError(t, err)
	require.NoError(t, result.Err())
	assert.Equal(t, map[int]int64{http.StatusFound: 50}, result.Statuses)
	assert.NoError(t, r.Close())
}

func TestAReservedPortRefusesClientsUntilAServerListens(t *testing.T) {
	addr, err := newRig(t).Reserve()
	require.NoError(t, err)
	for range 2 {
		_, err = net.Dial("tcp", addr)
		require.ErrorIs(t, err, syscall.ECONNREFUSED)
		ln, err := net.Listen("tcp", addr)
		require.NoError(t, err)
		conn, err := net.Dial("tcp", addr)
		require.NoError(t, err)
		require.NoError(t, errors.Join(conn.Close(), ln.Close()))
	}
}

func TestFreezeAndCrashReachDescendants(t *testing.T) {
	p := shell(t, newRig(t), "sleep 120; true")
	require.Eventually(t, func() bool { return len(p.Offspring()) == 1 }, time.Minute, 10*time.Millisecond)
	child, err := procfs.NewProc(p.Offspring()[0])
	require.NoError(t, err)
	childIs := func(state string) func() bool {
		return func() bool {
			stat, err := child.Stat()
			return err == nil && stat.State == state
		}
	}

	require.NoError(t, p.Freeze())
	require.Eventually(t, childIs("T"), time.Minute, 10*time.Millisecond)
	require.NoError(t, p.Thaw())
	require.Eventually(t, childIs("S"), time.Minute, 10*time.Millisecond)
	require.NoError(t, p.Crash())
	assert.False(t, p.Running())
	assert.Empty(t, p.Offspring())
}
