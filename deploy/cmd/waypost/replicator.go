package main

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"waypost/deploy/internal/lifecycle"
	"waypost/replicator"
	"waypost/shared/ops"
)

type replicatorCommand struct {
	Join    joinFlags    `embed:""`
	Addr    address      `placeholder:"HOST:PORT" help:"Answer health checks here (default: off)."`
	Redis   redisFlags   `embed:""`
	NATS    natsFlags    `embed:""`
	Process processFlags `embed:""`
}

func (*replicatorCommand) Help() string {
	return `A replicator keeps no state, and several may run at once. Without any, edges poll the origin. Its token comes from waypost fleet add --replicator. It learns where NATS is from the origin, so it seldom needs the --nats flags.

Examples:

  waypost replicator --origin http://10.0.0.5:8081 --token-file replicator.token
  waypost replicator --origin http://10.0.0.5:8081 --token-file replicator.token \
    --redis-url redis://10.0.0.9:6379 --addr :8083`
}

func (c *replicatorCommand) config() (cfg replicator.Config, err error) {
	if cfg.Origin, cfg.Token, err = c.Join.resolve(); err != nil {
		return cfg, err
	}
	if cfg.Bus, _, err = c.NATS.endpoint(); err != nil {
		return cfg, err
	}
	cfg.RedisURL, err = c.Redis.url()
	return cfg, err
}

func (c *replicatorCommand) Run(ctx context.Context, out io.Writer) error {
	cfg, err := c.config()
	if err != nil {
		return err
	}
	p, err := c.Process.start()
	if err != nil {
		return err
	}
	part, err := p.replicator(cfg)
	if err != nil {
		return err
	}
	parts, banner := lifecycle.Parts{part}, p.opsLine()
	if c.Addr != "" {
		ln, err := c.Addr.listen("--addr")
		if err != nil {
			return err
		}
		health := http.NewServeMux()
		ops.HandleHealth(health, part.Ready)
		parts = append(parts, httpPart("health checks", ln, health))
		banner = bannerLine("Health", localURL("http", ln)) + banner
	}
	fmt.Fprint(out, banner)
	return p.run(ctx, parts)
}
