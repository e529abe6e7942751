package main

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"waypost/deploy/internal/datadir"
)

func TestANATSWithoutCredentialsGetsAWarning(t *testing.T) {
	dir, err := datadir.Open(t.TempDir())
	require.NoError(t, err)
	defer dir.Close()
	for flags, warned := range map[natsFlags]bool{
		{URL: "nats://127.0.0.1:1,tls://127.0.0.1:2"}:        true,
		{URL: "nats://user:password@127.0.0.1:1"}:            false, //nolint:gosec // made up
		{URL: "nats://token@127.0.0.1:1"}:                    false,
		{URL: "nats://127.0.0.1:1", Creds: file(t, "creds")}: false,
	} {
		access, err := busFlags{Own: flags}.access()
		require.NoError(t, err)
		var log strings.Builder
		(&process{log: slog.New(slog.NewTextHandler(&log, nil))}).warnOfOutsideNATS(dir, access)
		assert.Equal(t, warned, strings.Contains(log.String(), "has no credentials"), flags.URL)
	}
}
