// Package natsd embeds a NATS server with JetStream: on loopback, or open to other hosts over TLS.
package natsd

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"

	"waypost/deploy/internal/durable"
)

const (
	loopback        = "127.0.0.1"
	originUser      = "origin"
	portName        = "port"
	certificateName = "tls.pem"

	maxStoreBytes  = 2 << 30
	maxMemoryBytes = 64 << 20

	startTimeout  = 2 * time.Minute // covers checking a full store after a crash
	checkInterval = 5 * time.Second
)

// Config describes the server.
type Config struct {
	// Dir holds the streams, the certificate and the port last used.
	Dir string
	// Addr, as HOST:PORT, opens the server to other hosts and makes it require TLS.
	// Empty means a free port on loopback.
	Addr   string
	Logger *slog.Logger
}

// Server is an embedded NATS server. The origin signs in with a password; every other
// client is referred to the origin. Its methods are for one goroutine at a time, but
// Access's Disconnect may be called from any.
type Server struct {
	dir string
	log *slog.Logger

	password, issuer, issuerSeed string

	host    string
	port    int         // if none was asked for, zero until the first Start
	tls     *tls.Config // nil without Config.Addr
	running atomic.Pointer[server.Server]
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
	if err := os.MkdirAll(cfg.Dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the NATS folder: %w", err)
	}
	s := &Server{dir: cfg.Dir, log: cfg.Logger, password: rand.Text(), issuer: issuer, issuerSeed: string(seed), host: loopback}
	if cfg.Addr != "" {
		if err := s.openTo(cfg.Addr); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *Server) openTo(addr string) error {
	host, port, err := net.SplitHostPort(addr)
	if err == nil {
		s.port, err = strconv.Atoi(port)
	}
	if err != nil {
		return fmt.Errorf("read the NATS address: %w", err)
	}
	certificate, err := loadCertificate(filepath.Join(s.dir, certificateName), s.log)
	if err != nil {
		return err
	}
	s.host = cmp.Or(host, net.IPv4zero.String())
	s.tls = &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS13}
	return nil
}

// Start returns once the server accepts clients. Unless a port was asked for, the first
// call takes that of the last run if it is free, so that other processes' edges find it
// again; later calls keep the port, as Access has been handed out.
func (s *Server) Start() error {
	if s.port != 0 {
		return s.listen(s.port)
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
		Host:       s.host,
		Port:       port,
		NoSigs:     true,
		TLSConfig:  s.tls,
		TLSTimeout: 5, // seconds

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
	logs := newLogger(s.log)
	ns.SetLogger(logs, false, false)
	ns.Start()
	if err := awaitReady(ns, logs.fatal); err != nil {
		ns.Shutdown()
		return fmt.Errorf("start NATS: %w", err)
	}
	s.port = ns.Addr().(*net.TCPAddr).Port
	s.running.Store(ns)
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
	if ns := s.running.Swap(nil); ns != nil {
		ns.Shutdown()
		ns.WaitForShutdown()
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
		if ns := s.running.Load(); ns != nil && ns.JetStreamEnabled() {
			continue
		}
		s.log.Warn("JetStream is off, perhaps for lack of disk space; restarting NATS")
		s.Stop()
		if err := s.Start(); err != nil {
			s.log.Error("cannot restart NATS", "error", err)
		}
	}
}
