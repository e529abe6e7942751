package bus

import (
	"context"
	"log/slog"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"waypost/shared/node"
	"waypost/shared/pace"
)

// welcomeInterval is how often a node that is off the bus asks whether the bus has moved.
const welcomeInterval = 2 * time.Second

// Line keeps a node on the bus, wherever the origin says that is.
type Line struct {
	// Welcome asks the origin who the node is and where the bus is.
	Welcome func(context.Context) (node.Welcome, error)
	Token   string
	// Own, if it has URLs, takes the place of the bus that the origin names. It is for a
	// node with NATS credentials of its own.
	Own Endpoint
	// Subscribe is called once for each new connection.
	Subscribe func(*nats.Conn) error
	Logger    *slog.Logger

	current atomic.Pointer[Conn]
}

// Conn is a node's connection to the bus.
type Conn struct {
	*nats.Conn
	Node     node.ID
	presence *Presence
}

// Conn returns the connection while it is up, and otherwise nil.
func (l *Line) Conn() *Conn {
	if c := l.current.Load(); c != nil && c.presence.Up() {
		return c
	}
	return nil
}

// Run keeps the line up until ctx ends.
func (l *Line) Run(ctx context.Context) {
	defer l.replace(nil)
	var joined Endpoint
	join := func(ctx context.Context) error {
		w, err := l.Welcome(ctx)
		if err != nil {
			return err
		}
		to := l.Own
		if len(to.URLs) == 0 {
			to.Bus = w.Bus
		}
		if c := l.current.Load(); c != nil && !c.IsClosed() && c.Node == w.ID && reflect.DeepEqual(to, joined) {
			return nil // the client is already trying the right servers
		}
		presence := new(Presence)
		conn, err := Connect(to, l.Logger, presence.Watch, nats.Name(w.Name), nats.Token(l.Token), nats.CustomInboxPrefix(inbox(w.ID)))
		if err != nil {
			return err
		}
		if err := l.Subscribe(conn); err != nil {
			conn.Close()
			return err
		}
		joined = to
		l.replace(&Conn{Conn: conn, Node: w.ID, presence: presence})
		return nil
	}
	for {
		if l.Conn() == nil {
			_ = pace.Retry(ctx, join, func(err error) { l.Logger.Info("not on the bus", "reason", err) })
		}
		if !pace.Sleep(ctx, pace.Jitter(welcomeInterval)) {
			return
		}
	}
}

func (l *Line) replace(c *Conn) {
	if old := l.current.Swap(c); old != nil {
		old.Close()
	}
}
