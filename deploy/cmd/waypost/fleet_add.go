package main

import (
	"context"
	"fmt"
	"io"
)

type fleetAddCommand struct {
	Node nodeFlags `embed:""`
}

func (*fleetAddCommand) Help() string {
	return `It prints the token, which is shown only this once, and the command that starts the node.

Examples:

  waypost fleet add fra-1 --key-file data/admin.key
  waypost fleet add feed-2 --replicator --key-file data/admin.key
  waypost fleet add fra-1 --key-file data/admin.key --json | jq -r .token`
}

func (c *fleetAddCommand) Run(fleet *fleetCommand, out io.Writer) error {
	api, err := fleet.API.client()
	if err != nil {
		return err
	}
	kind := c.Node.kind()
	token, raw, err := api.AddNode(context.Background(), kind, c.Node.Name)
	if err != nil {
		return fmt.Errorf("add %s %s: %w", kind, c.Node.Name, err)
	}
	if fleet.API.JSON {
		return printJSON(out, raw)
	}
	token = printable(token)
	start := fmt.Sprintf("waypost %s --origin %s --token %s", kind, shellQuote(fleet.API.Origin), shellQuote(token))
	if !c.Node.Replicator {
		start += " --data " + shellQuote("./"+c.Node.Name)
	}
	_, err = fmt.Fprintf(out, "%s\nThe token is shown only this once. Start the %s with:\n  %s\n", bannerLine("Token", token), kind, start)
	return err
}
