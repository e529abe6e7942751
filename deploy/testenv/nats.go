package testenv

import (
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/require"

	"waypost/deploy/natsd"
	"waypost/shared/bus"
	"waypost/shared/node"
)

// NATSServer is a NATS server with JetStream that belongs to one test.
type NATSServer struct {
	t       testing.TB
	server  natsServer
	running bool
}

type natsServer interface {
	Start() error
	Stop()
	Access() bus.Access
}

// NATS starts the server as `waypost serve` runs it: nodes get in only through an origin.
func NATS(t testing.TB) *NATSServer {
	t.Helper()
	s, err := natsd.New(natsd.Config{Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	return startNATS(t, s)
}

// OpenNATS starts a server that lets anyone in, for tests that have no origin.
func OpenNATS(t testing.TB) *NATSServer {
	t.Helper()
	return startNATS(t, &openServer{dir: t.TempDir(), port: server.RANDOM_PORT})
}

func startNATS(t testing.TB, s natsServer) *NATSServer {
	t.Helper()
	n := &NATSServer{t: t, server: s}
	t.Cleanup(n.Stop)
	n.Start()
	return n
}

// Access returns the addresses and credentials, which hold across Stop and Start.
func (n *NATSServer) Access() bus.Access { return n.server.Access() }

// Stop shuts the server down and keeps its streams.
func (n *NATSServer) Stop() {
	n.server.Stop()
	n.running = false
}

// Start brings a stopped server back on the same port.
func (n *NATSServer) Start() {
	n.t.Helper()
	if n.running {
		return
	}
	// Some outgoing connection may have borrowed the port for a moment.
	err := n.server.Start()
	for deadline := time.Now().Add(patience); err != nil && time.Now().Before(deadline); err = n.server.Start() {
		time.Sleep(100 * time.Millisecond)
	}
	require.NoError(n.t, err)
	n.running = true
}

// openServer is kept apart from natsd so that the product has no way to run without
// authentication.
type openServer struct {
	dir     string
	port    int
	url     string
	running *server.Server
}

func (o *openServer) Start() error {
	ns, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: o.port, NoSigs: true, NoLog: true,
		JetStream: true, StoreDir: o.dir, JetStreamMaxStore: 2 << 30, JetStreamMaxMemory: 64 << 20,
	})
	if err != nil {
		return err
	}
	ns.Start()
	if !ns.ReadyForConnections(10 * time.Second) {
		ns.Shutdown()
		return server.ErrServerNotRunning
	}
	o.running, o.port, o.url = ns, ns.Addr().(*net.TCPAddr).Port, ns.ClientURL()
	return nil
}

func (o *openServer) Stop() {
	if o.running != nil {
		o.running.Shutdown()
		o.running.WaitForShutdown()
		o.running = nil
	}
}

func (o *openServer) Access() bus.Access {
	open := node.Bus{URLs: []string{o.url}}
	return bus.Access{Endpoint: bus.Endpoint{Bus: open}, Nodes: open}
}
