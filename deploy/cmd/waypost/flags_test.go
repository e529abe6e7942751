package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryFlagHasATwinAndIsDocumented(t *testing.T) {
	docs, err := os.ReadFile("../../../docs/running.md")
	require.NoError(t, err)
	for _, command := range newParser(&cli{}).Model.Children {
		for _, flag := range command.Flags {
			assert.Equal(t, []string{"WAYPOST_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))}, flag.Envs)
			assert.True(t, strings.Contains(string(docs), "`--"+flag.Name+"`"), "--%s is not in docs/running.md", flag.Name)
		}
	}
}

func TestFlagBeatsEnvironmentBeatsDefault(t *testing.T) {
	t.Setenv("WAYPOST_CACHE_SIZE", "2MiB")
	t.Setenv("WAYPOST_SCHEMES", "ftp,slack")
	t.Setenv("WAYPOST_EDGE_ADDR", "127.0.0.1:1")
	var got cli
	_, err := newParser(&got).Parse([]string{"serve", "--edge-addr", "127.0.0.1:2"})
	require.NoError(t, err)
	assert.Equal(t, edgeFlags{CacheSize: 2 << 20, SpoolSize: 1 << 30}, got.Serve.Edge)
	assert.Equal(t, []string{"ftp", "slack"}, got.Serve.Origin.Schemes)
	assert.EqualValues(t, "127.0.0.1:2", got.Serve.EdgeAddr)
	assert.Empty(t, got.Serve.Process.OpsAddr)
}

func TestBadValuesNameTheirFlag(t *testing.T) {
	for _, arg := range []string{
		"--cache-size=128", "--cache-size=-1GB", "--spool-size=lots", "--spool-size=9EiB",
		"--edge-addr=8080", "--origin-addr=localhost:70000", "--log-level=loud", "--max-url-bytes=many",
	} {
		_, err := newParser(&cli{}).Parse([]string{"serve", arg})
		flag, _, _ := strings.Cut(arg, "=")
		assert.ErrorContains(t, err, flag)
	}
}

func TestListenErrorsNameTheirFlag(t *testing.T) {
	ln, err := address("127.0.0.1:0").listen("--edge-addr")
	require.NoError(t, err)
	defer ln.Close()
	_, err = address(ln.Addr().String()).listen("--origin-addr")
	assert.Regexp(t, "already in use.*--origin-addr", err)
	_, err = address("").listen("--addr")
	assert.ErrorContains(t, err, "--addr is empty")
}

func TestToken(t *testing.T) {
	file := func(text string) string {
		path := filepath.Join(t.TempDir(), "token")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	_, token, err := joinFlags{Origin: "http://o", TokenFile: file("secret\r\n")}.resolve()
	require.NoError(t, err)
	assert.Equal(t, "secret", token)

	for _, bad := range []joinFlags{
		{},
		{Token: "secret", TokenFile: file("secret")},
		{TokenFile: file("\n")},
		{TokenFile: file(strings.Repeat("x", maxSecretBytes+1))},
		{TokenFile: t.TempDir()},
	} {
		bad.Origin = "http://o"
		_, _, err := bad.resolve()
		assert.ErrorContains(t, err, "--token-file")
	}
}

func TestCreateLinkCommandSurvivesAShell(t *testing.T) {
	keyPath := filepath.Join(t.TempDir(), `it's a "$key" (1)`)
	require.NoError(t, os.WriteFile(keyPath, []byte("secret\n"), 0o600))
	args := strings.TrimPrefix(createLinkCommand("http://[::1]:8081", keyPath), "curl")
	out, err := exec.Command("sh", "-c", `printf '%s\n'`+args).Output()
	require.NoError(t, err)
	assert.Subset(t, strings.Split(string(out), "\n"), []string{"Authorization: Bearer secret", "http://[::1]:8081/v1/links"})
}
