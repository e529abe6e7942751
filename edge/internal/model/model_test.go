// Package model drives the real edge code through seeded runs of everything that can happen
// to it, and checks what visitors get against the origin's history.
//
// A run is one goroutine. Interleavings come from the origin and Redis, which let further
// events happen between reading an answer and returning it.
//
//	WAYPOST_MODEL_SEEDS=100000  runs more seeds
//	WAYPOST_MODEL_FIRST=123     starts at that seed
//	WAYPOST_MUTANTS=all         runs every mutant, and not only a few
package model

import (
	"os"
	"strconv"
	"testing"
	"testing/synctest"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
)

const (
	defaultSeeds = 30
	steps        = 250
)

func TestTheEdgeKeepsItsPromises(t *testing.T) {
	first, seeds := setting(t, "WAYPOST_MODEL_FIRST", 1), setting(t, "WAYPOST_MODEL_SEEDS", defaultSeeds)
	dir, seen := scratch(t), map[string]int{}
	// Eviction goes by the clock, so a seed repeats only under a fake one.
	synctest.Test(t, func(t *testing.T) {
		for seed := first; seed < first+seeds; seed++ {
			run(t, dir, seed, seen)
		}
	})
	t.Logf("%d seeds: %v", seeds, seen)
	if seeds < defaultSeeds {
		return
	}
	for _, outcome := range []string{
		"cache", "replica", "redis", "origin", "404", "503", "other spelling", "swap", "sparse start", "refilled", "evicted",
	} {
		require.NotZero(t, seen[outcome], "no run reached %q", outcome)
	}
}

func setting(t *testing.T, name string, fallback uint64) uint64 {
	text := os.Getenv(name)
	if text == "" {
		return fallback
	}
	n, err := strconv.ParseUint(text, 10, 64)
	require.NoError(t, err, name)
	return n
}

// scratch prefers a folder in memory, since runs spend most of their time in fsync otherwise.
func scratch(t *testing.T) string {
	const memory = "/dev/shm"
	if usage, err := vfs.Default.GetDiskUsage(memory); err == nil && usage.AvailBytes > 1<<30 {
		if dir, err := os.MkdirTemp(memory, "waypost-model"); err == nil {
			t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
			return dir
		}
	}
	return t.TempDir()
}
