package testenv

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// RedisServer is a Redis server that belongs to one test.
type RedisServer struct {
	t    testing.TB
	dir  string
	port string
	stop func() // nil while stopped
}

// Redis starts an empty server. The test fails if redis-server is not installed.
func Redis(t testing.TB) *RedisServer {
	t.Helper()
	r := &RedisServer{t: t, dir: t.TempDir()}
	t.Cleanup(r.Stop)
	r.Start()
	return r
}

// URL returns the server's address, which holds across Stop and Start.
func (r *RedisServer) URL() string { return "redis://127.0.0.1:" + r.port }

// Stop kills the server, which loses all that it held.
func (r *RedisServer) Stop() {
	if r.stop != nil {
		r.stop()
		r.stop = nil
	}
}

// Start brings a stopped server back, empty, and waits until it accepts commands.
func (r *RedisServer) Start() {
	r.t.Helper()
	// Something else may have taken the port for a moment.
	for deadline := time.Now().Add(patience); r.stop == nil; {
		port := r.port
		if port == "" {
			port = freePort(r.t)
		}
		if err := r.launch(port); err != nil {
			require.True(r.t, time.Now().Before(deadline), "Redis did not start: %v", err)
			time.Sleep(100 * time.Millisecond)
		}
	}
}

func (r *RedisServer) launch(port string) error {
	r.t.Helper()
	cmd := exec.Command("redis-server", "--bind", "127.0.0.1", "--port", port, "--dir", r.dir, "--save", "")
	endWithParent(cmd)
	out, err := cmd.StdoutPipe()
	require.NoError(r.t, err)
	require.NoError(r.t, cmd.Start(), "make test installs redis-server")
	stop := func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	defer time.AfterFunc(patience, func() { _ = cmd.Process.Kill() }).Stop()

	// Its log is asked rather than its port, where another test's server might answer.
	var said string
	for lines := bufio.NewScanner(out); lines.Scan(); {
		said += lines.Text() + "\n"
		if strings.Contains(lines.Text(), "Ready to accept connections") {
			go func() { _, _ = io.Copy(io.Discard, out) }()
			r.port, r.stop = port, stop
			return nil
		}
	}
	stop()
	return fmt.Errorf("it exited, saying:\n%s", said)
}

func freePort(t testing.TB) string {
	t.Helper()
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer ln.Close()
	return strconv.Itoa(ln.Addr().(*net.TCPAddr).Port)
}
