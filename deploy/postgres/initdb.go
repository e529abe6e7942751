package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"waypost/deploy/internal/durable"
)

const stagingPrefix = "init-"

// The C locale keeps indexes valid across upgrades of the system's collation rules.
const initdbFlags = "--username=" + superuser + " --encoding=UTF8 --locale=C --data-checksums" +
	" --auth-local=trust --auth-host=reject --no-instructions"

// tuning goes into postgresql.conf, where an operator can change it.
const tuning = `
# Waypost's defaults for a small server.
shared_buffers = 256MB
work_mem = 8MB
maintenance_work_mem = 128MB
max_connections = 100
max_wal_size = 2GB
checkpoint_timeout = 15min
random_page_cost = 1.1
jit = off
timezone = 'UTC'
log_timezone = 'UTC'
log_checkpoints = off
# Statements and error details can quote links.
log_min_error_statement = panic
log_error_verbosity = terse
`

// Recipe identifies how Init sets a cluster up, for callers that cache the result.
func Recipe() string { return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(initdbFlags+tuning))) }

// Init creates the cluster unless it exists. It is built under another name and renamed
// when whole, so a folder with the final name is never half made.
func (s *Server) Init(ctx context.Context) error {
	s.removeStaging()
	if major, err := clusterVersion(s.DataDir()); err != nil || major != 0 {
		return err
	}
	s.log.Info("creating the database", "postgresql", s.install.Major, "folder", s.DataDir())
	defer s.removeStaging()

	// The name is new each time, as a child of a killed initdb may still be writing.
	staging := stagingPrefix + rand.Text()
	args := append(strings.Fields(initdbFlags), "--pgdata", filepath.Join(childPath(s.dir), staging))
	cmd := s.command("initdb", syscall.SIGKILL, args...)
	initdb, err := start(cmd)
	if err != nil {
		return err
	}
	select {
	case <-initdb.exited:
	case <-ctx.Done():
		initdb.stop(syscall.SIGTERM)
		return ctx.Err()
	}
	if !initdb.state.Success() {
		return fmt.Errorf("create the database: initdb: %s: %s", initdb.state, s.output.tail())
	}
	if err := s.tune(staging); err != nil {
		return fmt.Errorf("configure the database: %w", err)
	}
	if err := durable.Rename(filepath.Join(s.dir, staging), s.DataDir()); err != nil {
		return fmt.Errorf("create the database: %w", err)
	}
	return durable.SyncDir(filepath.Dir(s.dir))
}

func (s *Server) tune(staging string) error {
	root, err := os.OpenRoot(s.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	conf, err := root.OpenFile(filepath.Join(staging, "postgresql.conf"), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = conf.WriteString(tuning)
	return errors.Join(err, conf.Sync(), conf.Close())
}

// removeStaging frees what interrupted attempts left. Anything it misses is harmless
// and goes at the next start.
func (s *Server) removeStaging() {
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), stagingPrefix) {
			_ = os.RemoveAll(filepath.Join(s.dir, entry.Name()))
		}
	}
}
