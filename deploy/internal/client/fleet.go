package client

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"

	"waypost/shared/node"
)

// Edge is an edge as the origin last heard of it. The edge itself wrote its text.
type Edge struct {
	Name      string `json:"name"`
	Connected bool   `json:"connected"`
	Version   string `json:"version"`
	// State is empty for an edge that was never seen.
	State              string   `json:"state"`
	LagMS              *float64 `json:"lag_ms"`
	Links              int64    `json:"links"`
	RedirectsPerSecond float64  `json:"redirects_per_second"`
	SpoolBytes         uint64   `json:"spool_bytes"`
	OnBus              bool     `json:"on_bus"`
}

// Edges lists the fleet.
func (c *Client) Edges(ctx context.Context) ([]Edge, json.RawMessage, error) {
	var answer struct{ Edges []Edge }
	raw, err := c.Do(ctx, http.MethodGet, "/v1/edges", nil, &answer)
	return answer.Edges, raw, err
}

// AddNode enrols a node and returns its token.
func (c *Client) AddNode(ctx context.Context, kind node.Kind, name string) (string, json.RawMessage, error) {
	var answer struct{ Token string }
	raw, err := c.Do(ctx, http.MethodPost, nodesPath(kind), map[string]string{"name": name}, &answer)
	return answer.Token, raw, err
}

// RevokeNode ends a node's token.
func (c *Client) RevokeNode(ctx context.Context, kind node.Kind, name string) error {
	_, err := c.Do(ctx, http.MethodDelete, nodesPath(kind)+"/"+url.PathEscape(name), nil, nil)
	return err
}

func nodesPath(kind node.Kind) string { return "/v1/" + string(kind) + "s" }
