package visitor

import (
	"io"
	"net"
	"testing"

	"github.com/pires/go-proxyproto"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestListen(t *testing.T) {
	const (
		request = "GET / HTTP/1.1\r\n\r\n"
		v1      = "PROXY TCP4 203.0.113.9 192.0.2.1 4711 80\r\n"
		peer    = "127.0.0.1"
	)
	v2 := func(command proxyproto.ProtocolVersionAndCommand) string {
		h := proxyproto.HeaderProxyFromAddrs(2, &net.TCPAddr{IP: net.ParseIP("2001:db8::9")}, &net.TCPAddr{IP: net.ParseIP("2001:db8::1")})
		h.Command = command
		raw, err := h.Format()
		require.NoError(t, err)
		return string(raw)
	}
	listen := func(p Proxies) net.Listener {
		ln, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		t.Cleanup(func() { _ = ln.Close() })
		return p.Listen(ln)
	}
	trusted, untrusted := listen(trusting("127.0.0.0/8")), listen(trusting("10.0.0.0/8"))

	for _, c := range []struct {
		name             string
		ln               net.Listener
		sent, read, from string
		fails            bool
	}{
		{"malformed header", trusted, "PROXY TCP4 junk\r\n" + request, "", peer, true},
		{"version 1", trusted, v1 + request, request, "203.0.113.9", false},
		{"version 2", trusted, v2(proxyproto.PROXY) + request, request, "2001:db8::9", false},
		{"the proxy's own call", trusted, v2(proxyproto.LOCAL) + request, request, peer, false},
		{"health check without a header", trusted, request, request, peer, false},
		{"health check that only connects", trusted, "", "", peer, false},
		{"header from an untrusted peer", untrusted, v1 + request, v1 + request, peer, false},
		{"plain request from an untrusted peer", untrusted, request, request, peer, false},
	} {
		client, err := net.Dial("tcp", c.ln.Addr().String())
		require.NoError(t, err)
		// Nothing has been sent yet, so an Accept that read would miss the header.
		conn, err := c.ln.Accept()
		require.NoError(t, err, c.name)
		_, err = io.WriteString(client, c.sent)
		require.NoError(t, err)
		require.NoError(t, client.Close())

		read, err := io.ReadAll(conn)
		assert.Equal(t, c.fails, err != nil, "%s: %v", c.name, err)
		assert.Equal(t, c.read, string(read), c.name)
		from, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
		assert.Equal(t, c.from, from, c.name)
		require.NoError(t, conn.Close())
	}
}
