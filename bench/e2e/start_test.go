package e2e_test

import (
	"context"
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"waypost/bench/internal/rig"
)

func TestThePrintedCurlLineMakesALinkThatCountsClicks(t *testing.T) {
	command := regexp.MustCompile(`(?m)^\s*curl (.*\\\n)*.*`).FindString(shared.Stdout())
	require.NotEmpty(t, command, shared.Stdout())
	shell := exec.CommandContext(t.Context(), "sh", "-c", command)
	shell.Env = append(os.Environ(), "no_proxy=*")
	out, err := shell.Output()
	require.NoError(t, err)
	var l rig.Link
	require.NoError(t, json.Unmarshal(out, &l), "%s", out)
	require.NotEmpty(t, l.ShortURL, "%s", out)

	out, err = exec.CommandContext(t.Context(), "curl", "-si", "--noproxy", "*", "-A", chrome, l.ShortURL).Output()
	require.NoError(t, err)
	assert.Contains(t, string(out), "HTTP/1.1 302")
	assert.Contains(t, string(out), "Location: "+l.URL+"\r\n")
	awaitStats(t, shared.API, l.Code, rig.Stats{Clicks: 1})
}

func TestTheAdminKeyIsPrivateAndNeeded(t *testing.T) {
	assert.Equal(t, filepath.Join(shared.Data, "admin.key"), shared.KeyFile)
	info, err := os.Stat(shared.KeyFile)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())

	_, err = rig.NewAPI(shared.API.URL, "wrong").Create(t.Context(), rig.Fields{"url": "https://example.com/"})
	refusal(t, http.StatusUnauthorized, err)
}

func TestOnlyLoopbackIsListenedOn(t *testing.T) {
	var files []string
	for _, pid := range append(shared.Offspring(), shared.PID()) {
		if proc, err := procfs.NewProc(pid); err == nil { // PostgreSQL's workers come and go.
			targets, _ := proc.FileDescriptorTargets()
			files = append(files, targets...)
		}
	}
	fs, err := procfs.NewDefaultFS()
	require.NoError(t, err)
	sockets, err := fs.NetTCP() //nolint:staticcheck // Deprecated for being slow, which does not matter here.
	require.NoError(t, err)
	sockets6, _ := fs.NetTCP6() //nolint:staticcheck // As above. It fails where there is no IPv6.

	const listening = 0x0a
	var listeners int
	for _, s := range append(sockets, sockets6...) {
		if s.St == listening && slices.Contains(files, "socket:["+strconv.FormatUint(s.Inode, 10)+"]") {
			assert.True(t, s.LocalAddr.IsLoopback(), "listening on %s port %d", s.LocalAddr, s.LocalPort)
			listeners++
		}
	}
	assert.GreaterOrEqual(t, listeners, 4, "the edge, the API, the ops address and NATS")
}

// failedServe runs a serve that must give up, and returns what it said.
func failedServe(t *testing.T, data string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, binary, "serve", "--data", data, "--edge-addr", "127.0.0.1:0", "--origin-addr", "127.0.0.1:0")
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = patience
	out, err := cmd.CombinedOutput()
	require.Error(t, err, "%s", out)
	require.Equal(t, 1, cmd.ProcessState.ExitCode(), "%s", out)
	return string(out)
}

func TestASecondServeOnAFolderIsRefused(t *testing.T) {
	before, err := shared.PostgresPID()
	require.NoError(t, err)
	assert.Contains(t, failedServe(t, shared.Data), shared.Data)

	after, err := shared.PostgresPID()
	require.NoError(t, err)
	assert.Equal(t, before, after)
	l := create(t, shared.API, rig.Fields{"url": "https://example.com/"})
	shared.expect(t, visit{target: l.Code}, found(l.URL))
}

// serve finds the installed PostgreSQL whatever PATH says, so this folder needs another.
func TestWithoutItsPostgreSQLServeSaysHowToGetIt(t *testing.T) {
	data := t.TempDir()
	cluster := filepath.Join(data, "postgres", "data")
	require.NoError(t, os.MkdirAll(cluster, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(cluster, "PG_VERSION"), []byte("99\n"), 0o600))
	assert.Contains(t, failedServe(t, data), "apt install postgresql-99")
}

func TestServeRunsAsAnOrdinaryUser(t *testing.T) {
	t.Parallel()
	r := ownRig(t)
	home := filepath.Join(r.Dir, "home")
	require.NoError(t, os.Mkdir(home, 0o700))
	opts := rig.Options{Data: filepath.Join(home, "data")}
	if os.Geteuid() == 0 {
		nobody, err := user.Lookup("nobody")
		require.NoError(t, err)
		uid, err := strconv.ParseUint(nobody.Uid, 10, 31)
		require.NoError(t, err)
		gid, err := strconv.ParseUint(nobody.Gid, 10, 31)
		require.NoError(t, err)
		require.NoError(t, os.Chown(home, int(uid), int(gid)))
		opts.User, opts.Env = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, []string{"HOME=" + home}
	}
	s, err := r.Serve(t.Context(), opts)
	require.NoError(t, err)
	l := create(t, s.API, rig.Fields{"url": "https://example.com/"})
	require.NoError(t, visit{target: l.Code}.gets(s.EdgeAddr, found(l.URL)))
	awaitStats(t, s.API, l.Code, rig.Stats{Clicks: 1})
}
