package natsd

import (
	"math"
	"net"
	"net/url"
	"strconv"

	"github.com/nats-io/nats-server/v2/server"

	"waypost/shared/bus"
	"waypost/shared/node"
)

// Access returns what an origin needs to use the server, once it has been started.
func (s *Server) Access() bus.Access {
	return bus.Access{
		Endpoint:   bus.Endpoint{Bus: s.at(s.localHost(), url.UserPassword(originUser, s.password))},
		Nodes:      s.at(s.host, nil),
		IssuerSeed: s.issuerSeed,
		Account:    server.DEFAULT_GLOBAL_ACCOUNT,
		Disconnect: s.disconnect,
	}
}

// Local returns the server as a node on this machine reaches it, without credentials.
func (s *Server) Local() bus.Endpoint { return bus.Endpoint{Bus: s.at(s.localHost(), nil)} }

func (s *Server) localHost() string {
	if net.ParseIP(s.host).IsUnspecified() {
		return loopback
	}
	return s.host
}

func (s *Server) at(host string, user *url.Userinfo) node.Bus {
	var b node.Bus
	u := url.URL{Scheme: "nats", User: user, Host: net.JoinHostPort(host, strconv.Itoa(s.port))}
	if s.tls != nil {
		u.Scheme, b.ServerName, b.CA = "tls", serverName, string(certificatePEM(s.tls.Certificates[0].Certificate[0]))
	}
	b.URLs = []string{u.String()}
	return b
}

// disconnect ends a node's connections. The origin's grant names each user by its node id.
func (s *Server) disconnect(id node.ID) {
	ns := s.running.Load()
	if ns == nil {
		return
	}
	found, err := ns.Connz(&server.ConnzOptions{User: strconv.FormatInt(int64(id), 10), Limit: math.MaxInt32})
	if err != nil {
		s.log.Error("cannot list a revoked node's connections", "node", id, "error", err)
		return
	}
	for _, conn := range found.Conns {
		_ = ns.DisconnectClientByID(conn.Cid) // fails only if it has just gone
	}
}
