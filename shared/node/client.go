package node

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"waypost/shared/feed"
	"waypost/shared/link"
	"waypost/shared/wire"
)

// ErrRefused reports a token that the origin does not know or has revoked.
var ErrRefused = errors.New("the origin refused this token; make a new one with POST /v1/edges")

// ErrWrongKind reports an edge with a replicator's token, or the reverse.
var ErrWrongKind = errors.New("the token is of the wrong kind")

const (
	// answerTimeout is how long the origin has to connect and to begin its answer.
	answerTimeout = 3 * time.Second
	// callTimeout leaves a slow line time to carry a full page.
	callTimeout = 30 * time.Second
)

// Client calls the origin as one node.
type Client struct {
	// Kind, if set before the first call, is what the token must be for. Once a welcome has
	// shown otherwise, every call fails with ErrWrongKind.
	Kind Kind

	origin, host, token string
	http                *http.Client
	wrongKind           atomic.Pointer[error]
}

// NewClient returns a client for the origin at the given http or https URL.
func NewClient(origin, token string) (*Client, error) {
	u, err := url.Parse(origin)
	if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return nil, fmt.Errorf("origin %q is not an http or https URL such as http://127.0.0.1:8081", origin)
	}
	return &Client{origin: strings.TrimRight(origin, "/"), host: u.Hostname(), token: token, http: &http.Client{
		Timeout: callTimeout,
		Transport: &http.Transport{
			Proxy:                 http.ProxyFromEnvironment,
			DialContext:           (&net.Dialer{Timeout: answerTimeout}).DialContext,
			TLSHandshakeTimeout:   answerTimeout,
			ResponseHeaderTimeout: answerTimeout,
			MaxIdleConnsPerHost:   16,
			IdleConnTimeout:       time.Minute,
			DisableCompression:    true, // pages are compressed already
		},
	}}, nil
}

// Close drops idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Welcome asks who this node is and where the bus is.
func (c *Client) Welcome(ctx context.Context) (Welcome, error) {
	var w Welcome
	body, err := c.call(ctx, http.MethodGet, WelcomePath, nil)
	if err != nil {
		return w, err
	}
	if err := json.Unmarshal(body, &w); err != nil {
		return w, fmt.Errorf("read the origin's welcome: %w", err)
	}
	if c.Kind != "" && w.Kind != c.Kind {
		err := fmt.Errorf("%w: it belongs to the %s %q, and this %s needs its own from POST /v1/%[4]ss", ErrWrongKind, w.Kind, w.Name, c.Kind)
		c.wrongKind.Store(&err)
		return Welcome{}, err
	}
	w.Bus.URLs = reachable(w.Bus.URLs, c.host)
	return w, nil
}

// reachable returns the bus's URLs as they look from a node that knows the origin as host.
func reachable(urls []string, host string) (usable []string) {
	for _, raw := range urls {
		u, err := url.Parse(raw)
		if err != nil || isLoopback(u.Hostname()) && !isLoopback(host) {
			continue // that would be this machine, and not the origin's
		}
		if net.ParseIP(u.Hostname()).IsUnspecified() {
			u.Host = net.JoinHostPort(host, u.Port())
		}
		usable = append(usable, u.String())
	}
	return usable
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// Changes returns the next page of the feed.
func (c *Client) Changes(ctx context.Context, q ChangesQuery) (*feed.Page, error) {
	body, err := c.call(ctx, http.MethodGet, ChangesPath+"?"+q.Values().Encode(), nil)
	if err != nil {
		return nil, err
	}
	return feed.DecodePage(body)
}

// Lookup reads up to feed.MaxLookupKeys links from the database.
func (c *Client) Lookup(ctx context.Context, keys []link.Key) (*feed.Lookup, error) {
	body, err := c.call(ctx, http.MethodPost, LookupPath, feed.EncodeKeys(keys))
	if err != nil {
		return nil, err
	}
	answer, err := feed.DecodeLookup(body)
	if err == nil && (answer.Answered < 1 || answer.Answered > len(keys)) {
		return nil, fmt.Errorf("the origin answered %d of %d keys: %w", answer.Answered, len(keys), wire.ErrMalformed)
	}
	return answer, err
}

// Hot returns the hot set, most clicked first.
func (c *Client) Hot(ctx context.Context) ([]link.Key, error) {
	body, err := c.call(ctx, http.MethodGet, HotPath, nil)
	if err != nil {
		return nil, err
	}
	return feed.DecodeKeys(body, feed.MaxHotKeys)
}

// Report tells the origin how this edge is doing.
func (c *Client) Report(ctx context.Context, r Report) error {
	body, err := json.Marshal(r)
	if err == nil {
		_, err = c.call(ctx, http.MethodPost, ReportPath, body)
	}
	return err
}

// RelayClicks returns nil once the origin has put the batch on the bus.
func (c *Client) RelayClicks(ctx context.Context, batch []byte) error {
	_, err := c.call(ctx, http.MethodPost, ClicksPath, batch)
	return err
}

func (c *Client) call(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	if err := c.wrongKind.Load(); err != nil {
		return nil, *err
	}
	req, err := http.NewRequestWithContext(ctx, method, c.origin+path, bytes.NewReader(body))
	if err != nil {
		return nil, fmt.Errorf("call the origin: %w", err)
	}
	req.Header.Set("Authorization", "Bearer "+c.token)
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, fmt.Errorf("call the origin: %w", err)
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(http.MaxBytesReader(nil, resp.Body, wire.MaxEnvelope))
	switch {
	case err != nil:
		return nil, fmt.Errorf("read the origin's answer: %w", err)
	case resp.StatusCode == http.StatusUnauthorized:
		return nil, ErrRefused
	case resp.StatusCode/100 != 2:
		return nil, fmt.Errorf("the origin answered %s: %.200s", resp.Status, explanation(answer))
	}
	return answer, nil
}

// explanation returns a problem document's detail, and any other answer as it is.
func explanation(answer []byte) string {
	var problem struct{ Title, Detail string }
	_ = json.Unmarshal(answer, &problem) // a proxy's answer is no problem document
	return cmp.Or(problem.Detail, problem.Title, string(bytes.TrimSpace(answer)))
}
