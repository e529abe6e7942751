package outside

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"waypost/bench/internal/rig"
)

// NATSAccount is the account that holds Waypost's subjects and stream.
const NATSAccount = "WAYPOST"

// natsConfigVariable tells a copy of this program to be a NATS server, which saves building one.
const natsConfigVariable = "RIG_NATS_CONFIG"

const (
	natsConfig = `server_name: %s
listen: %q
jetstream { store_dir: %q, sync_interval: always, max_file_store: 2GB }
accounts {
	` + NATSAccount + ` { jetstream: enabled, users: [{user: origin, password: %q}] }
	SYS {}
}
system_account: SYS
`
	calloutConfig = `authorization {
	timeout: 5
	auth_callout { issuer: %q, account: ` + NATSAccount + `, auth_users: [origin] }
}
`
	clusterConfig = "cluster { name: waypost, listen: %q, routes: [%s] }\n"
)

// IsNATS reports whether this process was started as a NATS server. A program that calls
// NewNATS must ask first thing, and if so call only RunNATS.
func IsNATS() bool { return os.Getenv(natsConfigVariable) != "" }

// RunNATS does what nats-server does, until a signal ends it.
func RunNATS() error {
	opts, err := server.ProcessConfigFile(os.Getenv(natsConfigVariable))
	if err != nil {
		return fmt.Errorf("read the NATS configuration: %w", err)
	}
	s, err := server.NewServer(opts)
	if err != nil {
		return fmt.Errorf("configure NATS: %w", err)
	}
	s.ConfigureLogger()
	s.Start()
	s.WaitForShutdown()
	return nil
}

// SignIn is how NATS lets clients in.
type SignIn int

const (
	// Callout refers everyone but the user "origin" to an origin.
	Callout SignIn = iota
	// PasswordOnly knows the user "origin" and nobody else.
	PasswordOnly
)

// NATS is one server or a cluster, with JetStream.
type NATS struct {
	Servers  []*NATSServer
	Password string
	// IssuerSeed is empty without a callout.
	IssuerSeed string
}

// NATSServer is one process.
type NATSServer struct {
	*rig.Process
	Name, Addr string
	url        string
}

// NewNATS configures the given number of servers, and starts none.
func NewNATS(r *rig.Rig, count int, signIn SignIn) (*NATS, error) {
	n := &NATS{Password: rand.Text()}
	common := ""
	if signIn == Callout {
		key, err := nkeys.CreateAccount()
		if err != nil {
			return nil, fmt.Errorf("make an issuer key: %w", err)
		}
		issuer, publicErr := key.PublicKey()
		seed, seedErr := key.Seed()
		if err := errors.Join(publicErr, seedErr); err != nil {
			return nil, fmt.Errorf("encode the issuer key: %w", err)
		}
		n.IssuerSeed, common = string(seed), fmt.Sprintf(calloutConfig, issuer)
	}
	routeAddrs, routes := make([]string, count), make([]string, count)
	for i := range count {
		addr, err := r.Reserve()
		if err != nil {
			return nil, err
		}
		routeAddrs[i], routes[i] = addr, `"nats-route://`+addr+`"`
	}
	for i, routeAddr := range routeAddrs {
		extra := common
		if count > 1 {
			extra += fmt.Sprintf(clusterConfig, routeAddr, strings.Join(routes, ", "))
		}
		if err := n.addServer(r, fmt.Sprint("nats", i), extra); err != nil {
			return nil, err
		}
	}
	return n, nil
}

func (n *NATS) addServer(r *rig.Rig, name, extraConfig string) error {
	addr, err := r.Reserve()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp(r.Dir, name+"-")
	if err != nil {
		return fmt.Errorf("configure NATS: %w", err)
	}
	file := filepath.Join(dir, "nats.conf")
	if err := os.WriteFile(file, []byte(fmt.Sprintf(natsConfig, name, addr, dir, n.Password)+extraConfig), 0o600); err != nil {
		return fmt.Errorf("configure NATS: %w", err)
	}
	// A race within NATS is not Waypost's to fail on.
	p, err := r.NewProcess(name, rig.Launch{Env: []string{
		natsConfigVariable + "=" + file, "GORACE=exitcode=0 atexit_sleep_ms=0 log_path=" + filepath.Join(dir, "race"),
	}})
	n.Servers = append(n.Servers, &NATSServer{Process: p, Name: name, Addr: addr, url: n.URL(addr)})
	return err
}

// URL returns the addresses as a list of URLs with the origin's user and password.
func (n *NATS) URL(addrs ...string) string {
	scheme := "nats://origin:" + n.Password + "@"
	return scheme + strings.Join(addrs, ","+scheme)
}

// Addrs returns where the servers take clients.
func (n *NATS) Addrs() (addrs []string) {
	for _, s := range n.Servers {
		addrs = append(addrs, s.Addr)
	}
	return addrs
}

// Start runs the server and waits until it takes clients.
func (s *NATSServer) Start(ctx context.Context) error {
	self, err := os.Executable()
	if err != nil {
		return fmt.Errorf("start NATS: %w", err)
	}
	if err := s.Exec(self); err != nil {
		return err
	}
	return s.Await(ctx, patience, func() error {
		conn, err := nats.Connect(s.url)
		if err == nil {
			conn.Close()
		}
		return err
	})
}
