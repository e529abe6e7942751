package mirror

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

// Replicas live in numbered folders. The highest without this file is in use, and lower
// ones were set aside. Removing the file is the one step that swaps a rebuild in.
const unfinishedMarker = "UNFINISHED"

// generations returns the numbers of the replica folders in dir, lowest first.
func generations(dir string) (finished, unfinished []int, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, nil, fmt.Errorf("list replicas: %w", err)
	}
	for _, entry := range entries {
		n, err := strconv.Atoi(entry.Name())
		if err != nil || !entry.IsDir() {
			continue
		}
		if _, err := os.Stat(filepath.Join(folder(dir, n), unfinishedMarker)); errors.Is(err, fs.ErrNotExist) {
			finished = append(finished, n)
		} else {
			unfinished = append(unfinished, n)
		}
	}
	slices.Sort(finished)
	return finished, unfinished, nil
}

func folder(dir string, generation int) string { return filepath.Join(dir, strconv.Itoa(generation)) }

// makeUnfinished makes an empty replica folder that never exists without its marker.
func makeUnfinished(path string) error {
	draft := path + ".new"
	if err := errors.Join(os.RemoveAll(path), os.MkdirAll(draft, 0o700)); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(draft, unfinishedMarker), nil, 0o600); err != nil {
		return err
	}
	return os.Rename(draft, path)
}

func markFinished(path string) error {
	if err := os.Remove(filepath.Join(path, unfinishedMarker)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}
