package datadir_test

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"waypost/deploy/internal/datadir"
)

func TestOneHolderAtATime(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "data")
	first, err := datadir.Open(path)
	require.NoError(t, err)
	_, err = datadir.Open(path)
	require.ErrorContains(t, err, "in use by another waypost process")

	out, _ := exec.Command("ls", "-l", "/dev/fd/").Output()
	assert.Contains(t, string(out), " 0")
	assert.NotContains(t, string(out), "waypost.lock", "a child must not inherit the lock")

	require.NoError(t, first.Close())
	second, err := datadir.Open(path)
	require.NoError(t, err)
	require.NoError(t, second.Close())
}

func TestSecretIsPrivateAndKept(t *testing.T) {
	dir, err := datadir.Open(t.TempDir())
	require.NoError(t, err)
	defer dir.Close()
	require.NoError(t, os.WriteFile(dir.Path("key.new"), []byte("from an interrupted write"), 0o400))

	first, err := dir.Secret("key", rand.Text)
	require.NoError(t, err)
	again, err := dir.Secret("key", rand.Text)
	require.NoError(t, err)
	assert.Equal(t, first, again)
	info, err := os.Stat(dir.Path("key"))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode().Perm())
}
