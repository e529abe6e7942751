package bus

import (
	"sync/atomic"

	"github.com/nats-io/nats.go"
)

// Presence tells whether a connection is up, without waiting. The client's IsConnected
// needs a lock that is held throughout each attempt to reconnect, which is nearly all the
// time while a server is frozen or a firewall drops its packets.
type Presence struct{ up atomic.Bool }

// Up reports whether the connection was up a moment ago.
func (p *Presence) Up() bool { return p.up.Load() }

// Watch is an option for Connect.
func (p *Presence) Watch(o *nats.Options) error {
	lost, regained := o.DisconnectedErrCB, o.ReconnectedCB
	o.ConnectedCB = func(*nats.Conn) { p.up.Store(true) }
	o.ReconnectedCB = func(c *nats.Conn) {
		p.up.Store(true)
		regained(c)
	}
	o.DisconnectedErrCB = func(c *nats.Conn, err error) {
		p.up.Store(false)
		lost(c, err)
	}
	return nil
}
