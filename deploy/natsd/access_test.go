package natsd

import (
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"waypost/shared/bus"
)

const patience = time.Minute

func opened(t *testing.T, dir, addr string) *Server {
	t.Helper()
	s, err := New(Config{Dir: dir, Addr: addr, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	require.NoError(t, s.Start())
	t.Cleanup(s.Stop)
	return s
}

func connect(t *testing.T, to bus.Endpoint, options ...nats.Option) (*nats.Conn, error) {
	once := []nats.Option{nats.RetryOnFailedConnect(false), nats.NoReconnect(), nats.Timeout(patience), nats.PingInterval(patience)}
	conn, err := bus.Connect(to, slog.New(slog.DiscardHandler), append(once, options...)...)
	if err == nil {
		t.Cleanup(conn.Close)
	}
	return conn, err
}

// vouch plays the origin: it admits any token, as the user of that name.
func vouch(t *testing.T, access bus.Access) *nats.Conn {
	origin, err := connect(t, access.Endpoint)
	require.NoError(t, err)
	issuer, err := nkeys.FromSeed([]byte(access.IssuerSeed))
	require.NoError(t, err)
	_, err = origin.Subscribe("$SYS.REQ.USER.AUTH", func(m *nats.Msg) {
		request, err := jwt.DecodeAuthorizationRequestClaims(string(m.Data))
		if !assert.NoError(t, err) {
			return
		}
		response := jwt.NewAuthorizationResponseClaims(request.UserNkey)
		response.Audience = request.Server.ID
		user := jwt.NewUserClaims(request.UserNkey)
		user.Name, user.Audience = request.ConnectOptions.Token, access.Account
		if user.Name == "" {
			response.Error = "no token"
		} else {
			response.Jwt, _ = user.Encode(issuer)
		}
		signed, _ := response.Encode(issuer)
		_ = m.Respond([]byte(signed))
	})
	require.NoError(t, err)
	require.NoError(t, origin.Flush())
	return origin
}

func TestAnOpenServerRequiresTLSAndAToken(t *testing.T) {
	s := opened(t, t.TempDir(), "127.0.0.1:0")
	access := s.Access()
	vouch(t, access)
	nodes := bus.Endpoint{Bus: access.Nodes}
	assert.NotContains(t, access.Nodes.CA, "PRIVATE")
	assert.NotContains(t, access.Nodes.URLs[0], "@")

	conn, err := connect(t, nodes, nats.Token("7"))
	require.NoError(t, err)
	state, err := conn.TLSConnectionState()
	require.NoError(t, err)
	assert.Equal(t, []string{serverName}, state.PeerCertificates[0].DNSNames)
	assert.True(t, conn.TLSRequired())

	_, err = connect(t, nodes)
	assert.ErrorIs(t, err, nats.ErrAuthorization)
	nodes.CA = opened(t, t.TempDir(), "127.0.0.1:0").Access().Nodes.CA
	_, err = connect(t, nodes, nats.Token("7"))
	assert.ErrorContains(t, err, "certificate")
}

func TestTheCertificateIsKeptUnlessDamaged(t *testing.T) {
	dir := t.TempDir()
	ca := func() string {
		s := opened(t, dir, "127.0.0.1:0")
		defer s.Stop()
		return s.Access().Nodes.CA
	}
	first := ca()
	assert.Equal(t, first, ca())
	path := filepath.Join(dir, certificateName)
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.EqualValues(t, 0o600, info.Mode().Perm())
	require.NoError(t, os.Truncate(path, info.Size()/2))
	assert.NotEqual(t, first, ca())
}

func TestEveryInterfaceIsLoopbackToThisMachine(t *testing.T) {
	for addr, want := range map[string]string{":4222": "tls://0.0.0.0:4222", "[::]:4222": "tls://[::]:4222"} {
		s, err := New(Config{Dir: t.TempDir(), Addr: addr})
		require.NoError(t, err)
		assert.Equal(t, []string{want}, s.Access().Nodes.URLs)
		assert.Equal(t, []string{"tls://127.0.0.1:4222"}, s.Local().URLs)
		assert.True(t, strings.HasSuffix(s.Access().URLs[0], "@127.0.0.1:4222"))
	}
}

func TestAChosenPortIsNeverSwapped(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	s, err := New(Config{Dir: t.TempDir(), Addr: taken.Addr().String(), Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	assert.ErrorContains(t, s.Start(), "in use")
}

func TestDisconnectEndsOnlyThatNode(t *testing.T) {
	s := started(t, t.TempDir())
	access := s.Access()
	origin := vouch(t, access)
	as := func(id string) *nats.Conn {
		conn, err := connect(t, s.Local(), nats.Token(id))
		require.NoError(t, err)
		return conn
	}
	first, second, other := as("7"), as("7"), as("77")
	access.Disconnect(7)
	require.Eventually(t, func() bool { return first.IsClosed() && second.IsClosed() }, patience, 5*time.Millisecond)
	assert.NoError(t, other.Flush())
	assert.NoError(t, origin.Flush())

	s.Stop()
	assert.NotPanics(t, func() { access.Disconnect(77) })
}
