// Package visitor works out which address a request came from, and limits what one
// address may ask for.
package visitor

import (
	"bytes"
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/valyala/fasthttp"
)

// Proxies says who may speak for a visitor.
type Proxies struct {
	Trusted []netip.Prefix
	// Header is where the proxies put the visitor's address. Empty means X-Forwarded-For.
	Header string
}

// Address returns the visitor behind peer, without a zone and with IPv4 unmapped.
//
// Each proxy appends the address it heard from, and anyone can write what stands before
// that. So the walk starts at the right, and ends at the first address that is not a
// trusted proxy, or at the proxy that passed on something unreadable.
func (p Proxies) Address(peer netip.Addr, req *fasthttp.RequestHeader) netip.Addr {
	nearest := plain(peer)
	if !p.trusts(nearest) {
		return nearest
	}
	for _, line := range slices.Backward(req.PeekAll(cmp.Or(p.Header, fasthttp.HeaderXForwardedFor))) {
		for end := len(line); end >= 0; {
			comma := bytes.LastIndexByte(line[:end], ',')
			hop, ok := parseHop(line[comma+1 : end])
			if !ok {
				return nearest
			}
			if !p.trusts(hop) {
				return hop
			}
			nearest, end = hop, comma
		}
	}
	return nearest
}

func (p Proxies) trusts(a netip.Addr) bool {
	mapped := netip.AddrFrom16(a.As16()) // a range may be written as ::ffff:10.0.0.0/104
	return a.IsValid() && slices.ContainsFunc(p.Trusted, func(r netip.Prefix) bool {
		return r.Contains(a) || r.Addr().Is4In6() && r.Contains(mapped)
	})
}

// parseHop reads an address with or without a port and brackets.
func parseHop(entry []byte) (netip.Addr, bool) {
	s := string(bytes.Trim(entry, " \t"))
	bracketed := strings.HasPrefix(s, "[")
	if bracketed && strings.HasSuffix(s, "]") {
		s = s[1 : len(s)-1]
	} else if bracketed || strings.Count(s, ":") == 1 {
		withPort, err := netip.ParseAddrPort(s)
		return plain(withPort.Addr()), err == nil
	}
	a, err := netip.ParseAddr(s)
	return plain(a), err == nil
}

// plain returns the form of an address that prefixes match.
func plain(a netip.Addr) netip.Addr { return a.Unmap().WithZone("") }
