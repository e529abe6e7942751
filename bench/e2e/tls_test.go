package e2e_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"waypost/bench/internal/rig"
)

func TestNATSAddrSpeaksOnlyTLSAndAJoinedEdgeUsesIt(t *testing.T) {
	t.Parallel()
	addr, err := ownRig(t).Reserve()
	require.NoError(t, err)
	s := ownServe(t, rig.Options{Flags: []string{"--nats-addr", addr}})
	e := join(t, s)
	w := welcome(t, nodeClient(t, s, e.token))
	require.Len(t, w.Bus.URLs, 1)
	assert.Contains(t, w.Bus.URLs[0], addr)
	_, err = awaitSignIn(t, w, e.token).TLSConnectionState()
	require.NoError(t, err)

	plain := dial(t, addr)
	require.NoError(t, plain.say(fmt.Sprintf("CONNECT {\"auth_token\":%q}\r\nPING\r\n", e.token)))
	heard, err := io.ReadAll(plain)
	require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
	assert.NotContains(t, string(heard), "PONG")

	awaitValue(t, e, 1, "waypost_edge_bus_connected")
	links := createMany(t, s.API, 1, 0)
	require.NoError(t, redirectsAll(e.Addr, links))
	awaitStats(t, s.API, links[0].Code, rig.Stats{Clicks: 1})
	assert.Zero(t, metric(t, s, originRequests, "call=clicks"), "the click went through the origin")
}

// selfSigned writes a certificate for 127.0.0.1 and its key, and returns a pool that trusts it.
func selfSigned(t *testing.T) (certFile, keyFile string, roots *x509.CertPool) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)

	certFile, keyFile, roots = filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem"), x509.NewCertPool()
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	require.NoError(t, os.WriteFile(certFile, certPEM, 0o600))
	require.NoError(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600))
	require.True(t, roots.AppendCertsFromPEM(certPEM))
	return certFile, keyFile, roots
}

func TestAnEdgeWithACertificateServesHTTPS(t *testing.T) {
	t.Parallel()
	certFile, keyFile, roots := selfSigned(t)
	l := create(t, shared.API, rig.Fields{"url": "https://example.com/"})
	e := enrol(t, ownRig(t), shared.Serve, rig.Options{Flags: []string{"--tls-cert", certFile, "--tls-key", keyFile}})
	addr := e.Addr
	require.NoError(t, e.Start(t.Context()))
	await(t, func() error { return rig.Ready(t.Context(), e.OpsAddr) })
	printed, _ := rig.Printed(e.Stdout(), "Edge:")
	assert.True(t, strings.HasPrefix(printed, "https://"), printed)

	secure := newConn(tls.Client(dial(t, addr).Conn, &tls.Config{RootCAs: roots, ServerName: "127.0.0.1", MinVersion: tls.VersionTLS12}))
	const clicks = 3 // on one connection
	for range clicks {
		got, err := secure.ask(request("/" + l.Code))
		require.NoError(t, err)
		assert.Equal(t, found(l.URL), got)
	}
	got, _ := dial(t, addr).ask(request("/" + l.Code))
	assert.NotEqual(t, http.StatusFound, got.status, "it redirected without TLS")
	awaitStats(t, shared.API, l.Code, rig.Stats{Clicks: clicks})
}
