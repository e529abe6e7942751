package popcache

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"waypost/shared/feed"
	"waypost/shared/link"
)

const epoch feed.Epoch = -7

func eventually(t *testing.T, condition func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, condition, time.Minute, 10*time.Millisecond)
}

// journal keeps what a cache logs.
type journal struct {
	mu   sync.Mutex
	text strings.Builder
}

func (j *journal) Write(p []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.Write(p)
}

func (j *journal) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.String()
}

func start(t *testing.T, url string) (*Cache, *journal) {
	t.Helper()
	log := new(journal)
	c, err := Open(url, slog.New(slog.NewTextHandler(log, nil)), "edge", nil)
	require.NoError(t, err)
	var wg sync.WaitGroup
	wg.Go(func() { c.Run(t.Context()) })
	t.Cleanup(wg.Wait)
	return c, log
}

// samples returns n copies that differ from those of any other version, and their keys.
func samples(n int, version feed.Number) (copies []feed.Copy, keys []link.Key) {
	for i := range n {
		key := link.Key{Domain: link.DomainID(1 + i%2), Code: fmt.Sprintf("café: %d", i/2)}
		keys = append(keys, key)
		copies = append(copies, feed.Copy{
			ReadAt: feed.Position{Epoch: epoch, Number: version + 5},
			Row:    feed.Row{Number: version, Link: link.Link{Key: key, ID: link.ID(i), URL: "https://a.example/", Status: 302}},
		})
	}
	return copies, keys
}

// awaitRoundTrip waits until the cache can both write and read.
func awaitRoundTrip(t *testing.T, c *Cache, n int, version feed.Number) []link.Key {
	t.Helper()
	copies, keys := samples(n, version)
	eventually(t, func(t *assert.CollectT) {
		c.Put(copies)
		assert.Equal(t, copies, c.Get(context.Background(), epoch, keys))
	})
	return keys
}

// admin returns a plain client of one server.
func admin(t *testing.T, url string) *redis.Client {
	t.Helper()
	o, err := redis.ParseURL(url)
	require.NoError(t, err)
	o.ReadTimeout = time.Minute
	client := redis.NewClient(o)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// member is a server of a Sentinel set-up or a Cluster.
type member struct {
	*redis.Client
	port string
	kill func()
}

func (m member) addr() string { return "127.0.0.1:" + m.port }

// startMember runs redis-server under a shell that kills it when stdin closes, so that it
// cannot outlive the test. A Cluster node also takes the port 10,000 above its own, so
// ports are drawn from a low range until a pair is free.
func startMember(t *testing.T, config string, args ...string) member {
	t.Helper()
	var said string
	for range 10 {
		dir, port := t.TempDir(), strconv.Itoa(10_000+rand.N(10_000))
		file := filepath.Join(dir, "redis.conf")
		require.NoError(t, os.WriteFile(file, []byte("bind 127.0.0.1\nport "+port+"\n"+config), 0o600))
		const script = `redis-server "$@" 2>&1 & exec >&-; read -r _; kill -9 $!; wait`
		cmd := exec.Command("sh", append([]string{"-c", script, "sh", file}, args...)...)
		cmd.Dir = dir
		in, err := cmd.StdinPipe()
		require.NoError(t, err)
		out, err := cmd.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())
		kill := sync.OnceFunc(func() {
			_ = in.Close()
			_ = cmd.Wait()
		})
		t.Cleanup(kill)
		for lines := bufio.NewScanner(out); lines.Scan(); {
			said = lines.Text()
			if strings.Contains(said, "Ready to accept connections") || strings.Contains(said, "Sentinel ID is") {
				go func() { _, _ = io.Copy(io.Discard, out) }()
				return member{Client: admin(t, "redis://127.0.0.1:"+port), port: port, kill: kill}
			}
		}
		kill()
	}
	require.FailNow(t, "redis-server did not start", said)
	return member{}
}
