package main

import (
	"context"
	"fmt"

	"waypost/deploy/internal/lifecycle"
	"waypost/edge"
)

type edgeCommand struct {
	Join    joinFlags    `embed:""`
	Data    dataFlags    `embed:""`
	Addr    address      `default:"127.0.0.1:8080" placeholder:"HOST:PORT" help:"Where to answer clicks; port 0 picks a free one (default: ${default})."`
	Edge    edgeFlags    `embed:""`
	Process processFlags `embed:""`
}

func (*edgeCommand) Help() string {
	return `The edge copies every link from the origin and keeps redirecting when the origin is away. Give each edge its own token, from POST /v1/edges, and its own data folder.

Examples:

  waypost edge --origin http://127.0.0.1:8081 --token-file edge.token \
    --data ./edge-2 --addr 127.0.0.1:8082`
}

func (c *edgeCommand) Run(ctx context.Context) error {
	token, err := c.Join.token()
	if err != nil {
		return err
	}
	dir, err := c.Data.open()
	if err != nil {
		return err
	}
	defer dir.Close()
	ln, err := c.Addr.listen("--addr")
	if err != nil {
		return err
	}
	p, err := c.Process.start()
	if err != nil {
		return err
	}
	part, err := p.edge(c.Edge, edge.Config{Listener: ln, Origin: c.Join.Origin, Token: token, DataDir: dir.Path(".")})
	if err != nil {
		return err
	}
	fmt.Print(bannerLine("Edge", localURL(ln)) + p.opsLine())
	return p.run(ctx, lifecycle.Parts{part})
}
