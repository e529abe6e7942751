// Package outside runs what an operator gives a fleet: PostgreSQL, NATS, Redis and the
// network between them. Each server is a process of a rig, on a reserved loopback port.
package outside

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"

	"waypost/bench/internal/rig"
	"waypost/deploy/postgres"
)

// patience allows for a crash recovery on a busy machine.
const patience = 2 * time.Minute

// Postgres is a PostgreSQL server that takes passwords over TCP.
type Postgres struct {
	*rig.Process
	Addr                   string
	binDir, data, password string
}

// NewPostgres creates an empty cluster and starts it.
func NewPostgres(ctx context.Context, r *rig.Rig) (*Postgres, error) {
	p, err := preparePostgres(r, rand.Text())
	if err != nil {
		return nil, err
	}
	initdb := p.command(ctx, "initdb", "--pgdata", p.data, "--username=waypost", "--auth=scram-sha-256",
		"--pwfile", p.passwordFile(), "--encoding=UTF8", "--locale=C", "--no-sync")
	if out, err := initdb.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("initdb: %w\n%s", err, out)
	}
	return p, p.Start(ctx)
}

func preparePostgres(r *rig.Rig, password string) (*Postgres, error) {
	install, err := postgres.Find(nil, 0)
	if err != nil {
		return nil, err
	}
	owner, err := unprivileged()
	if err != nil {
		return nil, err
	}
	p := &Postgres{binDir: install.BinDir, password: password}
	if p.Process, err = r.NewProcess("postgres", rig.Launch{User: owner}); err != nil {
		return nil, err
	}
	if p.Addr, err = r.Reserve(); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(r.Dir, "postgres-")
	if err != nil {
		return nil, fmt.Errorf("make a folder for PostgreSQL: %w", err)
	}
	p.data = filepath.Join(dir, "data")
	err = os.WriteFile(p.passwordFile(), []byte(password), 0o600)
	if err == nil && owner != nil {
		uid, gid := int(owner.Uid), int(owner.Gid)
		err = errors.Join(os.Chown(p.passwordFile(), uid, gid), os.Chown(dir, uid, gid))
	}
	return p, err
}

// unprivileged returns who PostgreSQL runs as, since it refuses root. Nil is the caller.
func unprivileged() (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, fmt.Errorf("find a user for PostgreSQL: %w", err)
	}
	uid, uidErr := strconv.ParseUint(nobody.Uid, 10, 32)
	gid, gidErr := strconv.ParseUint(nobody.Gid, 10, 32)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, errors.Join(uidErr, gidErr)
}

func (p *Postgres) passwordFile() string { return filepath.Join(filepath.Dir(p.data), "password") }

func (p *Postgres) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(p.binDir, program), args...)
	cmd.Dir, cmd.SysProcAttr = filepath.Dir(p.data), &syscall.SysProcAttr{Credential: p.User}
	return cmd
}

// Start runs the server and waits until it answers queries.
func (p *Postgres) Start(ctx context.Context) error {
	host, port, _ := net.SplitHostPort(p.Addr)
	// Only a power cut could tell that fsync is off.
	if err := p.Exec(filepath.Join(p.binDir, "postgres"), "-D", p.data, "-h", host, "-p", port,
		"-c", "unix_socket_directories=", "-c", "fsync=off", "-c", "shared_buffers=32MB",
		// The default leaves files in /dev/shm when a server is killed for good.
		"-c", "dynamic_shared_memory_type=mmap"); err != nil {
		return err
	}
	return p.awaitTrue(ctx, "SELECT true")
}

// URL returns a connection string for whichever of the addresses leads to a primary.
func (p *Postgres) URL(addrs ...string) string {
	return p.anyServerURL(strings.Join(addrs, ",")) + "&target_session_attrs=read-write"
}

func (p *Postgres) anyServerURL(hosts string) string {
	return "postgres://waypost:" + p.password + "@" + hosts + "/postgres?sslmode=disable"
}

// AddStandby starts a copy of the server, which every commit then waits for.
func (p *Postgres) AddStandby(ctx context.Context, r *rig.Rig) (*Postgres, error) {
	standby, err := preparePostgres(r, p.password)
	if err != nil {
		return nil, err
	}
	backup := standby.command(ctx, "pg_basebackup", "--pgdata", standby.data, "--dbname", p.anyServerURL(p.Addr),
		"--write-recovery-conf", "--checkpoint=fast", "--no-sync")
	if out, err := backup.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("pg_basebackup: %w\n%s", err, out)
	}
	if err := standby.Start(ctx); err != nil {
		return nil, err
	}
	if err := p.run(ctx, "ALTER SYSTEM SET synchronous_standby_names = '*'", "SELECT pg_reload_conf()"); err != nil {
		return nil, err
	}
	return standby, p.awaitTrue(ctx, "SELECT count(*) = 1 FROM pg_stat_replication WHERE sync_state = 'sync'")
}

// Promote makes a standby the primary.
func (p *Postgres) Promote(ctx context.Context) error {
	if err := p.run(ctx, "SELECT pg_promote(wait => false)"); err != nil {
		return err
	}
	return p.awaitTrue(ctx, "SELECT NOT pg_is_in_recovery()")
}

func (p *Postgres) run(ctx context.Context, statements ...string) error {
	conn, err := pgx.Connect(ctx, p.anyServerURL(p.Addr))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	for _, statement := range statements {
		if _, err := conn.Exec(ctx, statement); err != nil {
			return fmt.Errorf("%s: %w", statement, err)
		}
	}
	return nil
}

func (p *Postgres) awaitTrue(ctx context.Context, query string) error {
	return p.Await(ctx, patience, func() error {
		conn, err := pgx.Connect(ctx, p.anyServerURL(p.Addr))
		if err != nil {
			return err
		}
		defer conn.Close(ctx)
		var holds bool
		if err := conn.QueryRow(ctx, query).Scan(&holds); err != nil || holds {
			return err
		}
		return fmt.Errorf("not true: %s", query)
	})
}
