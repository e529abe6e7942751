// Package uplink is an edge's two lines to the centre: the origin's HTTP API and the bus.
package uplink

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"

	"waypost/shared/bus"
	"waypost/shared/feed"
	"waypost/shared/node"
	"waypost/shared/ops"
)

// Messages that wait to be handled are capped. A page dropped past the cap shows up as a gap.
const (
	maxPendingMessages = 4096
	maxPendingBytes    = 16 << 20
)

var errNotAdmitted = errors.New("no origin of this edge's installation has been reached")

// Uplink is safe for concurrent use.
type Uplink struct {
	*node.Client
	line *bus.Line
	// admitted is set while the last welcome was from the edge's own installation.
	admitted atomic.Bool
}

// Handlers take what comes down the lines.
type Handlers struct {
	// Admit returns an error for an installation whose bus the edge must stay off.
	Admit        func(feed.Installation) error
	Page, HotSet func(data []byte)
}

// New returns an uplink that has not yet called anyone.
func New(origin, token string, own bus.Endpoint, log *slog.Logger, reg prometheus.Registerer) (*Uplink, error) {
	client, err := node.NewClient(origin, token)
	if err != nil {
		return nil, err
	}
	client.Kind = node.Edge
	u := &Uplink{Client: client, line: &bus.Line{Token: token, Own: own, Logger: log}}
	ops.Flag(reg, prometheus.GaugeOpts{
		Name: "waypost_edge_bus_connected", Help: "1 on NATS, 0 while the feed is polled and clicks go through the origin.",
	}, u.OnBus)
	return u, nil
}

// OnBus reports whether the edge is connected to NATS.
func (u *Uplink) OnBus() bool { return u.line.Conn() != nil }

// Run stays on the bus until ctx ends. Once it has returned, no handler runs.
func (u *Uplink) Run(ctx context.Context, h Handlers) {
	defer u.Close()
	var handling sync.RWMutex
	defer handling.Lock() // for good: closing a connection does not wait for its handlers

	u.line.Welcome = func(ctx context.Context) (node.Welcome, error) {
		w, err := u.Welcome(ctx)
		if err == nil {
			err = h.Admit(w.Installation)
			u.admitted.Store(err == nil)
		}
		return w, err
	}
	u.line.Subscribe = func(conn *nats.Conn) error {
		for subject, handle := range map[string]func([]byte){bus.Feed: h.Page, bus.Hot: h.HotSet} {
			sub, err := conn.Subscribe(subject, func(msg *nats.Msg) {
				if handling.TryRLock() {
					defer handling.RUnlock()
					handle(msg.Data)
				}
			})
			if err == nil {
				err = sub.SetPendingLimits(maxPendingMessages, maxPendingBytes)
			}
			if err != nil {
				return fmt.Errorf("subscribe to %s: %w", subject, err)
			}
		}
		return nil
	}
	u.line.Run(ctx)
}

// PublishClicks returns nil once JetStream has stored the batch. An edge that is not on
// the bus has the origin put it there.
func (u *Uplink) PublishClicks(ctx context.Context, batch []byte) error {
	conn := u.line.Conn()
	if conn == nil {
		if !u.admitted.Load() {
			return errNotAdmitted
		}
		return u.RelayClicks(ctx, batch)
	}
	js, err := jetstream.New(conn.Conn)
	if err == nil {
		_, err = js.Publish(ctx, bus.Clicks(conn.Node), batch, jetstream.WithRetryAttempts(0))
	}
	if err != nil {
		return fmt.Errorf("publish clicks: %w", err)
	}
	return nil
}
