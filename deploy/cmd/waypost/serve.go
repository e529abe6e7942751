package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"os"
	"strings"

	"waypost/deploy/internal/datadir"
	"waypost/deploy/internal/lifecycle"
	"waypost/edge"
	"waypost/origin"
	"waypost/replicator"
	"waypost/shared/node"
)

const adminKeyName = "admin.key"

type serveCommand struct {
	Data       dataFlags    `embed:""`
	EdgeAddr   address      `default:"127.0.0.1:8080" placeholder:"HOST:PORT" help:"Where to answer clicks; port 0 picks a free one (default: ${default})."`
	OriginAddr address      `default:"127.0.0.1:8081" placeholder:"HOST:PORT" help:"Where to serve the API (default: ${default})."`
	Origin     originFlags  `embed:""`
	Edge       edgeFlags    `embed:""`
	Process    processFlags `embed:""`
}

func (*serveCommand) Help() string {
	return `It needs the programs of PostgreSQL 15 or newer, but no running service. The first start writes an API key to admin.key in the data folder.

Examples:

  waypost serve
  waypost serve --data ./data --ops-addr 127.0.0.1:9090
  waypost serve --edge-addr :8080 --base-url https://go.example.com`
}

func (c *serveCommand) Run(ctx context.Context) error {
	dir, err := c.Data.open()
	if err != nil {
		return err
	}
	defer dir.Close()
	edgeLn, err := c.EdgeAddr.listen("--edge-addr")
	if err != nil {
		return err
	}
	originLn, err := c.OriginAddr.listen("--origin-addr")
	if err != nil {
		return err
	}
	p, err := c.Process.start()
	if err != nil {
		return err
	}
	// This lock keeps `waypost edge` off the same replica.
	edgeDir, err := datadir.Open(dir.Path("edge"))
	if err != nil {
		return err
	}
	defer edgeDir.Close()
	backing, err := p.privateServices(dir)
	if err != nil {
		return err
	}
	defer func() { _ = backing.close() }()

	roles, err := c.roles(p, dir, edgeDir, backing, edgeLn, originLn)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		if (lifecycle.Parts{roles.edge, roles.origin}).AwaitReady(ctx) {
			announce(p, localURL(edgeLn), localURL(originLn), dir.Path(adminKeyName))
		}
	}()
	return p.run(ctx, append(lifecycle.Parts{roles.edge, roles.replicator, roles.origin}, backing.parts...))
}

type localRoles struct{ edge, replicator, origin lifecycle.Part }

// roles wires the three roles over the same protocols as a fleet uses.
func (c *serveCommand) roles(p *process, dir, edgeDir *datadir.Dir, backing *services, edgeLn, originLn net.Listener) (r localRoles, err error) {
	edgeNode, err := localNode(dir, node.Edge)
	if err != nil {
		return r, err
	}
	replicatorNode, err := localNode(dir, node.Replicator)
	if err != nil {
		return r, err
	}
	flags := c.Origin
	if flags.BaseURL == "" {
		flags.BaseURL = fmt.Sprintf("http://localhost:%d", edgeLn.Addr().(*net.TCPAddr).Port)
	}
	r.origin, err = p.origin(flags, origin.Config{
		Listener:    originLn,
		PostgresURL: backing.postgresURL,
		Bus:         backing.bus,
		AdminKey:    func() (string, error) { return dir.Secret(adminKeyName, origin.NewKey) },
		LocalNodes:  []origin.LocalNode{edgeNode, replicatorNode},
	})
	if err != nil {
		return r, err
	}
	originURL := localURL(originLn)
	if r.replicator, err = p.replicator(replicator.Config{Origin: originURL, Token: replicatorNode.Token}); err != nil {
		return r, err
	}
	r.edge, err = p.edge(c.Edge, edge.Config{Listener: edgeLn, Origin: originURL, Token: edgeNode.Token, DataDir: edgeDir.Path(".")})
	return r, err
}

// localNode returns the identity that the data folder keeps for a node of this process.
func localNode(dir *datadir.Dir, kind node.Kind) (origin.LocalNode, error) {
	token, err := dir.Secret(string(kind)+".token", origin.NewNodeToken)
	if err != nil {
		return origin.LocalNode{}, err
	}
	host, _ := os.Hostname()
	if host, _, _ = strings.Cut(host, "."); host == "" {
		host = "local"
	}
	// The suffix tells apart the nodes of one host, and a new token from a lost one.
	hash := sha256.Sum256([]byte(token))
	return origin.LocalNode{Name: fmt.Sprintf("%.48s-%x", host, hash[:3]), Kind: kind, Token: token}, nil
}

func announce(p *process, edgeURL, apiURL, keyPath string) {
	banner := "\nWaypost " + version + " is ready.\n" +
		bannerLine("Edge", edgeURL) + bannerLine("API", apiURL) + p.opsLine() + bannerLine("Admin key", keyPath)
	if _, err := os.Stat(keyPath); err != nil {
		p.log.Warn("the admin key is no longer in the data folder; use your own copy", "error", err)
	}
	fmt.Printf("%s\nCreate a link:\n  %s\n\n", banner, createLinkCommand(apiURL, keyPath))
}

// createLinkCommand reads the key from its file, so that the key is in no log.
func createLinkCommand(apiURL, keyPath string) string {
	return fmt.Sprintf(`curl -H "Authorization: Bearer $(cat %s)" -H 'Content-Type: application/json' -d '{"url":"https://example.com/"}' %s`,
		shellQuote(keyPath), shellQuote(apiURL+"/v1/links"))
}

func shellQuote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
