// Package uplink is an edge's two lines to the centre: the origin's HTTP API and the bus.
package uplink

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"waypost/shared/bus"
	"waypost/shared/feed"
	"waypost/shared/node"
)

// Pages that wait to be applied are capped; those dropped past the cap show up as a gap.
const (
	maxPendingPages = 4096
	maxPendingBytes = 16 << 20
)

var errNoBus = errors.New("not connected to NATS")

// Uplink is safe for concurrent use.
type Uplink struct {
	*node.Client
	line *bus.Line
}

// New returns an uplink that has not yet called anyone.
func New(origin, token string, log *slog.Logger) (*Uplink, error) {
	client, err := node.NewClient(origin, token)
	if err != nil {
		return nil, err
	}
	return &Uplink{Client: client, line: &bus.Line{Token: token, Logger: log}}, nil
}

// Run stays on the bus of an installation that admit accepts, and gives push each page
// published there. Once it has returned, push is neither running nor called again.
func (u *Uplink) Run(ctx context.Context, admit func(feed.Installation) error, push func(page []byte)) {
	defer u.Close()
	var pushing sync.RWMutex
	defer pushing.Lock() // for good: closing a connection does not wait for its handlers

	u.line.Welcome = func(ctx context.Context) (node.Welcome, error) {
		w, err := u.Welcome(ctx)
		if err != nil {
			return w, err
		}
		return w, admit(w.Installation)
	}
	u.line.Subscribe = func(conn *nats.Conn) error {
		sub, err := conn.Subscribe(bus.Feed, func(msg *nats.Msg) {
			if pushing.TryRLock() {
				defer pushing.RUnlock()
				push(msg.Data)
			}
		})
		if err != nil {
			return fmt.Errorf("subscribe to the feed: %w", err)
		}
		return sub.SetPendingLimits(maxPendingPages, maxPendingBytes)
	}
	u.line.Run(ctx)
}

// PublishClicks returns nil once JetStream has stored the batch.
func (u *Uplink) PublishClicks(ctx context.Context, batch []byte) error {
	conn := u.line.Conn()
	if conn == nil {
		return errNoBus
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
