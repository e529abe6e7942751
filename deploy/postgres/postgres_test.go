package postgres

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const patience = 90 * time.Second

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, patience, pollInterval, what)
}

// tempDir is short enough for a socket on every system, and only its owner can enter it.
func tempDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "pg")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(dir)) })
	return dir
}

func newServer(t *testing.T, dir string) *Server {
	t.Helper()
	IgnoreEnvironment()
	s, err := New(Config{Dir: dir, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	return s
}

// run returns once s is ready. Calling stop is optional.
func run(t *testing.T, s *Server) (stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		assert.NoError(t, s.Run(ctx))
	}()
	stop = func() {
		cancel()
		<-done
	}
	t.Cleanup(stop)
	eventually(t, "ready", func() bool { return s.Ready(ctx) == nil })
	return stop
}

func connect(t *testing.T, s *Server) *pgx.Conn {
	t.Helper()
	var conn *pgx.Conn
	eventually(t, "connected", func() bool {
		var err error
		conn, err = pgx.Connect(t.Context(), s.URL())
		return err == nil
	})
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

func query(t *testing.T, conn *pgx.Conn, sql string) (result string) {
	t.Helper()
	require.NoError(t, conn.QueryRow(t.Context(), sql).Scan(&result))
	return result
}

func writeRow(t *testing.T, conn *pgx.Conn) {
	t.Helper()
	_, err := conn.Exec(t.Context(), "create table kept as select 'bücher' as word")
	require.NoError(t, err)
}

func requireRow(t *testing.T, s *Server) {
	t.Helper()
	require.Equal(t, "bücher", query(t, connect(t, s), "select word from kept"))
}

func TestIsPrivateDurableAndStopsCleanly(t *testing.T) {
	dir := filepath.Join(tempDir(t), "with space")
	require.NoError(t, os.MkdirAll(filepath.Join(dir, stagingPrefix+"interrupted", "base"), 0o750))
	s := newServer(t, dir)
	for _, name := range []string{"PGDATA", "PGHOST", "PGPORT", "PGSERVICE", "PGOPTIONS", "PGUSER", "PGCLIENTENCODING"} {
		t.Setenv(name, "/nonsense")
	}
	if os.Geteuid() == 0 {
		openParent(t, dir)
	}
	stop := run(t, s)
	IgnoreEnvironment()

	conn := connect(t, s)
	for setting, want := range map[string]string{
		"fsync": "on", "synchronous_commit": "on", "server_encoding": "UTF8", "listen_addresses": "", "jit": "off",
	} {
		assert.Equal(t, want, query(t, conn, "show "+setting), setting)
	}
	info, err := os.Stat(dir)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o700), info.Mode().Perm())
	assert.NotZero(t, ownerOf(info).uid)
	assert.NoDirExists(t, filepath.Join(dir, stagingPrefix+"interrupted"))
	writeRow(t, conn)

	stop()
	assert.Error(t, s.Ready(t.Context()))
	assert.NoFileExists(t, filepath.Join(s.DataDir(), pidName))
	run(t, s)
	requireRow(t, s)
}

// openParent lets the cluster's user in, which systems other than Linux need.
func openParent(t *testing.T, dir string) {
	require.NoError(t, os.Chmod(filepath.Dir(dir), 0o711)) //nolint:gosec // a folder, which others may only pass through
}

// versionOnly returns a folder whose programs can do nothing but tell their version.
func versionOnly(t *testing.T, version string) string {
	dir := t.TempDir()
	for _, program := range []string{"postgres", "initdb"} {
		script := "#!/bin/sh\necho '" + program + " (PostgreSQL) " + version + "'\n"
		require.NoError(t, os.WriteFile(filepath.Join(dir, program), []byte(script), 0o700)) //nolint:gosec // must be executable
	}
	return dir
}

func TestFind(t *testing.T) {
	v14, v15, v18 := versionOnly(t, "14.9"), versionOnly(t, "15.4 (Debian 15.4-1)"), versionOnly(t, "18beta1")
	for major, want := range map[int]string{0: v18, 15: v15} {
		found, err := Find([]string{v14, v18, v15}, major)
		require.NoError(t, err)
		want, err = filepath.EvalSymlinks(want)
		require.NoError(t, err)
		assert.Equal(t, want, found.BinDir)
	}
	_, err := Find([]string{v14}, 0)
	assert.ErrorContains(t, err, "too old")
}

func TestWithoutBinariesSaysHowToGetThem(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "postgres")
	_, err := New(Config{Dir: dir, BinDirs: []string{t.TempDir()}})
	assert.ErrorContains(t, err, "apt install postgresql")
	assert.NoDirExists(t, dir)
}

func TestNeverReplacesDataItCannotOpen(t *testing.T) {
	cfg := Config{Dir: t.TempDir(), BinDirs: []string{versionOnly(t, "18.1")}}
	data := filepath.Join(cfg.Dir, dataName)
	require.NoError(t, os.Mkdir(data, 0o700))
	_, err := New(cfg)
	assert.ErrorContains(t, err, "damaged")

	require.NoError(t, os.WriteFile(filepath.Join(data, "PG_VERSION"), []byte("16\n"), 0o600))
	_, err = New(cfg)
	assert.ErrorContains(t, err, "made by PostgreSQL 16, which is not installed")
	entries, err := os.ReadDir(data)
	require.NoError(t, err)
	assert.Len(t, entries, 1)
}

func TestLogIsBounded(t *testing.T) {
	dir := t.TempDir()
	log, err := openLog(dir)
	require.NoError(t, err)
	for range 40 {
		_, _ = log.Write(bytes.Repeat([]byte("x"), maxLogBytes/10))
	}
	assert.Len(t, log.tail(), maxTailBytes)
	require.NoError(t, log.Close())
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, entries, 2)
	for _, entry := range entries {
		info, err := entry.Info()
		require.NoError(t, err)
		assert.LessOrEqual(t, info.Size(), int64(maxLogBytes))
	}
}
