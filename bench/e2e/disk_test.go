package e2e_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"waypost/bench/internal/rig"
	"waypost/shared/node"
)

// smallDisk is a tmpfs in namespaces of its own, which takes no privileges.
type smallDisk struct {
	// rig runs waypost where the disk is mounted on dir.
	rig *rig.Rig
	dir string
	// ballast is a file on the disk, by the path that the test can reach it at.
	ballast string
}

func newSmallDisk(t *testing.T) smallDisk {
	t.Helper()
	r, dir := ownRig(t), t.TempDir()
	mount := []string{"unshare", "--map-root-user", "--mount", "sh", "-c", `mount -t tmpfs -o size=96m tmpfs "$0" && exec "$@"`, dir}
	if out, err := exec.CommandContext(t.Context(), mount[0], append(mount[1:], "true")...).CombinedOutput(); err != nil {
		t.Skipf("this system does not let a user namespace mount a tmpfs: %v: %s", err, out)
	}
	holder, err := r.NewProcess("mount", rig.Launch{})
	require.NoError(t, err)
	require.NoError(t, holder.Exec(append(mount, "sh", "-c", "echo mounted && exec sleep 3600")...))
	t.Cleanup(func() { assert.NoError(t, holder.Kill()) })
	require.NoError(t, holder.Await(t.Context(), patience, func() error {
		if holder.Stdout() == "" {
			return errors.New("not mounted")
		}
		return nil
	}))
	return smallDisk{
		rig: rigUnder(t, fmt.Sprintf("nsenter --target %d --user --mount --preserve-credentials", holder.PID())),
		dir: dir, ballast: fmt.Sprintf("/proc/%d/root%s/ballast", holder.PID(), dir),
	}
}

// fill takes whatever room is left.
func (d smallDisk) fill(t *testing.T) {
	t.Helper()
	file, err := os.OpenFile(d.ballast, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	require.NoError(t, err)
	defer file.Close()
	for chunk, i := make([]byte, 1<<20), 0; err == nil && i < 100; i++ {
		_, err = file.Write(chunk)
	}
	require.ErrorIs(t, err, syscall.ENOSPC)
}

func TestAFullDiskStopsNeitherRedirectsNorTakedownsNorCounts(t *testing.T) {
	t.Parallel()
	const diskFull = "waypost_edge_replica_disk_full"
	disk, s, gone := newSmallDisk(t), ownServe(t, rig.Options{}), answer{status: http.StatusGone}
	links := createMany(t, s.API, 2, 0)
	kept, takenDown := links[:1], visit{target: links[1].Code}
	e := enrol(t, disk.rig, s, rig.Options{Data: filepath.Join(disk.dir, "edge")})
	e.start(t)

	// The replica has set some room aside, which has to be used up too.
	var late []rig.Link
	for metric(t, e, diskFull) == 0 {
		require.Less(t, len(late), 3000, "the edge never found its disk full")
		disk.fill(t)
		late = append(late, createMany(t, s.API, 50, 8000)...)
	}
	late = append(late, createMany(t, s.API, 1, 0)...)
	require.NoError(t, redirectsAll(e.Addr, late))
	require.NoError(t, s.API.Delete(t.Context(), takenDown.target))
	await(t, func() error { return takenDown.gets(e.Addr, gone) })
	require.NoError(t, redirectsAll(e.Addr, kept))
	awaitStats(t, s.API, kept[0].Code, rig.Stats{Clicks: 1})
	awaitListed(t, s, func(got listed) bool { return got.Name == e.name && got.Connected && got.Redirects > len(late) })

	// With nowhere to send them or to write them, clicks wait in memory.
	require.NoError(t, s.Stop())
	disk.fill(t)
	require.NoError(t, redirectsAll(e.Addr, kept))
	awaitAbove(t, e, 0, "waypost_edge_spool_write_failures_total")
	require.NoError(t, s.Start(t.Context()))
	awaitStats(t, s.API, kept[0].Code, rig.Stats{Clicks: 2})

	require.NoError(t, e.Kill())
	disk.fill(t)
	e.start(t)
	require.NoError(t, redirectsAll(e.Addr, kept))
	await(t, func() error { return takenDown.gets(e.Addr, gone) })
	awaitRedirects(t, e.Addr, late)
	awaitValue(t, e, 1, diskFull)

	// With room again, what was held in memory is written, and outlasts a restart without the origin.
	require.NoError(t, os.Remove(disk.ballast))
	awaitValue(t, e, 0, diskFull)
	require.NoError(t, errors.Join(s.Stop(), e.Stop()))
	e.start(t)
	require.NoError(t, redirectsAll(e.Addr, append(late, kept...)))
	require.NoError(t, takenDown.gets(e.Addr, gone))
	assert.Zero(t, metric(t, e, "waypost_edge_replica_set_aside"))
}

func TestTakedownsOutlastTheMemoryThatStandsInForAFullDisk(t *testing.T) {
	t.Parallel()
	const state, partial = "waypost_edge_replica_state", "state=partial"
	disk, s := newSmallDisk(t), ownServe(t, rig.Options{})
	takenDown := visit{target: createMany(t, s.API, 1, 0)[0].Code}
	e := enrol(t, disk.rig, s, rig.Options{Data: filepath.Join(disk.dir, "edge")})
	e.start(t)

	var late []rig.Link
	for metric(t, e, state, partial) == 0 {
		require.Less(t, len(late), 10000, "the edge never stopped taking new links")
		disk.fill(t)
		late = append(late, createMany(t, s.API, 200, 8000)...)
	}
	require.NoError(t, s.API.Delete(t.Context(), takenDown.target))
	await(t, func() error { return takenDown.gets(e.Addr, answer{status: http.StatusGone}) })

	require.NoError(t, os.Remove(disk.ballast))
	awaitValue(t, e, 0, state, partial)
	require.NoError(t, s.Stop())
	require.NoError(t, redirectsAll(e.Addr, late[len(late)-200:]))
}

// overwrite damages the second quarter of each file that matches pattern.
func overwrite(t *testing.T, pattern string) {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	require.NoError(t, err)
	require.NotEmpty(t, paths, pattern)
	for _, path := range paths {
		info, err := os.Stat(path)
		require.NoError(t, err)
		scribble(t, path, info.Size()/4, info.Size()/4)
	}
}

func scribble(t *testing.T, path string, offset, length int64) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	require.NoError(t, err)
	_, err = file.WriteAt(bytes.Repeat([]byte{0xa5}, int(length)), offset)
	require.NoError(t, errors.Join(err, file.Close()))
}

