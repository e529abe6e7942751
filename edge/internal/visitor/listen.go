package visitor

import (
	"net"
	"time"

	"github.com/pires/go-proxyproto"
)

// headerTimeout is how long a proxy has to send its header.
const headerTimeout = 5 * time.Second

// Listen returns a listener that honours the PROXY protocol from trusted peers. They may
// leave the header out, as health checks do. From anyone else a header is just a bad request.
//
// Accept reads nothing. A connection's first Read, Write, RemoteAddr or LocalAddr waits
// for the header, so an accept loop must not call them.
func (p Proxies) Listen(ln net.Listener) net.Listener {
	return &proxyproto.Listener{
		Listener:          ln,
		ReadHeaderTimeout: headerTimeout,
		// The policy never fails, since Accept would return its error and end the server.
		ConnPolicy: func(conn proxyproto.ConnPolicyOptions) (proxyproto.Policy, error) {
			if peer, ok := conn.Upstream.(*net.TCPAddr); ok && p.trusts(plain(peer.AddrPort().Addr())) {
				return proxyproto.USE, nil
			}
			return proxyproto.SKIP, nil
		},
	}
}
