// Package testenv gives tests real services, each private to one test and stopped with it.
package testenv

import (
	"context"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"waypost/deploy/postgres"
)

// patience is how long a service may take to start on a busy machine.
const patience = 90 * time.Second

// PostgresServer is a PostgreSQL cluster that belongs to one test.
type PostgresServer struct {
	t      testing.TB
	server *postgres.Server
	binDir string
	stop   func() // nil while stopped
}

// Postgres starts an empty cluster. The test fails if PostgreSQL is not installed.
func Postgres(t testing.TB) *PostgresServer {
	t.Helper()
	postgres.IgnoreEnvironment()
	install, err := postgres.Find(nil, 0)
	require.NoError(t, err)
	template, err := templateCluster(install)
	require.NoError(t, err)

	return startPostgres(t, install.BinDir, func(data string) {
		require.NoError(t, os.CopyFS(data, os.DirFS(template)))
	})
}

// Standby starts a copy of the cluster that streams from it.
func (p *PostgresServer) Standby() *PostgresServer {
	p.t.Helper()
	return startPostgres(p.t, p.binDir, func(data string) {
		out, err := exec.Command(filepath.Join(p.binDir, "pg_basebackup"),
			"-d", p.URL(), "-D", data, "-R", "-c", "fast", "--no-sync").CombinedOutput()
		require.NoError(p.t, err, string(out))
	})
}

func startPostgres(t testing.TB, binDir string, fill func(data string)) *PostgresServer {
	t.Helper()
	// t.TempDir can be too long for a socket on systems other than Linux.
	dir, err := os.MkdirTemp("", "waypost-pg-")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	data := filepath.Join(dir, "data")
	require.NoError(t, os.Mkdir(data, 0o700))
	fill(data)

	server, err := postgres.New(postgres.Config{
		Dir:     dir,
		BinDirs: []string{binDir},
		// Only a power cut could tell that fsync is off.
		Settings: []string{"fsync=off", "shared_buffers=32MB"},
		Logger:   slog.New(slog.NewTextHandler(t.Output(), nil)),
	})
	require.NoError(t, err)
	p := &PostgresServer{t: t, server: server, binDir: binDir}
	t.Cleanup(func() {
		p.Stop()
		require.NoError(t, server.Close())
	})
	p.Start()
	return p
}

// URL returns the superuser's connection string, which holds across Stop and Start.
func (p *PostgresServer) URL() string { return p.server.URL() }

// BinDir returns the folder that holds pg_dump, pg_restore and the other programs.
func (p *PostgresServer) BinDir() string { return p.binDir }

// Stop shuts the server down, ending every connection, and keeps its data.
func (p *PostgresServer) Stop() {
	if p.stop != nil {
		p.stop()
		p.stop = nil
	}
}

// Start brings a stopped server back and waits until it accepts connections.
func (p *PostgresServer) Start() {
	p.t.Helper()
	if p.stop != nil {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- p.server.Run(ctx) }()
	p.stop = func() {
		cancel()
		require.NoError(p.t, <-done)
	}
	require.Eventually(p.t, func() bool { return p.server.Ready(ctx) == nil }, patience, 5*time.Millisecond,
		"PostgreSQL did not start")
}
