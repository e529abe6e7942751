// Package postgres runs a private PostgreSQL cluster from the installed binaries.
//
// Everything lives in one folder that only the cluster's user can enter. That is
// also the access control: the server listens on nothing but a Unix socket there.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"
)

// The names inside Config.Dir.
const (
	dataName   = "data"
	logName    = "postgres.log"
	socketName = ".s.PGSQL." + port
)

const (
	port      = "5432" // only names the socket
	superuser = "waypost"

	// maxSocketPath is the shortest limit among the supported systems.
	maxSocketPath = 103

	minBackoff = 100 * time.Millisecond
	maxBackoff = 10 * time.Second
)

// Config describes a cluster.
type Config struct {
	// Dir holds the data, the socket and the log. The caller makes sure that no other
	// Server uses it: any PostgreSQL found running there is stopped as a leftover.
	Dir string
	// BinDirs are searched for PostgreSQL. Nil means the usual places.
	BinDirs []string
	// Settings are extra server settings, each as name=value.
	Settings []string
	Logger   *slog.Logger
}

// Server is a private cluster.
type Server struct {
	dir      string
	install  Installation
	owner    *account // nil unless Waypost runs as root
	settings []string
	log      *slog.Logger

	// handle is dir, held open so that it can be reached without walking its path.
	handle *os.File
	// socketDir is where clients find the socket.
	socketDir string
	output    *boundedLog
	ready     atomic.Bool
}

// Exists reports whether a Config.Dir holds a cluster.
func Exists(dir string) (bool, error) {
	major, err := clusterVersion(filepath.Join(dir, dataName))
	return major != 0, err
}

// New picks the binaries for the cluster and prepares its folder. It starts nothing.
func New(cfg Config) (*Server, error) {
	dir, err := filepath.Abs(cfg.Dir)
	if err != nil {
		return nil, fmt.Errorf("locate the database folder: %w", err)
	}
	s := &Server{dir: dir, settings: cfg.Settings, log: cfg.Logger}
	major, err := clusterVersion(s.DataDir())
	if err != nil {
		return nil, err
	}
	if s.install, err = Find(cfg.BinDirs, major); err != nil {
		return nil, err
	}
	if s.owner, err = chooseOwner(s.DataDir()); err != nil {
		return nil, err
	}
	if err := s.openDir(); err != nil {
		return nil, fmt.Errorf("prepare the database folder: %w", err)
	}
	return s, nil
}

func (s *Server) openDir() error {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	if err := s.owner.claim(s.dir); err != nil {
		return err
	}
	var err error
	if s.handle, err = os.Open(s.dir); err != nil {
		return err
	}
	s.socketDir = s.dir
	// A comma would split a connection string's host in two.
	if len(filepath.Join(s.dir, socketName)) > maxSocketPath || strings.Contains(s.dir, ",") {
		if s.socketDir, err = shortPath(s.handle); err != nil {
			return errors.Join(err, s.handle.Close())
		}
	}
	if s.output, err = openLog(s.dir); err != nil {
		return errors.Join(err, s.handle.Close())
	}
	return nil
}

// Close releases the folder once Run has returned.
func (s *Server) Close() error { return errors.Join(s.output.Close(), s.handle.Close()) }

// DataDir returns PostgreSQL's own data folder.
func (s *Server) DataDir() string { return filepath.Join(s.dir, dataName) }

// LogPath returns the file that holds the server's latest output.
func (s *Server) LogPath() string { return filepath.Join(s.dir, logName) }

// URL returns the superuser's connection string, which holds until Close.
func (s *Server) URL() string {
	// libpq does not read "+" as a space.
	host := strings.ReplaceAll(url.QueryEscape(s.socketDir), "+", "%20")
	return "postgres:///postgres?host=" + host + "&port=" + port + "&user=" + superuser + "&sslmode=disable"
}

// Ready returns nil once the running server has begun to accept connections.
func (s *Server) Ready(context.Context) error {
	if !s.ready.Load() {
		return errors.New("PostgreSQL is not accepting connections yet")
	}
	return nil
}

// Run creates the cluster if there is none and keeps it running until ctx ends. Only
// a failure to create it is returned; a server that dies is started again.
func (s *Server) Run(ctx context.Context) error {
	if err := s.Init(ctx); err != nil && ctx.Err() == nil {
		return err
	}
	s.supervise(ctx)
	return nil
}

func (s *Server) supervise(ctx context.Context) {
	for backoff := minBackoff; ctx.Err() == nil; backoff = min(2*backoff, maxBackoff) {
		began := time.Now()
		err := s.runPostmaster(ctx)
		if ctx.Err() != nil {
			break
		}
		if time.Since(began) > maxBackoff {
			backoff = minBackoff
		}
		s.log.Error("PostgreSQL stopped; starting it again", "error", err, "wait", backoff, "log", s.LogPath())
		select {
		case <-ctx.Done():
		case <-time.After(backoff):
		}
	}
}

// IgnoreEnvironment removes the PG* variables from this process. Clients read them for
// whatever a connection string leaves out, and some, such as PGSERVICE, cannot be
// overridden there.
func IgnoreEnvironment() {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "PG") {
			_ = os.Unsetenv(name) // fails only for a malformed name
		}
	}
}
