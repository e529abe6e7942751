package outside

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/redis/go-redis/v9"

	"waypost/bench/internal/rig"
)

const (
	masterName     = "waypost"
	sentinelCount  = 3
	sentinelConfig = "sentinel monitor " + masterName + " %s 2\n" +
		"sentinel down-after-milliseconds " + masterName + " 2000\n" +
		// An election that nobody wins is held again after twice this.
		"sentinel failover-timeout " + masterName + " 4000\n"
)

// Redis is a redis-server that keeps nothing on disk.
type Redis struct {
	*rig.Process
	Addr string
	argv []string
}

// NewRedis returns a server that has not been started.
func NewRedis(r *rig.Rig) (*Redis, error) { return newRedis(r, "") }

func newRedis(r *rig.Rig, extraConfig string, flags ...string) (*Redis, error) {
	binary, err := exec.LookPath("redis-server")
	if err != nil {
		return nil, errors.New("redis-server is not installed; on Debian, run: apt-get install redis-server")
	}
	s := &Redis{}
	if s.Process, err = r.NewProcess("redis", rig.Launch{}); err != nil {
		return nil, err
	}
	if s.Addr, err = r.Reserve(); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(r.Dir, "redis-")
	if err != nil {
		return nil, fmt.Errorf("configure Redis: %w", err)
	}
	host, port, _ := net.SplitHostPort(s.Addr)
	file := filepath.Join(dir, "redis.conf")
	config := fmt.Sprintf("bind %s\nport %s\ndir %q\nsave \"\"\nrepl-diskless-sync-delay 0\n", host, port, dir)
	s.argv = append([]string{binary, file}, flags...)
	return s, os.WriteFile(file, []byte(config+extraConfig), 0o600)
}

// Start runs the server and waits until it answers.
func (s *Redis) Start(ctx context.Context) error {
	if err := s.Exec(s.argv...); err != nil {
		return err
	}
	return s.awaitInfo(ctx, "redis_version")
}

func (s *Redis) awaitInfo(ctx context.Context, want string) error {
	return s.Await(ctx, patience, func() error {
		// The client would log each refused connection.
		conn, err := net.Dial("tcp", s.Addr)
		if err != nil {
			return err
		}
		_ = conn.Close()
		client := redis.NewClient(&redis.Options{Addr: s.Addr})
		defer client.Close()
		info, err := client.Info(ctx).Result()
		if err == nil && !strings.Contains(info, want) {
			return fmt.Errorf("no %q in:\n%s", want, info)
		}
		return err
	})
}

// Sentinels are a primary and a replica, and the Sentinels that watch them.
type Sentinels struct {
	Primary, Replica *Redis
	watchers         []*Redis
}

// NewSentinels starts the servers. AwaitWatching tells when they could fail over.
func NewSentinels(ctx context.Context, r *rig.Rig) (*Sentinels, error) {
	start := func(config string, flags ...string) (*Redis, error) {
		server, err := newRedis(r, config, flags...)
		if err != nil {
			return nil, err
		}
		return server, server.Start(ctx)
	}
	primary, err := start("")
	if err != nil {
		return nil, err
	}
	s, hostAndPort := &Sentinels{Primary: primary}, strings.Replace(primary.Addr, ":", " ", 1)
	if s.Replica, err = start("replicaof " + hostAndPort + "\n"); err != nil {
		return nil, err
	}
	if err := s.Replica.awaitInfo(ctx, "master_link_status:up"); err != nil {
		return nil, err
	}
	for range sentinelCount {
		watcher, err := start(fmt.Sprintf(sentinelConfig, hostAndPort), "--sentinel")
		if err != nil {
			return nil, err
		}
		s.watchers = append(s.watchers, watcher)
	}
	return s, nil
}

// URL is what Waypost takes as --redis-url.
func (s *Sentinels) URL() string {
	url := "redis://" + s.watchers[0].Addr + "?master_name=" + masterName
	for _, watcher := range s.watchers[1:] {
		url += "&addr=" + watcher.Addr
	}
	return url
}

// AwaitWatching waits until each Sentinel knows the replica and the other Sentinels.
func (s *Sentinels) AwaitWatching(ctx context.Context) error {
	return s.awaitAgreed(ctx, fmt.Sprintf("address=%s,slaves=1,sentinels=%d", s.Primary.Addr, sentinelCount))
}

// AwaitFailover waits until each Sentinel names the replica as the primary.
func (s *Sentinels) AwaitFailover(ctx context.Context) error {
	return s.awaitAgreed(ctx, "address="+s.Replica.Addr+",")
}

func (s *Sentinels) awaitAgreed(ctx context.Context, want string) error {
	for _, watcher := range s.watchers {
		if err := watcher.awaitInfo(ctx, want); err != nil {
			return err
		}
	}
	return nil
}
