package bus

import (
	"context"
	"errors"
	"log/slog"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"waypost/shared/node"
	"waypost/shared/pace"
)

const (
	// welcomeInterval is how often a node that is off the bus asks whether the bus has moved.
	welcomeInterval = 2 * time.Second
	// refusedInterval is how often it asks with a token that was refused.
	refusedInterval = 6 * time.Second
	// startGrace lets roles that start together find each other without a word in the log.
	startGrace = 5 * time.Second
	// maxReasons bounds the reasons remembered, since some name a port that keeps changing.
	maxReasons = 32
)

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
	reasons := reasons{log: l.Logger, started: time.Now(), said: map[string]bool{}}
	for {
		pause := welcomeInterval
		if l.Conn() != nil {
			clear(reasons.said)
		} else {
			_ = pace.Retry(ctx, func(ctx context.Context) error {
				err := join(ctx)
				if err != nil && ctx.Err() == nil {
					reasons.say(err)
				}
				if !refused(err) {
					return err
				}
				l.replace(nil) // or the client would go on offering NATS the token
				pause = refusedInterval
				return nil
			}, func(error) {})
		}
		if !pace.Sleep(ctx, pace.Jitter(pause)) {
			return
		}
	}
}

func refused(err error) bool {
	return errors.Is(err, node.ErrRefused) || errors.Is(err, node.ErrWrongKind)
}

// reasons logs why a node is off the bus, once for each reason.
type reasons struct {
	log     *slog.Logger
	started time.Time
	said    map[string]bool
}

func (r reasons) say(err error) {
	// No wait cures a token of the wrong kind.
	if r.said[err.Error()] || time.Since(r.started) < startGrace && !errors.Is(err, node.ErrWrongKind) {
		return
	}
	if len(r.said) == maxReasons {
		clear(r.said)
	}
	r.said[err.Error()] = true
	if refused(err) {
		r.log.Error("cannot join with this token", "reason", err)
	} else {
		r.log.Info("not on the bus", "reason", err)
	}
}

func (l *Line) replace(c *Conn) {
	if old := l.current.Swap(c); old != nil {
		old.Close()
	}
}
