package main

import (
	"fmt"

	"waypost/deploy/internal/lifecycle"
	"waypost/edge"
	"waypost/origin"
	"waypost/replicator"
)

// Each function here completes a role's Config from the process. The command supplies
// the settings and the wiring: listeners, folders, credentials and services.

func (p *process) edge(cfg edge.Config) (lifecycle.Part, error) {
	cfg.Version, cfg.Logger, cfg.Metrics = version, p.logger("edge"), p.metrics
	e, err := edge.New(cfg)
	if err != nil {
		return lifecycle.Part{}, fmt.Errorf("set up the edge: %w", err)
	}
	return lifecycle.Part{Name: "edge", Run: e.Run, Ready: e.Ready}, nil
}

func (p *process) origin(cfg origin.Config) (lifecycle.Part, error) {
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
