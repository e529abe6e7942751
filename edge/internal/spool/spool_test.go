package spool

import (
	"encoding/hex"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"github.com/stretchr/testify/require"
)

const frameSize = headerSize + len("batch 000")

func open(dir string, limit int64) *Spool {
	return Open(dir, limit, prometheus.NewCounter(prometheus.CounterOpts{Name: "dropped"}), slog.New(slog.DiscardHandler), nil)
}

func value(t *testing.T, c prometheus.Counter) int {
	var m dto.Metric
	require.NoError(t, c.Write(&m))
	return int(m.GetCounter().GetValue())
}

func fill(s *Spool, n int) (added []Batch) {
	for i := range n {
		added = append(added, Batch{Data: fmt.Appendf(nil, "batch %03d", i), Clicks: 3})
		s.Add(added[i:])
	}
	return added
}

func drain(s *Spool) []Batch {
	all := []Batch{}
	for part, batches := s.Oldest(); part != nil; part, batches = s.Oldest() {
		all = append(all, batches...)
		s.Remove(part)
	}
	return all
}

// Spools outlive upgrades, so these bytes may change only with the marker.
func TestFrameBytes(t *testing.T) {
	require.Equal(t, "57505331"+"b804cfe4"+"00000003"+"00000102"+"616263",
		hex.EncodeToString(appendFrame(nil, Batch{Data: []byte("abc"), Clicks: 258})))
}

func TestAFullSpoolDropsTheOldestAndCountsThem(t *testing.T) {
	s := open(t.TempDir(), 400)
	added := fill(s, 50)
	require.LessOrEqual(t, s.Size(), s.limit)
	left := drain(open(s.dir, s.limit))
	require.Greater(t, len(left), 10)
	require.Equal(t, added[len(added)-len(left):], left)
	require.Equal(t, Count(added)-Count(left), value(t, s.dropped))
	require.Zero(t, open(s.dir, s.limit).Size())
}

func TestDamageCostsOnlyTheFramesItTouches(t *testing.T) {
	s := open(t.TempDir(), 1<<20)
	added := fill(s, 3)
	path := s.parts[0].path
	whole, err := os.ReadFile(path)
	require.NoError(t, err)
	check := func(data []byte, want []Batch, damaged bool) {
		require.NoError(t, os.WriteFile(path, data, 0o600))
		s := open(s.dir, s.limit)
		require.Equal(t, want, drain(s), "%q", data)
		require.Equal(t, damaged, value(t, s.damaged) == 1, "%q", data)
	}
	for i := range whole {
		frame := i / frameSize
		check(whole[:i], added[:frame], i%frameSize != 0)
		flipped := slices.Clone(whole)
		flipped[i] ^= 0x80
		check(flipped, slices.Delete(slices.Clone(added), frame, frame+1), true)
	}
}

func TestBatchesAddedWhileAPartIsSentAreKept(t *testing.T) {
	s := open(t.TempDir(), 1<<20)
	fill(s, 1)
	part, _ := s.Oldest()
	later := fill(s, 2)
	s.Remove(part)
	require.Equal(t, later, drain(s))
}

func TestAnUnwritableFolderFallsBackToMemory(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "spool")
	require.NoError(t, os.WriteFile(dir, nil, 0o600)) // permissions would not stop root
	s := open(dir, 1<<20)
	added := fill(s, 3)
	require.Equal(t, added, drain(s))
	require.Equal(t, 3, value(t, s.refused))

	fill(s, 3)
	s.Close()
	require.Equal(t, Count(added), value(t, s.dropped))
}

func TestAFolderThatVanishesIsMadeAgain(t *testing.T) {
	s := open(filepath.Join(t.TempDir(), "spool"), 1<<20)
	require.NoError(t, os.Remove(s.dir))
	added := fill(s, 3)
	s.Close()
	require.Equal(t, added, drain(open(s.dir, s.limit)))
}
