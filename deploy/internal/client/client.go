// Package client calls the origin's API for the commands.
package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	callTimeout    = 40 * time.Second // longer than the API holds any request
	maxAnswerBytes = 32 << 20
)

// Client calls one origin with one key.
type Client struct {
	origin, key string
	http        *http.Client
}

// New returns a client for the origin at an http or https URL.
func New(origin, key string) *Client {
	return &Client{origin: strings.TrimRight(origin, "/"), key: key, http: &http.Client{
		Timeout: callTimeout,
		// Following a 301 would turn a DELETE into a GET, and report its success.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Problem is an answer other than a success.
type Problem struct {
	Status int
	Detail string
}

func (p *Problem) Error() string {
	return fmt.Sprintf("%s (HTTP %d)", p.Detail, p.Status)
}

// StatusOf returns the status of the Problem in err, or else 0.
func StatusOf(err error) int {
	if p, ok := errors.AsType[*Problem](err); ok {
		return p.Status
	}
	return 0
}

// Do sends body as JSON and decodes the answer into answer; either may be nil. It also
// returns the answer as it came.
func (c *Client) Do(ctx context.Context, method, path string, body, answer any) (json.RawMessage, error) {
	req, err := c.request(ctx, method, path, body)
	if err != nil {
		return nil, fmt.Errorf("prepare the request: %w", err)
	}
	resp, err := c.http.Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("cannot reach the origin at %s: %w", c.origin, failed.Err)
	} else if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	raw, err := io.ReadAll(http.MaxBytesReader(nil, resp.Body, maxAnswerBytes))
	switch {
	case err != nil:
		return nil, fmt.Errorf("read the origin's answer: %w", err)
	case resp.StatusCode/100 != 2, answer == nil && resp.StatusCode != http.StatusNoContent && !json.Valid(raw):
		return nil, c.problem(resp, raw)
	case answer != nil:
		if err := json.Unmarshal(raw, answer); err != nil {
			return nil, fmt.Errorf("%s did not answer like a Waypost origin: %w", c.origin, err)
		}
	}
	return raw, nil
}

func (c *Client) request(ctx context.Context, method, path string, body any) (*http.Request, error) {
	var text []byte
	if body != nil {
		var err error
		if text, err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, c.origin+path, bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+c.key)
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	return req, nil
}

func (c *Client) problem(resp *http.Response, raw []byte) *Problem {
	var document struct{ Title, Detail string }
	_ = json.Unmarshal(raw, &document) // a proxy's or an edge's answer is no problem document
	detail := cmp.Or(document.Detail, document.Title, c.origin+" did not answer like a Waypost origin; check --origin")
	if to := resp.Header.Get("Location"); to != "" {
		detail = c.origin + " redirects to " + to + "; check --origin"
	}
	return &Problem{Status: resp.StatusCode, Detail: fmt.Sprintf("%.500s", strings.Join(strings.Fields(detail), " "))}
}
