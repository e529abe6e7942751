package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"waypost/deploy/internal/lifecycle"
	"waypost/shared/ops"
)

// processFlags are for every command that runs a role.
type processFlags struct {
	OpsAddr  address `placeholder:"HOST:PORT" help:"Serve /metrics, pprof and health checks here, without authentication (default: off)."`
	LogLevel string  `default:"info" enum:"debug,info,warn,error" placeholder:"LEVEL" help:"One of ${enum} (default: ${default})."`
}

// process is what the roles in one process share.
type process struct {
	log     *slog.Logger
	metrics *prometheus.Registry
	ops     net.Listener // nil when off
}

func (f processFlags) start() (*process, error) {
	var level slog.Level
	if err := level.UnmarshalText([]byte(f.LogLevel)); err != nil {
		return nil, fmt.Errorf("--log-level: %w", err)
	}
	p := &process{
		log:     slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level})),
		metrics: ops.NewRegistry(),
	}
	slog.SetDefault(p.log) // for libraries that use package log
	var err error
	if f.OpsAddr != "" {
		p.ops, err = f.OpsAddr.listen("--ops-addr")
	}
	return p, err
}

func (p *process) logger(role string) *slog.Logger { return p.log.With("role", role) }

// run runs the parts until ctx ends. The operators' address stops last, so that the
// drain can be watched.
func (p *process) run(ctx context.Context, parts lifecycle.Parts) error {
	if p.ops == nil {
		return parts.Run(ctx)
	}
	return append(slices.Clip(parts), httpPart("ops", p.ops, ops.Handler(p.metrics, parts.Ready))).Run(ctx)
}

func httpPart(name string, ln net.Listener, handler http.Handler) lifecycle.Part {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	return lifecycle.Part{Name: name, Run: func(ctx context.Context) error { return ops.Serve(ctx, server, ln, time.Second) }}
}

// opsLine is the banner's line for the operators' address, if that is on.
func (p *process) opsLine() string {
	if p.ops == nil {
		return ""
	}
	return bannerLine("Ops", localURL("http", p.ops))
}
