package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"regexp"
	"time"

	"waypost/edge"
)

// edgeFlags are for commands that run an edge. They set ${drain}.
type edgeFlags struct {
	CacheSize      byteSize      `default:"128MiB" placeholder:"SIZE" help:"Memory for the most clicked links (default: ${default})."`
	ReplicaSize    byteSize      `default:"10GiB" placeholder:"SIZE" help:"Bound on the links' rows; past it the edge holds only some. The disk needs some tens of MB more, and twice as much in a rebuild (default: ${default})."`
	SpoolSize      byteSize      `default:"1GiB" placeholder:"SIZE" help:"Disk for clicks that cannot be delivered yet (default: ${default})."`
	Redis          redisFlags    `embed:""`
	TLSCert        string        `name:"tls-cert" placeholder:"FILE" help:"Answer clicks over HTTPS with this certificate chain, in PEM."`
	TLSKey         string        `name:"tls-key" placeholder:"FILE" help:"The certificate's private key, in PEM."`
	TrustedProxies []network     `placeholder:"CIDR" help:"Proxies whose word on a visitor's address counts (default: none)."`
	ClientIPHeader string        `name:"client-ip-header" placeholder:"NAME" help:"The header in which they give it (default: X-Forwarded-For)."`
	ProxyProtocol  bool          `help:"Expect the PROXY protocol from trusted proxies."`
	RateMiss       rate          `default:"50" placeholder:"N" help:"Unknown codes a second for each visitor; 0 for no limit (default: ${default})."`
	DrainDelay     time.Duration `default:"${drain}" placeholder:"TIME" help:"How long to fail readiness, still answering, before stopping (default: ${default})."`
}

var headerName = regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]*$")

func (f edgeFlags) check() error {
	switch {
	case (f.TLSCert == "") != (f.TLSKey == ""):
		return errors.New("--tls-cert and --tls-key go together; give both or neither")
	case f.ProxyProtocol && len(f.TrustedProxies) == 0:
		return errors.New("--proxy-protocol needs --trusted-proxies, as only they are believed")
	case f.ClientIPHeader != "" && len(f.TrustedProxies) == 0:
		return errors.New("--client-ip-header needs --trusted-proxies, as only they are believed")
	case !headerName.MatchString(f.ClientIPHeader):
		return fmt.Errorf("--client-ip-header: %q is not a header's name; write it like CF-Connecting-IP", f.ClientIPHeader)
	case f.DrainDelay < 0:
		return errors.New("--drain-delay cannot be negative")
	}
	return nil
}

func (f edgeFlags) config() (cfg edge.Config, err error) {
	if err := f.check(); err != nil {
		return cfg, err
	}
	cfg = edge.Config{
		CacheSize: int64(f.CacheSize), ReplicaSize: int64(f.ReplicaSize), SpoolSize: int64(f.SpoolSize),
		ClientIPHeader: f.ClientIPHeader, ProxyProtocol: f.ProxyProtocol,
		RateMiss: int(f.RateMiss), DrainDelay: f.DrainDelay,
	}
	for _, n := range f.TrustedProxies {
		cfg.TrustedProxies = append(cfg.TrustedProxies, n.Prefix)
	}
	if f.TLSCert != "" {
		certificate, err := tls.LoadX509KeyPair(f.TLSCert, f.TLSKey)
		if err != nil {
			return cfg, fmt.Errorf("load --tls-cert and --tls-key: %w", err)
		}
		cfg.Certificate = &certificate
	}
	cfg.RedisURL, err = f.Redis.url()
	return cfg, err
}

func (f edgeFlags) scheme() string {
	if f.TLSCert != "" {
		return "https"
	}
	return "http"
}
