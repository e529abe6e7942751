// Package natsd embeds a NATS server with JetStream, on loopback.
package natsd

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"

	"waypost/deploy/internal/durable"
	"waypost/shared/bus"
	"waypost/shared/node"
)

const (
	host       = "127.0.0.1"
	originUser = "origin"
	portName   = "port"

	maxStoreBytes  = 2 << 30
	maxMemoryBytes = 64 << 20

	startTimeout  = 2 * time.Minute // covers checking a full store after a crash
	checkInterval = 5 * time.Second
)

// Config describes the server.
type Config struct {
	// Dir holds the streams and the port last used.
	Dir    string
	Logger *slog.Logger
}

// Server is an embedded NATS server. The origin signs in with a password; every other
// client is referred to the origin. Its methods are for one goroutine at a time.
type Server struct {
	dir string
	log *slog.Logger

	password, issuer, issuerSeed string

	port    int // zero until the first Start
	running *server.Server
}

// New makes credentials that last as long as the Server. It starts nothing.
func New(cfg Config) (*Server, error) {
	key, err := nkeys.CreateAccount()
	if err != nil {
		return nil, fmt.Errorf("make the NATS issuer key: %w", err)
	}
	issuer, publicErr := key.PublicKey()
	seed, seedErr := key.Seed()
	if err := errors.Join(publicErr, seedErr); err != nil {
		return nil, fmt.Errorf("encode the NATS issuer key: %w", err)
	}
	return &Server{dir: cfg.Dir, log: cfg.Logger, password: rand.Text(), issuer: issuer, issuerSeed: string(seed)}, nil
}

// Start returns once the server accepts clients. The first call takes the port of the
// last run if it is free, so that other processes' edges find it again; later calls keep
// the port, as Access has been handed out.
func (s *Server) Start() error {
	if s.port != 0 {
		return s.listen(s.port)
	}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return fmt.Errorf("make the NATS folder: %w", err)
	}
	portFile := filepath.Join(s.dir, portName)
	if last, ok := readPort(portFile); ok {
		err := s.listen(last)
		if err == nil {
			return nil
		}
		s.log.Warn("NATS cannot use its last port; taking another", "port", last, "error", err)
	}
	if err := s.listen(server.RANDOM_PORT); err != nil {
		return err
	}
	if err := durable.WriteFile(portFile, fmt.Appendln(nil, s.port)); err != nil {
		s.Stop()
		return fmt.Errorf("remember the NATS port: %w", err)
	}
	return nil
}

func readPort(path string) (int, bool) {
	text, _ := os.ReadFile(path) // without it any port will do
	port, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 16)
	return int(port), err == nil && port != 0
}

func (s *Server) listen(port int) error {
	ns, err := server.NewServer(&server.Options{
		ServerName: "waypost",
		Host:       host,
		Port:       port,
		NoSigs:     true,

		JetStream:          true,
		StoreDir:           s.dir,
		SyncAlways:         true,
		JetStreamMaxStore:  maxStoreBytes,
		JetStreamMaxMemory: maxMemoryBytes,

		Users:       []*server.User{{Username: originUser, Password: s.password}},
		AuthTimeout: 5, // seconds, including the origin's answer
		AuthCallout: &server.AuthCallout{
			Issuer:    s.issuer,
			Account:   server.DEFAULT_GLOBAL_ACCOUNT,
			AuthUsers: []string{originUser},
		},
	})
	if err != nil {
		return fmt.Errorf("configure NATS: %w", err)
	}
	logs := &logger{log: s.log, fatal: make(chan error, 1)}
	ns.SetLogger(logs, false, false)
	ns.Start()
	if err := awaitReady(ns, logs.fatal); err != nil {
		ns.Shutdown()
		return fmt.Errorf("start NATS: %w", err)
	}
	s.running, s.port = ns, ns.Addr().(*net.TCPAddr).Port
	return nil
}

func awaitReady(ns *server.Server, fatal <-chan error) error {
	for deadline := time.Now().Add(startTimeout); time.Now().Before(deadline); {
		select {
		case err := <-fatal:
			return err
		default:
		}
		if ns.ReadyForConnections(50 * time.Millisecond) {
			return nil
		}
	}
	return fmt.Errorf("not ready after %s", startTimeout)
}

// Stop shuts the server down if it is running.
func (s *Server) Stop() {
	if s.running != nil {
		s.running.Shutdown()
		s.running.WaitForShutdown()
		s.running = nil
	}
}

// Run watches a started server until ctx ends, then stops it. NATS turns JetStream off
// for good when the disk fills, so Run restarts it until it stays on.
func (s *Server) Run(ctx context.Context) error {
	defer s.Stop()
	check := time.NewTicker(checkInterval)
	defer check.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-check.C:
		}
		if s.running != nil && s.running.JetStreamEnabled() {
			continue
		}
		s.log.Warn("JetStream is off, perhaps for lack of disk space; restarting NATS")
		s.Stop()
		if err := s.Start(); err != nil {
			s.log.Error("cannot restart NATS", "error", err)
		}
	}
}

// Access returns what an origin needs to use the server, once it has been started.
func (s *Server) Access() bus.Access {
	public := url.URL{Scheme: "nats", Host: net.JoinHostPort(host, strconv.Itoa(s.port))}
	private := public
	private.User = url.UserPassword(originUser, s.password)
	return bus.Access{
		Endpoint:   bus.Endpoint{Bus: node.Bus{URLs: []string{private.String()}}},
		Nodes:      node.Bus{URLs: []string{public.String()}},
		IssuerSeed: s.issuerSeed,
		Account:    server.DEFAULT_GLOBAL_ACCOUNT,
	}
}
