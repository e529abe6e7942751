package main

import (
	"fmt"

	"waypost/deploy/internal/lifecycle"
	"waypost/edge"
	"waypost/origin"
	"waypost/replicator"
)

// Each function here completes a role's Config from its flags and the process. The
// command supplies the wiring: listeners, folders, credentials and services.

type edgeFlags struct {
	CacheSize byteSize `default:"128MiB" placeholder:"SIZE" help:"Memory for the most clicked links (default: ${default})."`
	SpoolSize byteSize `default:"1GiB" placeholder:"SIZE" help:"Disk for clicks that cannot be delivered yet (default: ${default})."`
}

func (p *process) edge(f edgeFlags, cfg edge.Config) (lifecycle.Part, error) {
	cfg.CacheSize, cfg.SpoolSize = int64(f.CacheSize), int64(f.SpoolSize)
	cfg.Version, cfg.Logger, cfg.Metrics = version, p.logger("edge"), p.metrics
	e, err := edge.New(cfg)
	if err != nil {
		return lifecycle.Part{}, fmt.Errorf("set up the edge: %w", err)
	}
	return lifecycle.Part{Name: "edge", Run: e.Run, Ready: e.Ready}, nil
}

type originFlags struct {
	BaseURL     string   `placeholder:"URL" help:"What short links start with (default: http://localhost and the edge's port)."`
	MaxURLBytes int      `default:"8192" placeholder:"N" help:"Longest destination, at most 32768 (default: ${default})."`
	Schemes     []string `placeholder:"SCHEME" help:"Destination schemes to allow besides http, https, mailto, tel and sms."`
}

func (p *process) origin(f originFlags, cfg origin.Config) (lifecycle.Part, error) {
	cfg.BaseURL, cfg.MaxURLBytes, cfg.Schemes = f.BaseURL, f.MaxURLBytes, f.Schemes
	cfg.Version, cfg.Logger, cfg.Metrics = version, p.logger("origin"), p.metrics
	o, err := origin.New(cfg)
	if err != nil {
		return lifecycle.Part{}, fmt.Errorf("set up the origin: %w", err)
	}
	return lifecycle.Part{Name: "origin", Run: o.Run, Ready: o.Ready}, nil
}

func (p *process) replicator(cfg replicator.Config) (lifecycle.Part, error) {
	cfg.Logger, cfg.Metrics = p.logger("replicator"), p.metrics
	r, err := replicator.New(cfg)
	if err != nil {
		return lifecycle.Part{}, fmt.Errorf("set up the replicator: %w", err)
	}
	return lifecycle.Part{Name: "replicator", Run: r.Run, Ready: r.Ready}, nil
}
