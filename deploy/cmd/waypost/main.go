// Command waypost is a self-hosted link shortener whose redirects are answered at the edge.
package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/adrg/xdg"
	"github.com/alecthomas/kong"
)

type cli struct {
	Serve   serveCommand   `cmd:"" help:"Run every role in one process, with a private PostgreSQL and NATS."`
	Edge    edgeCommand    `cmd:"" help:"Run one more edge for an existing installation."`
	Version versionCommand `cmd:"" help:"Print the version."`
}

func main() {
	args := os.Args[1:]
	if len(args) == 0 {
		args = []string{"--help"}
	}
	parser := newParser(&cli{})
	command, err := parser.Parse(args)
	if err != nil {
		parser.FatalIfErrorf(fmt.Errorf("%w (see waypost --help)", err))
	}
	command.BindTo(untilSignalled(), (*context.Context)(nil))
	parser.FatalIfErrorf(command.Run())
}

func newParser(root *cli) *kong.Kong {
	return kong.Must(root,
		kong.Name("waypost"),
		kong.Description("A self-hosted link shortener whose redirects are answered at the edge."),
		kong.DefaultEnvars("WAYPOST"),
		kong.Vars{"data": defaultDataDir()},
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
	)
}

func defaultDataDir() string {
	if os.Geteuid() == 0 {
		return "/var/lib/waypost"
	}
	return filepath.Join(xdg.DataHome, "waypost")
}
