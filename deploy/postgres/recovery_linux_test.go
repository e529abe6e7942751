package postgres

import (
	"context"
	"log"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// launchVariable turns the test binary into a process that runs the cluster in the
// named folder until it is killed.
const launchVariable = "WAYPOST_TEST_LAUNCH"

func TestMain(m *testing.M) {
	if dir := os.Getenv(launchVariable); dir != "" {
		s, err := New(Config{Dir: dir, Logger: slog.Default()})
		if err == nil {
			err = s.Run(context.Background())
		}
		log.Fatal(err)
	}
	m.Run()
}

// spawn starts cmd and returns a function that kills and reaps it.
func spawn(t *testing.T, cmd *exec.Cmd) (kill func()) {
	require.NoError(t, cmd.Start())
	kill = func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	t.Cleanup(kill)
	return kill
}

func launch(t *testing.T, s *Server) (kill func()) {
	cmd := exec.Command("/proc/self/exe")
	cmd.Env, cmd.Stderr = append(os.Environ(), launchVariable+"="+s.dir), t.Output()
	return spawn(t, cmd)
}

func postmasterPID(t *testing.T, s *Server) int {
	text, err := os.ReadFile(filepath.Join(s.DataDir(), pidName))
	require.NoError(t, err)
	first, _, _ := strings.Cut(string(text), "\n")
	pid, err := strconv.Atoi(first)
	require.NoError(t, err)
	return pid
}

// gone counts a zombie as gone, since not every container reaps orphans.
func gone(pid int) bool {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	return err != nil || strings.Contains(string(stat), ") Z ")
}

func TestAwkwardPathUnderAClosedParent(t *testing.T) {
	parent := tempDir(t)
	s := newServer(t, filepath.Join(parent, strings.Repeat("long ", 30), `it's, "odd" $HOME`))
	run(t, s)
	writeRow(t, connect(t, s))
	requireRow(t, s)

	info, err := os.Stat(parent)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o700), info.Mode().Perm())
	assert.EqualValues(t, os.Geteuid(), ownerOf(info).uid)
	group, err := syscall.Getpgid(postmasterPID(t, s))
	require.NoError(t, err)
	assert.NotEqual(t, syscall.Getpgrp(), group, "Ctrl-C must not reach PostgreSQL")
}

func TestRecovery(t *testing.T) {
	dir := tempDir(t)
	first := newServer(t, dir)

	kill := launch(t, first)
	eventually(t, "initdb under way", func() bool {
		begun, _ := filepath.Glob(filepath.Join(dir, stagingPrefix+"*", "global", "pg_control"))
		_, err := os.Stat(first.DataDir()) // on a busy machine the moment can be missed
		return len(begun) > 0 || err == nil
	})
	kill()
	stop := run(t, first)
	writeRow(t, connect(t, first))
	stop()

	// launched returns the postmaster and one backend of a cluster that another process runs.
	launched := func(t *testing.T) (s *Server, kill func(), postmaster, backend int) {
		s = newServer(t, dir)
		kill = launch(t, s)
		backend = int(connect(t, s).PgConn().PID())
		return s, kill, postmasterPID(t, s), backend
	}

	t.Run("stops when its launcher is killed", func(t *testing.T) {
		s, kill, postmaster, _ := launched(t)
		kill()
		eventually(t, "postmaster gone", func() bool { return gone(postmaster) })
		run(t, s)
		requireRow(t, s)
	})

	t.Run("leftover postmaster", func(t *testing.T) {
		s := newServer(t, dir)
		orphan := s.command("postgres", 0, s.arguments()...)
		spawn(t, orphan) // and not reaped, so it ends as a zombie that the pid file names
		connect(t, s)
		postmaster := orphan.Process.Pid
		run(t, s)
		assert.True(t, gone(postmaster))
		requireRow(t, s)
	})

	t.Run("both killed and a backend lingers", func(t *testing.T) {
		s, kill, postmaster, backend := launched(t)
		require.NoError(t, syscall.Kill(backend, syscall.SIGSTOP))
		require.NoError(t, syscall.Kill(postmaster, syscall.SIGKILL))
		kill()
		run(t, s)
		assert.True(t, gone(backend))
		requireRow(t, s)
	})

	t.Run("pid reused by a stranger", func(t *testing.T) {
		s := newServer(t, dir)
		stranger := exec.Command("sleep", "600")
		stranger.Dir = s.DataDir()
		stranger.SysProcAttr = &syscall.SysProcAttr{Credential: s.owner.credential()}
		spawn(t, stranger)
		for _, lock := range []string{filepath.Join(s.DataDir(), pidName), filepath.Join(dir, socketName+".lock")} {
			require.NoError(t, os.WriteFile(lock, []byte(strconv.Itoa(stranger.Process.Pid)+"\n"), 0o600))
		}
		run(t, s)
		requireRow(t, s)
		assert.False(t, gone(stranger.Process.Pid))
	})

	t.Run("restarted when killed, leaving other clusters alone", func(t *testing.T) {
		s, other := newServer(t, dir), newServer(t, tempDir(t))
		run(t, other)
		bystander := connect(t, other)
		run(t, s)
		killed := postmasterPID(t, s)
		require.NoError(t, syscall.Kill(killed, syscall.SIGKILL))
		eventually(t, "postmaster gone", func() bool { return gone(killed) })
		requireRow(t, s)
		assert.NotEqual(t, killed, postmasterPID(t, s))
		assert.NoError(t, bystander.Ping(t.Context()))
	})
}

func TestAsAnOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("the other tests already run as an ordinary user")
	}
	ordinary, err := chooseOwner("")
	require.NoError(t, err)
	// Through /proc the user needs no way into the folder that holds the test binary.
	cmd := exec.Command("/proc/self/exe", "-test.v", "-test.run", "^(TestRecovery|TestAwkwardPath.*)$")
	cmd.Dir, cmd.Env = "/", []string{"PATH=" + os.Getenv("PATH")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: ordinary.credential()}
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, string(out))
	assert.Contains(t, string(out), "--- PASS: TestRecovery ")
}
