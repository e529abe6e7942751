package rig

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"waypost/bench/load"
	"waypost/shared/link"
)

// nginxConfig does an edge's job: the same redirect, and a log of what a click holds.
const nginxConfig = `daemon off;
worker_processes 1;
worker_rlimit_nofile 16384;
pid nginx.pid;
error_log stderr warn;
events { worker_connections 8192; }
http {
	client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
	server_tokens off;
	keepalive_requests 1000000000;
	log_format click '$msec $uri $request_method "$http_user_agent" $http_sec_purpose';
	access_log clicks.log click buffer=256k flush=1s;
	map_hash_max_size %d;
	map_hash_bucket_size 256;
	map $uri $destination { include links.map; }
	server {
		listen %s deferred backlog=4096;
		add_header Cache-Control "%s";
		if ($destination) { return 302 $destination; }
		return 404;
	}
}
`

// Nginx is the peer that edges are measured against.
type Nginx struct {
	*Process
	Addr string
	// WorkerPID is the process that serves.
	WorkerPID int
	// StartTime is how long it took to load its table.
	StartTime time.Duration
}

// Nginx starts the installed nginx with one worker and links in a map. The map ignores
// case, so no two codes may differ in that alone.
func (r *Rig) Nginx(ctx context.Context, links []load.Link, launch Launch) (*Nginx, error) {
	binary, err := exec.LookPath("nginx")
	if err != nil {
		// Debian leaves sbin off an ordinary user's PATH.
		if binary, err = exec.LookPath("/usr/sbin/nginx"); err != nil {
			return nil, errors.New("nginx is not installed; on Debian, run: apt-get install nginx")
		}
	}
	p, err := r.NewProcess("nginx", launch)
	if err != nil {
		return nil, err
	}
	n := &Nginx{Process: p}
	if n.Addr, err = freeAddr(); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(r.Dir, "nginx-")
	if err != nil {
		return nil, fmt.Errorf("configure nginx: %w", err)
	}
	config := filepath.Join(dir, "nginx.conf")
	if err := errors.Join(
		os.WriteFile(config, fmt.Appendf(nil, nginxConfig, max(2048, 2*len(links)), n.Addr, link.NoStore), 0o600),
		writeMap(filepath.Join(dir, "links.map"), links),
	); err != nil {
		return nil, fmt.Errorf("configure nginx: %w", err)
	}

	start := time.Now()
	if err := p.Exec(binary, "-p", dir, "-c", config, "-e", "stderr"); err != nil {
		return nil, err
	}
	// nginx listens before it forks, so a worker means that requests will be answered.
	err = p.Await(ctx, startPatience, func() error {
		workers := p.Offspring()
		if len(workers) == 0 {
			return errors.New("no worker")
		}
		n.WorkerPID, n.StartTime = workers[0], time.Since(start)
		return nil
	})
	return n, err
}

func writeMap(path string, links []load.Link) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	out := bufio.NewWriter(file)
	for _, l := range links {
		if strings.ContainsAny(l.Code+l.Location, `"$\`) {
			return fmt.Errorf("link %s holds a character that is special to nginx", l.Code)
		}
		fmt.Fprintf(out, "\"/%s\" \"%s\";\n", l.Code, l.Location)
	}
	return out.Flush()
}

func freeAddr() (string, error) {
	ln, err := net.Listen("tcp", anyPort)
	if err != nil {
		return "", fmt.Errorf("find a free port: %w", err)
	}
	return ln.Addr().String(), ln.Close()
}
