package testenv_test

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"waypost/deploy/testenv"
)

func TestPostgresIsPrivateAndSurvivesARestart(t *testing.T) {
	psql := func(p *testenv.PostgresServer, sql string) (string, error) {
		out, err := exec.Command(filepath.Join(p.BinDir(), "psql"), "-XAtq", "-c", sql, p.URL()).CombinedOutput()
		return string(out), err
	}
	first, second := testenv.Postgres(t), testenv.Postgres(t)
	out, err := psql(first, "create table kept as select 7")
	require.NoError(t, err, out)
	out, _ = psql(second, "table kept")
	require.Contains(t, out, "does not exist")

	first.Stop()
	_, err = psql(first, "select 1")
	require.Error(t, err)
	first.Start()
	out, _ = psql(first, "table kept")
	require.Equal(t, "7\n", out)

	out, _ = psql(first.Standby(), "select *, pg_is_in_recovery() from kept")
	require.Equal(t, "7|t\n", out)
}

func TestNATSKeepsItsAddressAndStreams(t *testing.T) {
	for name, start := range map[string]func(testing.TB) *testenv.NATSServer{"closed": testenv.NATS, "open": testenv.OpenNATS} {
		t.Run(name, func(t *testing.T) {
			server := start(t)
			url := server.Access().URLs[0]
			connect := func() jetstream.JetStream {
				conn, err := nats.Connect(url, nats.NoReconnect())
				require.NoError(t, err)
				t.Cleanup(conn.Close)
				js, err := jetstream.New(conn)
				require.NoError(t, err)
				return js
			}
			_, err := connect().CreateStream(t.Context(), jetstream.StreamConfig{Name: "KEPT"})
			require.NoError(t, err)
			server.Stop()
			server.Start()
			_, err = connect().Stream(t.Context(), "KEPT")
			require.NoError(t, err)
		})
	}
}

func TestRedisComesBackEmptyAtItsAddress(t *testing.T) {
	server := testenv.Redis(t)
	url := server.URL()
	cli := func(args ...string) (string, error) {
		out, err := exec.Command("redis-cli", append([]string{"-u", url}, args...)...).CombinedOutput()
		return string(out), err
	}
	out, _ := cli("incr", "n")
	require.Equal(t, "1\n", out)
	server.Stop()
	_, err := cli("ping")
	require.Error(t, err)
	server.Start()
	out, _ = cli("incr", "n")
	require.Equal(t, "1\n", out)
}
