// Package edge answers clicks from its own copy of the links, and sends what it
// counted to the origin. It needs nothing else to be up in order to redirect.
package edge

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"path/filepath"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"waypost/edge/internal/follow"
	"waypost/edge/internal/mirror"
	"waypost/edge/internal/record"
	"waypost/edge/internal/resolve"
	"waypost/edge/internal/ship"
	"waypost/edge/internal/spool"
	"waypost/edge/internal/uplink"
	"waypost/edge/internal/web"
)

// Config is what an edge needs.
type Config struct {
	Listener net.Listener
	// Origin is the origin's URL, and Token this edge's token.
	Origin, Token string
	// DataDir holds the replica and the spool. The caller sees that no other process uses it.
	DataDir string
	// CacheSize and SpoolSize are in bytes.
	CacheSize, SpoolSize int64
	Version              string
	Logger               *slog.Logger
	Metrics              prometheus.Registerer
}

// Edge is the edge role.
type Edge struct {
	listener net.Listener
	mirror   *mirror.Mirror
	uplink   *uplink.Uplink
	follower *follow.Follower
	shipper  *ship.Shipper
	recorder *record.Recorder
	web      *web.Server
}

// New opens the edge's data, and calls nobody. Run closes it again.
func New(cfg Config) (*Edge, error) {
	log := cfg.Logger
	up, err := uplink.New(cfg.Origin, cfg.Token, log)
	if err != nil {
		return nil, err
	}
	m, err := mirror.Open(filepath.Join(cfg.DataDir, "replicas"), cfg.CacheSize, log)
	if err != nil {
		return nil, err
	}
	m.Describe(cfg.Metrics)
	dropped := promauto.With(cfg.Metrics).NewCounter(prometheus.CounterOpts{
		Name: "waypost_edge_clicks_dropped_total", Help: "Clicks that were redirected but will never be counted.",
	})

	e := &Edge{listener: cfg.Listener, mirror: m, uplink: up, follower: follow.New(m, up, log, cfg.Metrics)}
	unsent := spool.Open(filepath.Join(cfg.DataDir, "spool"), cfg.SpoolSize, dropped, log, cfg.Metrics)
	e.shipper = ship.New(up.PublishClicks, unsent, dropped, log)
	e.recorder = record.New(e.shipper.Send, dropped)
	e.web = web.New(web.Config{
		Resolver: resolve.New(m, e.follower, cfg.Metrics), Recorder: e.recorder,
		CanAnswer: e.canAnswer, Logger: log, Metrics: cfg.Metrics,
	})
	return e, nil
}

// Run serves until ctx ends. Its parts then stop in the reverse of this order, so that
// the last click is answered, sealed, and sent or spooled.
func (e *Edge) Run(ctx context.Context) (err error) {
	defer func() { err = errors.Join(err, e.mirror.Close()) }()
	defer start(ctx, func(ctx context.Context) { e.uplink.Run(ctx, e.mirror.Admit, e.follower.Push) })()
	defer start(ctx, e.follower.Run)()
	defer start(ctx, e.shipper.Run)()
	defer start(ctx, e.recorder.Run)()
	return e.web.Serve(ctx, e.listener)
}

// Ready returns nil when the edge can answer, whether or not it can reach anything else.
func (e *Edge) Ready(ctx context.Context) error { return e.web.Ready(ctx) }

func (e *Edge) canAnswer(context.Context) error {
	if !e.mirror.Status().Loaded {
		return errors.New("loading links from the origin")
	}
	return nil
}

// start runs part until the returned function is called, which waits for it to end.
func start(ctx context.Context, part func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan struct{})
	go func() {
		defer close(done)
		part(ctx)
	}()
	return func() {
		cancel()
		<-done
	}
}
