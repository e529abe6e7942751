package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"

	"waypost/deploy/internal/client"
	"waypost/deploy/internal/datadir"
	"waypost/deploy/internal/lifecycle"
	"waypost/origin"
)

const adminKeyName = "admin.key"

// centre is an origin with its services, as serve and origin both run it.
type centre struct {
	*services
	origin  lifecycle.Part
	apiURL  string
	dir     *datadir.Dir
	process *process
}

// centre takes cfg from the flags, with its listener. The caller closes the result.
func (p *process) centre(dir *datadir.Dir, cfg origin.Config, natsAddr address, fallbackURL string) (c *centre, err error) {
	cfg.FallbackURL = fallbackURL
	cfg.AdminKey = func() (string, error) { return dir.Secret(adminKeyName, origin.NewKey) }

	c = &centre{apiURL: localURL("http", cfg.Listener), dir: dir, process: p}
	if c.services, err = p.services(dir, natsAddr, &cfg); err != nil {
		return nil, err
	}
	if c.origin, err = p.origin(cfg); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// run runs the nodes and the centre until ctx ends. Once the origin and awaited are ready
// it prints a banner that starts with addresses.
func (c *centre) run(ctx context.Context, out io.Writer, addresses string, nodes, awaited lifecycle.Parts) error {
	var announcing sync.WaitGroup
	defer announcing.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	announcing.Go(func() {
		if slices.Concat(awaited, lifecycle.Parts{c.origin}).AwaitReady(ctx) {
			c.markDatabase()
			fmt.Fprintf(out, "\nWaypost %s is ready.\n%s%s\n", version, addresses, c.keyLines(ctx))
		}
	})
	return c.process.run(ctx, slices.Concat(nodes, lifecycle.Parts{c.origin}, c.parts))
}

func (c *centre) addresses() string {
	return bannerLine("API", c.apiURL) + c.natsLine + c.process.opsLine()
}

// markDatabase waits for a database that works, so that a mistyped URL binds nothing.
func (c *centre) markDatabase() {
	if !c.outsidePostgres {
		return
	}
	if err := c.dir.Write(outsideName, "This folder's links are in the database that --postgres-url names."); err != nil {
		c.process.log.Warn("could not note that the database is outside", "error", err)
	}
}

func (c *centre) keyLines(ctx context.Context) string {
	path := c.dir.Path(adminKeyName)
	key, err := c.dir.Read(adminKeyName)
	switch {
	case !c.outsidePostgres && key == "":
		c.process.log.Warn("the admin key is no longer in the data folder; use your own copy", "file", path, "error", err)
	case c.outsidePostgres && (key == "" || c.refuses(ctx, key)):
		return bannerLine("Admin key", "none here; this origin joined an existing installation, so use the key of the one that made it")
	}
	return bannerLine("Admin key", path) + "\nCreate a link:\n  " + createLinkCommand(c.apiURL, path) + "\n"
}

// refuses finds a key that is left over from another installation.
func (c *centre) refuses(ctx context.Context, key string) bool {
	_, _, err := client.New(c.apiURL, key).Edges(ctx)
	return client.StatusOf(err) == http.StatusUnauthorized
}

// createLinkCommand reads the key from its file, so that the key is in no log.
func createLinkCommand(apiURL, keyPath string) string {
	return fmt.Sprintf(`curl -H "Authorization: Bearer $(cat %s)" -H 'Content-Type: application/json' -d '{"url":"https://example.com/"}' %s`,
		shellQuote(keyPath), shellQuote(apiURL+"/v1/links"))
}
