package testenv

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/adrg/xdg"
	"github.com/gofrs/flock"

	"waypost/deploy/postgres"
)

// templateCluster returns the data folder of a cluster that has never run. Copying it is
// much cheaper than initdb, so it is kept between runs and shared by test processes.
func templateCluster(install postgres.Installation) (string, error) {
	// The user's cache, unlike the temporary folder, is not thinned out file by file.
	cache := filepath.Join(xdg.CacheHome, "waypost-tests")
	if err := os.MkdirAll(cache, 0o700); err != nil {
		return "", err
	}
	dir := filepath.Join(cache, fmt.Sprintf("postgres-%d-%s", install.Major, postgres.Recipe()))
	lock := flock.New(dir + ".lock")
	if err := lock.Lock(); err != nil {
		return "", fmt.Errorf("lock the template cluster: %w", err)
	}
	defer lock.Close()

	server, err := postgres.New(postgres.Config{Dir: dir, BinDirs: []string{install.BinDir}, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return "", err
	}
	defer server.Close()
	return server.DataDir(), server.Init(context.Background())
}