func TestADamagedReplicaIsReplacedAndNeverAnswersWrongly(t *testing.T) {
	t.Parallel()
	const tables, manifest = "*.sst", "MANIFEST-*"
	s := ownServe(t, rig.Options{})
	links := createMany(t, s.API, 200, 300)
	for _, c := range []struct {
		name, files string
		running     bool
	}{
		{"tables while stopped", tables, false},
		{"tables while running", tables, true},
		{"manifest while stopped", manifest, false},
		{"manifest while running", manifest, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			e := join(t, s)
			require.NoError(t, e.Stop())
			e.start(t) // which moves the links from Pebble's log into a table
			if !c.running {
				require.NoError(t, e.Stop())
			}
			overwrite(t, filepath.Join(e.Data, "replicas", "1", c.files))
			if c.running {
				awaitRedirects(t, e.Addr, links)
			}
			if c.running && c.files == manifest { // which is read only at the start
				require.NoError(t, e.Stop())
			}
			if !e.Running() {
				e.start(t)
			}
			awaitRedirects(t, e.Addr, links)
			awaitValue(t, e, 1, "waypost_edge_replica_set_aside")
			awaitState(t, e, node.Complete)
			assert.Zero(t, metric(t, e, "waypost_edge_replica_damaged"))
			require.NoError(t, redirectsAll(e.Addr, append(createMany(t, s.API, 1, 0), links...)))
		})
	}
}

func TestADamagedSpoolLosesOnlyTheDamagedClicks(t *testing.T) {
	t.Parallel()
	const spoolBytes = "waypost_edge_spool_bytes"
	s := ownServe(t, rig.Options{})
	links := createMany(t, s.API, 1, 0)
	e := join(t, s)
	require.NoError(t, s.Stop())

	// Each click is spooled before the next is made, so each is a batch of its own.
	const clicks = 5
	var spooled int64
	for range clicks {
		require.NoError(t, redirectsAll(e.Addr, links))
		awaitAbove(t, e, spooled, spoolBytes)
		spooled = metric(t, e, spoolBytes)
	}
	require.NoError(t, e.Stop())
	files, err := filepath.Glob(filepath.Join(e.Data, "spool", "*"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	// The start of a batch is where damage could hide those that follow.
	scribble(t, files[len(files)-1], 0, 24)

	e.start(t)
	require.NoError(t, redirectsAll(e.Addr, links))
	require.NoError(t, s.Start(t.Context()))
	awaitValue(t, e, 1, "waypost_edge_spool_damaged_total")
	awaitValue(t, e, 0, spoolBytes)
	awaitStats(t, s.API, links[0].Code, rig.Stats{Clicks: clicks}) // one was lost, and one made since
}
