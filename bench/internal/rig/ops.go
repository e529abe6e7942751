package rig

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"waypost/shared/ops"
)

// Metric returns one of the node's counters or gauges, summed over the series that have
// all the given labels, each written name=value. An absent metric is an error, so that a
// misspelt name is not read as zero.
func (n *Node) Metric(ctx context.Context, name string, labels ...string) (int64, error) {
	text, err := get(ctx, n.OpsAddr, "/metrics")
	if err != nil {
		return 0, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	if err != nil {
		return 0, fmt.Errorf("parse metrics: %w", err)
	}
	family, ok := families[name]
	if !ok {
		return 0, fmt.Errorf("%s has no metric named %s", n.name, name)
	}
	var sum float64
	for _, m := range family.GetMetric() {
		matched := 0
		for _, pair := range m.GetLabel() {
			if slices.Contains(labels, pair.GetName()+"="+pair.GetValue()) {
				matched++
			}
		}
		if matched == len(labels) {
			sum += m.GetCounter().GetValue() + m.GetGauge().GetValue()
		}
	}
	return int64(sum), nil
}

// CPUProfile profiles the node for d, rounded to whole seconds, and returns the pprof file.
func (n *Node) CPUProfile(ctx context.Context, d time.Duration) ([]byte, error) {
	return get(ctx, n.OpsAddr, fmt.Sprintf("/debug/pprof/profile?seconds=%.0f", max(1, d.Seconds())))
}

// Ready returns nil if the role at addr says that it is ready.
func Ready(ctx context.Context, addr string) error {
	_, err := get(ctx, addr, ops.ReadyPath)
	return err
}

// Healthy returns nil if the role at addr says that it is alive.
func Healthy(ctx context.Context, addr string) error {
	_, err := get(ctx, addr, ops.HealthPath)
	return err
}

func get(ctx context.Context, addr, path string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+addr+path, nil)
	if err != nil {
		return nil, err
	}
	req.Close = true // A kept connection would be stale after a restart.
	return send(http.DefaultClient, req)
}

// StatusError is an answer outside the 200s.
type StatusError struct {
	Status int
	Body   string
}

func (e *StatusError) Error() string { return fmt.Sprintf("status %d: %s", e.Status, e.Body) }

func send(client *http.Client, req *http.Request) ([]byte, error) {
	resp, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode/100 != 2 {
		err = &StatusError{Status: resp.StatusCode, Body: string(body)}
	}
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", req.Method, req.URL.Path, err)
	}
	return body, nil
}
