package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"waypost/edge"
)

type edgeDumpCommand struct {
	Data    dataFlags `embed:""`
	Replica uint16    `placeholder:"N" help:"The replica's number (default: the last one set aside, else the one in use)."`
}

func (*edgeDumpCommand) Help() string {
	return `An edge sets its replica aside when the database turns out to have lost changes, as after a restore. This prints one as JSON Lines, so that those links can be made again. --data is the folder of an edge or of serve. The edge may keep running, unless the replica is the one in use.

Examples:

  waypost edge dump --data ./data > links.jsonl
  waypost edge dump --data ./edge-2 --replica 1`
}

// Run takes no lock on the data folder, which a running edge holds.
func (c *edgeDumpCommand) Run(out io.Writer) error {
	dir, err := edgeFolder(c.Data.Data)
	if err != nil {
		return err
	}
	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	return edge.Dump(dir, int(c.Replica), out, log)
}

func edgeFolder(data string) (string, error) {
	for _, dir := range []string{data, filepath.Join(data, localEdgeName)} {
		if _, err := os.Stat(filepath.Join(dir, "replicas")); !errors.Is(err, fs.ErrNotExist) {
			return dir, err
		}
	}
	return "", fmt.Errorf("%q holds no replica; give --data the folder of an edge or of serve", data)
}
