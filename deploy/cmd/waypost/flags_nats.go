package main

import (
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/nats-io/nats-server/v2/server"

	"waypost/shared/bus"
)

// natsFlags are how a process signs in to an outside NATS.
type natsFlags struct {
	URL     string `name:"nats-url" placeholder:"URL,..." help:"The servers of an outside NATS, with this process's own user and password."`
	URLFile string `name:"nats-url-file" placeholder:"FILE" help:"Read --nats-url from a file."`
	Creds   string `name:"nats-creds" placeholder:"FILE" help:"A NATS credentials file to sign in with."`
	CA      string `name:"nats-ca" placeholder:"FILE" help:"Require TLS from NATS, and trust only these certificates, in PEM."`
}

// endpoint also returns the servers without credentials. Neither has any if none were given.
func (f natsFlags) endpoint() (to bus.Endpoint, bare []string, err error) {
	list, err := secret("--nats-url", f.URL, f.URLFile)
	if err != nil {
		return to, nil, err
	}
	servers, err := natsServers("--nats-url", list)
	if err != nil {
		return to, nil, err
	}
	for _, u := range servers {
		if u.User != nil && f.Creds != "" {
			return to, nil, errors.New("--nats-url has credentials and so does --nats-creds; keep one")
		}
		// String unescapes a comma in the password, where the client would split the URL.
		to.URLs = append(to.URLs, strings.ReplaceAll(u.String(), ",", "%2C"))
		bare = append(bare, withoutCredentials(u))
	}
	if to.CredsFile = f.Creds; f.Creds != "" {
		if _, err := os.ReadFile(f.Creds); err != nil {
			return to, nil, fmt.Errorf("--nats-creds: %w", err)
		}
	}
	if f.CA != "" {
		if list == "" {
			return to, nil, errors.New("--nats-ca is for the servers in --nats-url, which is not set")
		}
		if to.CA, err = readCertificates(f.CA); err != nil {
			return to, nil, fmt.Errorf("--nats-ca: %w", err)
		}
	}
	return to, bare, nil
}

func natsServers(flag, list string) (servers []*url.URL, err error) {
	if list == "" {
		return nil, nil
	}
	for raw := range strings.SplitSeq(list, ",") {
		u, err := parseURL(flag, strings.TrimSpace(raw), "nats", "tls", "ws", "wss")
		if err != nil {
			return nil, err
		}
		if len(servers) > 0 && strings.HasPrefix(u.Scheme, "ws") != strings.HasPrefix(servers[0].Scheme, "ws") {
			return nil, fmt.Errorf("%s mixes WebSocket servers with others; keep one kind", flag)
		}
		servers = append(servers, u)
	}
	return servers, nil
}

func withoutCredentials(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}

// readCertificates leaves out any key in the file, since nodes are sent the result.
func readCertificates(path string) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	var found []byte
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if _, err := x509.ParseCertificate(block.Bytes); err == nil && block.Type == "CERTIFICATE" {
			found = append(found, pem.EncodeToMemory(block)...)
		}
	}
	if found == nil {
		return "", fmt.Errorf("%s holds no certificate in PEM", path)
	}
	return string(found), nil
}

// busFlags choose an origin's NATS, and say how nodes get on it.
type busFlags struct {
	Own            natsFlags `embed:""`
	IssuerSeed     string    `name:"nats-issuer-seed" placeholder:"SEED" help:"The seed of the issuer that the outside NATS's auth_callout trusts."`
	IssuerSeedFile string    `name:"nats-issuer-seed-file" placeholder:"FILE" help:"Read the seed from a file, which waypost nats-issuer makes."`
	Account        string    `name:"nats-account" placeholder:"NAME" help:"The account that nodes are placed in (default: the global one)."`
	NodeURL        string    `name:"nats-node-url" placeholder:"URL,..." help:"The servers as nodes reach them (default: --nats-url without credentials, or --nats-addr)."`
	Addr           address   `name:"nats-addr" placeholder:"HOST:PORT" help:"Open the private NATS to other hosts here, with authentication and TLS."`
}

// access returns the outside NATS. For the private one it has at most the nodes' URLs.
func (f busFlags) access() (a bus.Access, err error) {
	if a.Endpoint, a.Nodes.URLs, err = f.Own.endpoint(); err != nil {
		return a, err
	}
	if a.IssuerSeed, err = secret("--nats-issuer-seed", f.IssuerSeed, f.IssuerSeedFile); err != nil {
		return a, err
	}
	if err := f.checkAgreement(len(a.URLs) > 0, a.IssuerSeed != ""); err != nil {
		return a, err
	}
	if a.IssuerSeed != "" {
		if _, err := issuerOf(a.IssuerSeed); err != nil {
			return a, fmt.Errorf("--nats-issuer-seed: %w", err)
		}
		a.Account = cmp.Or(f.Account, server.DEFAULT_GLOBAL_ACCOUNT)
	}
	a.Nodes.CA = a.CA
	if f.NodeURL != "" {
		a.Nodes.URLs, err = f.nodeURLs()
	}
	return a, err
}

func (f busFlags) checkAgreement(outside, hasIssuer bool) error {
	switch {
	case outside && f.Addr != "":
		return errors.New("--nats-addr opens the private NATS, which --nats-url replaces; keep one")
	case !outside && f.Own.Creds != "":
		return errors.New("--nats-creds is for an outside NATS; give --nats-url too")
	case !outside && hasIssuer:
		return errors.New("--nats-issuer-seed is for an outside NATS; give --nats-url too")
	case !outside && f.Addr == "" && f.NodeURL != "":
		return errors.New("--nats-node-url needs --nats-url or --nats-addr")
	case !hasIssuer && f.Account != "":
		return errors.New("--nats-account needs --nats-issuer-seed, with which nodes are placed in it")
	}
	return nil
}

func (f busFlags) nodeURLs() (urls []string, err error) {
	servers, err := natsServers("--nats-node-url", f.NodeURL)
	for _, u := range servers {
		if u.User != nil || u.RawQuery != "" {
			return nil, errors.New("--nats-node-url is sent to every node, so it takes no credentials or query")
		}
		urls = append(urls, withoutCredentials(u))
	}
	return urls, err
}
