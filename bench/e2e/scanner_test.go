package e2e_test

import (
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/pires/go-proxyproto"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"waypost/bench/internal/rig"
)

// A claim visits target while saying that the visitor is at address, and returns the status.
type claim func(address, target string) int

func inHeader(t *testing.T, e edge, name string) claim {
	return func(address, target string) int {
		got, _, err := visit{target: target, headers: map[string]string{name: address}}.send(e.Addr)
		require.NoError(t, err)
		return got.status
	}
}

func inProxyProtocol(t *testing.T, e edge, version byte) claim {
	return func(address, target string) int {
		from, to := &net.TCPAddr{IP: net.ParseIP(address), Port: 1024}, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 80}
		if from.IP.To4() == nil {
			to.IP = net.IPv6loopback
		}
		header, err := proxyproto.HeaderProxyFromAddrs(version, from, to).Format()
		require.NoError(t, err)
		c := dial(t, e.Addr)
		defer c.Close()
		got, err := c.ask(string(header) + request("/"+target))
		require.NoError(t, err)
		return got.status
	}
}

// awaitLimited guesses until it is refused, each time from the address that format makes of a new number.
func (c claim) awaitLimited(t *testing.T, format string) {
	t.Helper()
	guesses := 0
	await(t, func() error {
		guesses++
		status := c(strings.ReplaceAll(format, "#", strconv.Itoa(guesses)), newAlias())
		if status == http.StatusTooManyRequests {
			return nil
		}
		require.Equal(t, http.StatusNotFound, status)
		return fmt.Errorf("%d guesses from %s were all answered", guesses, format)
	})
}

// isBelieved checks that visitors are limited one by one, and on IPv6 by their /64.
// Site keeps the addresses of one call apart from those of another.
func (c claim) isBelieved(t *testing.T, site int, held rig.Link) {
	t.Helper()
	v4, v6 := fmt.Sprintf("10.%d.0.", site), fmt.Sprintf("2001:db8:%d:", site)
	c.awaitLimited(t, v4+"0")
	c.awaitLimited(t, v6+"0:#::1")
	for i := 1; i <= 10; i++ {
		assert.Equal(t, http.StatusNotFound, c(v4+strconv.Itoa(i), newAlias()), "a neighbour on IPv4")
		assert.Equal(t, http.StatusNotFound, c(v6+strconv.Itoa(i)+"::1", newAlias()), "a neighbouring /64")
	}
	assert.Equal(t, http.StatusFound, c(v4+"0", held.Code))
}

// isIgnored checks that a scanner gains nothing by naming a new network each time.
func (c claim) isIgnored(t *testing.T) {
	t.Helper()
	c.awaitLimited(t, "2001:db8:ffff:#::1")
}

func TestAScannerGets429ButNeverForAHeldLink(t *testing.T) {
	t.Parallel()
	l := create(t, shared.API, rig.Fields{"url": "https://example.com/", "alias": newAlias()})
	e := join(t, shared.Serve, "--rate-miss", "1")
	for _, target := range []string{l.Code, l.Code, strings.ToUpper(l.Code) + "."} {
		await(t, func() error {
			got, header, err := visit{target: newAlias()}.send(e.Addr)
			require.NoError(t, err)
			if got.status != http.StatusTooManyRequests {
				return fmt.Errorf("a guess got %d", got.status)
			}
			assert.Regexp(t, `^[1-9]\d*$`, header.Get("Retry-After"))
			return nil
		})
		require.NoError(t, visit{target: target}.gets(e.Addr, found(l.URL)))
	}
	assert.EqualValues(t, 3, metric(t, e, "waypost_edge_answers_total", "status=429"))
	inHeader(t, e, "X-Forwarded-For").isIgnored(t)
}

func TestOnlyTrustedProxiesNameTheVisitor(t *testing.T) {
	t.Parallel()
	l := create(t, shared.API, rig.Fields{"url": "https://example.com/"})
	behind := func(t *testing.T, proxies string, flags ...string) edge {
		return join(t, shared.Serve, append(flags, "--rate-miss", "1", "--trusted-proxies", proxies)...)
	}
	t.Run("X-Forwarded-For", func(t *testing.T) {
		forwarded := inHeader(t, behind(t, "127.0.0.1/32"), "X-Forwarded-For")
		forwarded.isBelieved(t, 1, l)
		// What stands before the proxy's own entry is the visitor's word.
		forwarded.awaitLimited(t, "2001:db8:ffff:#::1, 192.0.2.1")
	})
	t.Run("a CDN's header", func(t *testing.T) {
		e := behind(t, "127.0.0.1/32", "--client-ip-header", "CF-Connecting-IP")
		inHeader(t, e, "CF-Connecting-IP").isBelieved(t, 1, l)
		inHeader(t, e, "X-Forwarded-For").isIgnored(t)
	})
	t.Run("the PROXY protocol", func(t *testing.T) {
		e := behind(t, "127.0.0.1/32", "--proxy-protocol")
		inProxyProtocol(t, e, 1).isBelieved(t, 1, l)
		inProxyProtocol(t, e, 2).isBelieved(t, 2, l)
	})
	t.Run("from anyone else", func(t *testing.T) {
		e := behind(t, "127.0.0.2/32", "--proxy-protocol")
		inHeader(t, e, "X-Forwarded-For").isIgnored(t)
		assert.Equal(t, http.StatusBadRequest, inProxyProtocol(t, e, 1)("192.0.2.1", l.Code))
	})
}
