package natsd

import (
	"bytes"
	"context"
	"log/slog"
	"net"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func started(t *testing.T, dir string) *Server {
	t.Helper()
	s, err := New(Config{Dir: dir, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))})
	require.NoError(t, err)
	require.NoError(t, s.Start())
	t.Cleanup(s.Stop)
	return s
}

func TestOnlyTheOriginGetsInUnasked(t *testing.T) {
	s := started(t, t.TempDir())
	access := s.Access()
	assert.True(t, s.running.Load().Addr().(*net.TCPAddr).IP.IsLoopback())
	assert.NotContains(t, access.Nodes.URLs[0], s.password)
	assert.True(t, s.running.Load().JetStreamConfig().SyncAlways)
	assert.EqualValues(t, maxStoreBytes, s.running.Load().JetStreamConfig().MaxStore)

	origin, err := nats.Connect(access.URLs[0])
	require.NoError(t, err)
	defer origin.Close()
	_, err = origin.Subscribe("$SYS.REQ.USER.AUTH", func(m *nats.Msg) { _ = m.Respond(nil) })
	require.NoError(t, err)
	require.NoError(t, origin.Flush())

	for _, credentials := range []nats.Option{nats.Name("none"), nats.Token("unknown"), nats.UserInfo(originUser, "wrong")} {
		_, err := nats.Connect(access.Nodes.URLs[0], credentials, nats.Timeout(time.Minute))
		assert.ErrorIs(t, err, nats.ErrAuthorization)
	}
}

func TestReusesItsPortWhenFree(t *testing.T) {
	dir := t.TempDir()
	first := started(t, dir)
	first.Stop()
	second := started(t, dir)
	assert.Equal(t, first.Access().Nodes.URLs, second.Access().Nodes.URLs)
	assert.NotEqual(t, first.Access().IssuerSeed, second.Access().IssuerSeed)
	second.Stop()

	squatter, err := net.Listen("tcp", net.JoinHostPort(loopback, strconv.Itoa(first.port)))
	require.NoError(t, err)
	defer squatter.Close()
	third := started(t, dir)
	assert.NotEqual(t, first.port, third.port)
	third.Stop()
	assert.Equal(t, third.port, started(t, dir).port)
}

func TestRunBringsJetStreamBack(t *testing.T) {
	s := started(t, t.TempDir())
	url := s.Access().URLs[0]
	require.NoError(t, s.running.Load().ShutdownJetStream())
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- s.Run(ctx) }()
	assert.Eventually(t, func() bool {
		conn, err := nats.Connect(url)
		if err != nil {
			return false
		}
		defer conn.Close()
		reply, err := conn.Request("$JS.API.INFO", nil, time.Second)
		return err == nil && !bytes.Contains(reply.Data, []byte(`"error"`))
	}, time.Minute, 100*time.Millisecond)
	cancel()
	require.NoError(t, <-done)
}

func TestRefusalsDoNotFloodTheLog(t *testing.T) {
	var out bytes.Buffer
	logs := newLogger(slog.New(slog.NewTextHandler(&out, nil)))
	for range 1000 {
		logs.Errorf("cid:%d - authentication error", 7)
	}
	logs.Errorf("no space left")
	assert.Less(t, bytes.Count(out.Bytes(), []byte("\n")), 20)
	assert.Contains(t, out.String(), "no space left")
}
