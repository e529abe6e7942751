package rig

import (
	"context"
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"

	"github.com/adrg/xdg"
	"github.com/gofrs/flock"
)

// Build puts waypost into dir, with the race detector if the caller has it, and
// returns the binary's path. The working directory must be within the module.
//
// Go's cache holds no executables, so one is kept in the user's cache for each checkout.
// go build leaves it alone while it is current, and test packages share one link.
func Build(ctx context.Context, dir string) (string, error) {
	module, err := exec.CommandContext(ctx, "go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("find the module: %w", err)
	}
	info, ok := debug.ReadBuildInfo()
	race := fmt.Sprint("-race=", ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}))
	kept, err := xdg.CacheFile(fmt.Sprintf("waypost-tests/waypost-%08x", crc32.ChecksumIEEE(append(module, race...))))
	if err != nil {
		return "", fmt.Errorf("make a folder for builds: %w", err)
	}
	lock := flock.New(kept + ".lock")
	if _, err := lock.TryLockContext(ctx, pollInterval); err != nil {
		return "", fmt.Errorf("wait for another build: %w", err)
	}
	defer lock.Close()

	build := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", race, "-o", kept, "waypost/deploy/cmd/waypost")
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build waypost: %w\n%s", err, out)
	}
	binary := filepath.Join(dir, "waypost")
	program, err := os.ReadFile(kept)
	if err == nil {
		err = os.WriteFile(binary, program, 0o755) //nolint:gosec // Tests also run it as another user.
	}
	if err != nil {
		return "", fmt.Errorf("copy waypost: %w", err)
	}
	return binary, nil
}
