package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"waypost/deploy/internal/datadir"
	"waypost/deploy/internal/lifecycle"
	"waypost/deploy/natsd"
	"waypost/deploy/postgres"
	"waypost/origin"
	"waypost/shared/bus"
)

const (
	postgresName = "postgres"
	natsName     = "nats"
	// outsideName marks a data folder whose links are in an outside database.
	outsideName = "outside-postgres"
)

// services are the database and the bus that an origin stands on.
type services struct {
	// localBus is how the nodes in this process reach NATS.
	localBus bus.Endpoint
	// parts run whichever of them are private to this process, and closers release them.
	parts   lifecycle.Parts
	closers []func()
	// natsLine is the banner's line for a private NATS that is open to other hosts.
	natsLine        string
	outsidePostgres bool
}

// services sets up inside the data folder what cfg lacks, and completes cfg. NATS is
// listening on return, since its port is part of its Access; PostgreSQL starts with the parts.
func (p *process) services(dir *datadir.Dir, natsAddr address, cfg *origin.Config) (*services, error) {
	s := &services{localBus: cfg.Bus.Endpoint, outsidePostgres: cfg.PostgresURL != ""}
	err := checkSameDatabase(dir, s.outsidePostgres)
	if err == nil && !s.outsidePostgres {
		err = s.addPostgres(p, dir, cfg)
	}
	if err != nil {
		return nil, err
	}
	if len(cfg.Bus.URLs) > 0 {
		p.warnOfOutsideNATS(dir, cfg.Bus)
	} else if err := s.addNATS(p, dir, natsAddr, cfg); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// checkSameDatabase refuses a start that would show other links than the folder's last one did.
func checkSameDatabase(dir *datadir.Dir, outside bool) error {
	private, err := postgres.Exists(dir.Path(postgresName))
	if err != nil {
		return err
	}
	if outside && private {
		return fmt.Errorf("%s holds a private database, whose links --postgres-url would hide; "+
			"drop the flag, choose another --data, or move that folder away once its links are copied", dir.Path(postgresName))
	}
	if _, err := os.Stat(dir.Path(outsideName)); err == nil && !outside && !private {
		return fmt.Errorf("this data folder was last used with --postgres-url; "+
			"give it again, or remove %s to start an empty private database", dir.Path(outsideName))
	}
	return nil
}

func (s *services) addPostgres(p *process, dir *datadir.Dir, cfg *origin.Config) error {
	postgres.IgnoreEnvironment()
	database, err := postgres.New(postgres.Config{Dir: dir.Path(postgresName), Logger: p.logger("postgres")})
	if err != nil {
		return err
	}
	cfg.PostgresURL = database.URL()
	s.add(lifecycle.Part{Name: "PostgreSQL", Run: database.Run, Ready: database.Ready}, func() { _ = database.Close() })
	return nil
}

func (s *services) addNATS(p *process, dir *datadir.Dir, addr address, cfg *origin.Config) error {
	nats, err := natsd.New(natsd.Config{Dir: dir.Path(natsName), Addr: string(addr), Logger: p.logger("nats")})
	if err == nil {
		err = nats.Start()
	}
	if err != nil && addr != "" {
		return fmt.Errorf("--nats-addr %s: %w", addr, err)
	} else if err != nil {
		return err
	}
	access := nats.Access()
	if addr != "" {
		s.natsLine = bannerLine("NATS", access.Nodes.URLs[0])
	}
	if len(cfg.Bus.Nodes.URLs) > 0 {
		access.Nodes.URLs = cfg.Bus.Nodes.URLs
	}
	cfg.Bus, s.localBus = access, nats.Local()
	s.add(lifecycle.Part{Name: "NATS", Run: nats.Run}, nats.Stop)
	return nil
}

// add puts a service first, to be stopped before those added earlier.
func (s *services) add(part lifecycle.Part, closer func()) {
	s.parts, s.closers = slices.Insert(s.parts, 0, part), slices.Insert(s.closers, 0, closer)
}

func (s *services) close() {
	for _, closer := range s.closers {
		closer()
	}
}

func (p *process) warnOfOutsideNATS(dir *datadir.Dir, access bus.Access) {
	if access.CredsFile == "" && !slices.ContainsFunc(access.URLs, func(u string) bool { return strings.Contains(u, "@") }) {
		p.log.Warn("--nats-url has no credentials; if NATS asks for none, anyone who can reach it can change where links redirect")
	}
	if access.IssuerSeed == "" {
		p.log.Warn("nodes cannot be vouched for on NATS without --nats-issuer-seed: an edge that NATS turns away " +
			"polls the origin and sends its clicks through it, and a replicator needs --nats-url of its own")
	}
	if _, err := os.Stat(dir.Path(natsName)); err == nil {
		p.log.Warn("--nats-url replaces the private NATS; any clicks still queued there stay uncounted", "folder", dir.Path(natsName))
	}
}
