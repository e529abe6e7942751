package mirror

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"waypost/edge/internal/disk"
	"waypost/edge/internal/feedtest"
	"waypost/edge/internal/replica"
	"waypost/shared/feed"
	"waypost/shared/wire"
)

type fixture struct {
	*Mirror
	t      *testing.T
	origin *feedtest.Log
}

// newFixture returns a mirror that has caught up with one link, kept.
func newFixture(t *testing.T) *fixture {
	m, err := Open(t.TempDir(), 1<<20, 1<<30, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	f := &fixture{Mirror: m, t: t, origin: feedtest.New(1)}
	t.Cleanup(func() { _ = f.Close() }) // a damaged store reports its damage
	f.origin.Put("kept", "https://example.com/kept")
	f.catchUp()
	return f
}

func (f *fixture) restart(meanwhile func()) {
	require.NoError(f.t, f.Close())
	meanwhile()
	m, err := Open(f.dir, 1<<20, 1<<30, f.log)
	require.NoError(f.t, err)
	f.Mirror = m
}

func (f *fixture) advance() bool {
	caughtUp, err := f.Advance(f.t.Context(), f.origin)
	require.NoError(f.t, err)
	return caughtUp
}

func (f *fixture) catchUp() {
	for calls := 0; !f.advance(); calls++ {
		require.Less(f.t, calls, 100, "the mirror never catches up")
	}
}

// url looks a code up as a click does, and returns "" if it is not held.
func (f *fixture) url(code string) string {
	var row feed.Row
	if f.Cached(feedtest.Key(code), &row) {
		return row.URL
	}
	row = feed.Row{}
	_, err := f.Read(feedtest.Key(code), &row)
	require.NoError(f.t, err)
	return row.URL
}

func (f *fixture) warm(code string) {
	require.Eventually(f.t, func() bool {
		return f.url(code) != "" && f.Cached(feedtest.Key(code), new(feed.Row))
	}, time.Minute, time.Millisecond)
}

// diverge leaves the mirror rebuilding, with a cached link that the origin has lost.
func (f *fixture) diverge() {
	backup := f.origin.Snapshot()
	f.origin.Put("lost", "https://example.com/lost")
	f.catchUp()
	f.warm("lost")
	f.origin.Restore(backup)
	f.origin.Put("new", "https://example.com/new") // takes the lost link's number
	f.origin.SetPageLimit(1)
	require.False(f.t, f.advance())
	require.False(f.t, f.advance())
	require.True(f.t, f.Rebuilding())
}

func (f *fixture) requireRebuilt() {
	require.False(f.t, f.Rebuilding())
	require.Empty(f.t, f.url("lost"))
	require.NotEmpty(f.t, f.url("new"))
	require.NotEmpty(f.t, f.url("kept"))
	require.Equal(f.t, 1, f.SetAside())
}

func TestAnEditReplacesTheCachedRow(t *testing.T) {
	f := newFixture(t)
	f.warm("kept")
	f.origin.Put("kept", "https://example.com/edited")
	require.NoError(t, f.ApplyPushed(f.origin.Page(f.Status().Position)))
	require.Equal(t, "https://example.com/edited", f.url("kept"))
}

func TestARestartNeedsNoOrigin(t *testing.T) {
	f := newFixture(t)
	before := f.Status()
	f.restart(func() {})
	require.Equal(t, before, f.Status())
	require.NotEmpty(t, f.url("kept"))
	_, known := f.Domain(feedtest.DefaultHost)
	require.True(t, known)
}

func TestEpochsThatLoseNothingContinue(t *testing.T) {
	f := newFixture(t)
	f.origin.NewEpoch()
	f.origin.Put("new", "https://example.com/new")
	f.origin.NewEpoch()
	require.True(t, f.advance())
	require.NotEmpty(t, f.url("new"))
	require.Zero(t, f.SetAside())
}

func TestADivergedReplicaIsRebuiltBesideAndKept(t *testing.T) {
	f := newFixture(t)
	f.diverge()
	require.NotEmpty(t, f.url("lost"), "the old replica answers meanwhile")
	f.catchUp()
	f.requireRebuilt()
	f.restart(func() {})
	f.requireRebuilt()

	store, err := disk.Inspect(folder(f.dir, 1), f.log)
	require.NoError(t, err)
	defer store.Close()
	old, err := replica.Load(store, nil)
	require.NoError(t, err)
	row, err := old.Get(feedtest.Key("lost"))
	require.NoError(t, err)
	require.Contains(t, row, "https://example.com/lost")
}

func TestARestartInMidRebuildKeepsTheOldReplicaInUse(t *testing.T) {
	f := newFixture(t)
	f.diverge()
	f.restart(func() {})
	require.NotEmpty(t, f.url("lost"))
	f.catchUp()
	f.requireRebuilt()
}

func TestASecondRestoreInMidRebuildStartsItAgain(t *testing.T) {
	f := newFixture(t)
	backup := f.origin.Snapshot()
	f.diverge()
	f.origin.Restore(backup)
	f.origin.Put("new", "https://example.com/second")
	_, err := f.Advance(t.Context(), f.origin)
	require.ErrorIs(t, err, ErrRebuildFailed)
	f.catchUp()
	f.requireRebuilt()
	require.NoDirExists(t, folder(f.dir, 2))
}

func TestAnotherInstallationIsRefused(t *testing.T) {
	f := newFixture(t)
	_, err := f.Advance(t.Context(), feedtest.New(2))
	require.ErrorIs(t, err, replica.ErrForeign)
	require.False(t, f.Rebuilding())
	require.NotEmpty(t, f.url("kept"))
}

func TestANewerFormatIsRefusedAndLeftAlone(t *testing.T) {
	dir, log := t.TempDir(), slog.New(slog.DiscardHandler)
	store, err := disk.Open(folder(dir, 1), log)
	require.NoError(t, err)
	store.Write(disk.Writes{"s": `{"format":999}`})
	require.NoError(t, store.Close())
	_, err = Open(dir, 1<<20, 1<<30, log)
	require.ErrorIs(t, err, wire.ErrVersion)
	require.NoDirExists(t, folder(dir, 2))
}

func TestDamagedFilesAreSetAsideAndReloaded(t *testing.T) {
	const links = 500
	for name, tc := range map[string]struct {
		files  string
		damage func([]byte) []byte
	}{
		"manifest of noise": {"MANIFEST-*", func(b []byte) []byte { return bytes.Repeat([]byte{0xa5}, len(b)) }},
		"empty manifest":    {"MANIFEST-*", func([]byte) []byte { return nil }},
		"cut table":         {"*.sst", func(b []byte) []byte { return b[:len(b)/2] }},
		"one flipped bit":   {"*.sst", func(b []byte) []byte { b[len(b)/2] ^= 1; return b }},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			for i := range links {
				f.origin.Put(fmt.Sprint(i), fmt.Sprint("https://example.com/", i))
			}
			f.catchUp()
			f.restart(func() {}) // turns the log into a table
			f.restart(func() {
				paths, _ := filepath.Glob(filepath.Join(folder(f.dir, 1), tc.files))
				require.NotEmpty(t, paths)
				for _, path := range paths {
					data, err := os.ReadFile(path)
					require.NoError(t, err)
					require.NoError(t, os.WriteFile(path, tc.damage(data), 0o600))
				}
			})
			for i := range links {
				found, err := f.Read(feedtest.Key(fmt.Sprint(i)), new(feed.Row))
				require.True(t, found || err != nil || !f.Status().Loaded, "damage passed for absence")
			}
			f.catchUp()
			for i := range links {
				require.Equal(t, fmt.Sprint("https://example.com/", i), f.url(fmt.Sprint(i)))
			}
			require.False(t, f.Damaged())
		})
	}
}

func TestARebuildThatCannotBeMarkedDoesNotPassForFinished(t *testing.T) {
	f := newFixture(t)
	// A dangling link fails the marker's write as a full disk would.
	draft := folder(f.dir, 2) + ".new"
	require.NoError(t, os.Mkdir(draft, 0o700))
	require.NoError(t, os.Symlink("missing/file", filepath.Join(draft, unfinishedMarker)))
	require.Error(t, f.rebuild(replica.ErrDiverged))
	f.restart(func() {})
	require.NotEmpty(t, f.url("kept"))
}

func TestWarmingCachesTheNewestVersionsUntilTheCacheIsFull(t *testing.T) {
	f := newFixture(t)
	f.origin.Put("kept", "https://example.com/new")
	f.catchUp()
	f.warmCache(t.Context())
	var row feed.Row
	require.True(t, f.Cached(feedtest.Key("kept"), &row))
	require.Equal(t, "https://example.com/new", row.URL)

	for i := range 20000 { // several times what the cache holds
		f.origin.Put(strconv.Itoa(i), "https://example.com/")
	}
	f.catchUp()
	f.restart(func() {})
	f.warmCache(t.Context())
	require.False(t, f.Cached(feedtest.Key("kept"), &row), "it is last in the replica")
}
