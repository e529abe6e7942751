package rig

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"time"
)

// API calls an origin as a user's script would, sharing no types with it.
type API struct {
	URL    string
	key    string
	client *http.Client
}

// Fields are the members of a request's body. A nil value is sent as null.
type Fields map[string]any

// Link is a link as the API returns it.
type Link struct {
	Code      string     `json:"code"`
	ShortURL  string     `json:"short_url"`
	URL       string     `json:"url"`
	Title     string     `json:"title"`
	Tags      []string   `json:"tags"`
	ExpiresAt *time.Time `json:"expires_at"`
}

// Stats are a link's clicks.
type Stats struct {
	Clicks int64 `json:"clicks"`
	Bots   int64 `json:"bots"`
}

// NewAPI returns a client of the origin at baseURL that is safe for concurrent use.
func NewAPI(baseURL, key string) *API {
	transport := &http.Transport{MaxIdleConnsPerHost: 128, IdleConnTimeout: 5 * time.Second}
	return &API{URL: baseURL, key: key, client: &http.Client{Transport: transport, Timeout: time.Minute}}
}

// Create makes a link.
func (a *API) Create(ctx context.Context, fields Fields) (link Link, err error) {
	err = a.call(ctx, http.MethodPost, "/v1/links", fields, &link)
	return link, err
}

// CreateBatch makes up to 1,000 links, and fails if any is refused.
func (a *API) CreateBatch(ctx context.Context, batch []Fields) ([]Link, error) {
	var reply struct {
		Results []struct {
			Status int             `json:"status"`
			Link   Link            `json:"link"`
			Error  json.RawMessage `json:"error"`
		} `json:"results"`
	}
	if err := a.call(ctx, http.MethodPost, "/v1/links/batch", Fields{"links": batch}, &reply); err != nil {
		return nil, err
	}
	if len(reply.Results) != len(batch) {
		return nil, fmt.Errorf("a batch of %d links got %d results", len(batch), len(reply.Results))
	}
	links := make([]Link, len(batch))
	for i, result := range reply.Results {
		if result.Status != http.StatusCreated {
			return nil, fmt.Errorf("link %d of a batch: %w", i, &StatusError{Status: result.Status, Body: string(result.Error)})
		}
		links[i] = result.Link
	}
	return links, nil
}

// Get reads a link.
func (a *API) Get(ctx context.Context, code string) (link Link, err error) {
	err = a.call(ctx, http.MethodGet, linkPath(code), nil, &link)
	return link, err
}

// Edit changes the given fields of a link.
func (a *API) Edit(ctx context.Context, code string, fields Fields) (link Link, err error) {
	err = a.call(ctx, http.MethodPatch, linkPath(code), fields, &link)
	return link, err
}

// Delete deletes a link.
func (a *API) Delete(ctx context.Context, code string) error {
	return a.call(ctx, http.MethodDelete, linkPath(code), nil, nil)
}

// Restore brings back a cooling link.
func (a *API) Restore(ctx context.Context, code string) error {
	return a.call(ctx, http.MethodPost, linkPath(code)+"/restore", nil, nil)
}

// Stats reads a link's clicks over the default period.
func (a *API) Stats(ctx context.Context, code string) (stats Stats, err error) {
	err = a.call(ctx, http.MethodGet, linkPath(code)+"/stats", nil, &stats)
	return stats, err
}

// AddEdge enrols an edge and returns its token.
func (a *API) AddEdge(ctx context.Context, name string) (string, error) {
	return a.enrol(ctx, "/v1/edges", name)
}

// AddReplicator enrols a replicator and returns its token.
func (a *API) AddReplicator(ctx context.Context, name string) (string, error) {
	return a.enrol(ctx, "/v1/replicators", name)
}

func (a *API) enrol(ctx context.Context, path, name string) (string, error) {
	var reply struct {
		Token string `json:"token"`
	}
	err := a.call(ctx, http.MethodPost, path, Fields{"name": name}, &reply)
	return reply.Token, err
}

// At returns a client of another origin of the same installation.
func (a *API) At(baseURL string) *API { return NewAPI(baseURL, a.key) }

func linkPath(code string) string { return "/v1/links/" + url.PathEscape(code) }

func (a *API) call(ctx context.Context, method, path string, fields Fields, reply any) error {
	var body bytes.Buffer
	if fields != nil {
		if err := json.NewEncoder(&body).Encode(fields); err != nil {
			return fmt.Errorf("%s %s: %w", method, path, err)
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, a.URL+path, &body)
	if err != nil {
		return fmt.Errorf("%s %s: %w", method, path, err)
	}
	req.Header.Set("Authorization", "Bearer "+a.key)
	req.Header.Set("Content-Type", "application/json")
	text, err := send(a.client, req)
	if err != nil || reply == nil {
		return err
	}
	if err := json.Unmarshal(text, reply); err != nil {
		return fmt.Errorf("%s %s: %w", method, path, err)
	}
	return nil
}
