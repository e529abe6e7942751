package bus_test

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"waypost/shared/bus"
	"waypost/shared/node"
)

func TestASilentServerDoesNotHoldUpThoseWhoAskForTheConnection(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	line := &bus.Line{
		Logger:    slog.New(slog.DiscardHandler),
		Subscribe: func(*nats.Conn) error { return nil },
		Welcome: func(context.Context) (node.Welcome, error) {
			return node.Welcome{ID: 1, Bus: node.Bus{URLs: []string{"nats://" + silent.Addr().String()}}}, nil
		},
	}
	var running sync.WaitGroup
	running.Go(func() { line.Run(t.Context()) })
	t.Cleanup(running.Wait)
	defer silent.Close()

	// The first attempt is made before the line has a connection to ask.
	first, err := silent.Accept()
	require.NoError(t, err)
	require.NoError(t, first.Close())
	// Each later one waits three seconds for a greeting. A busy machine gets several tries.
	for range 5 {
		attempt, err := silent.Accept()
		require.NoError(t, err)
		began := time.Now()
		require.Nil(t, line.Conn())
		waited := time.Since(began)
		require.NoError(t, attempt.Close())
		if waited < time.Second {
			return
		}
	}
	t.Fatal("Conn waited for every attempt to reconnect")
}
