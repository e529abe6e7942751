package main

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"

	whatwg "github.com/nlnwa/whatwg-url/url"

	"waypost/deploy/internal/client"
	"waypost/shared/link"
)

type linkCommand struct {
	API    clientFlags       `embed:""`
	Delete linkDeleteCommand `cmd:"" help:"Delete a link, and perhaps wait until the edges have it."`
}

// linkFlags name one link.
type linkFlags struct {
	Code   string `arg:"" help:"The link's code, or its short URL."`
	Domain string `placeholder:"HOST" help:"The code's domain (default: the default domain)."`
}

func (f linkFlags) ref() (ref client.LinkRef, err error) {
	ref = client.LinkRef{Code: f.Code, Domain: f.Domain}
	if lower := strings.ToLower(f.Code); strings.HasPrefix(lower, "http://") || strings.HasPrefix(lower, "https://") {
		if ref, err = f.fromShortURL(); err != nil {
			return ref, err
		}
	}
	if ref.Code == "" {
		return ref, errors.New("no code is given; name the link like promo or https://go.example.com/promo")
	}
	return ref, nil
}

// fromShortURL finds the link as a browser and an edge would.
func (f linkFlags) fromShortURL() (client.LinkRef, error) {
	u, err := whatwg.Parse(f.Code)
	if err != nil {
		return client.LinkRef{}, fmt.Errorf("%q is not a short URL like https://go.example.com/promo", f.Code)
	}
	host := strings.TrimSuffix(u.Hostname(), ".")
	if f.Domain != "" && !strings.EqualFold(f.Domain, host) {
		return client.LinkRef{}, fmt.Errorf("the short URL is on %s but --domain is %s; keep one", host, f.Domain)
	}
	if _, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil || host == "localhost" {
		host = "" // these stand for the default domain
	}
	return client.LinkRef{Code: link.FromPath(u.Pathname()), Domain: host}, nil
}
