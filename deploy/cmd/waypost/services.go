package main

import (
	"errors"

	"waypost/deploy/internal/datadir"
	"waypost/deploy/internal/lifecycle"
	"waypost/deploy/natsd"
	"waypost/deploy/postgres"
	"waypost/shared/bus"
)

// services are the database and the bus that an origin stands on.
type services struct {
	postgresURL string
	bus         bus.Access
	// parts run whichever of them are private to this process.
	parts lifecycle.Parts
	close func() error
}

// privateServices sets both up inside the data folder. NATS is listening on return, since
// its port is part of its Access; PostgreSQL starts with the parts.
func (p *process) privateServices(dir *datadir.Dir) (*services, error) {
	postgres.IgnoreEnvironment()
	database, err := postgres.New(postgres.Config{Dir: dir.Path("postgres"), Logger: p.logger("postgres")})
	if err != nil {
		return nil, err
	}
	nats, err := natsd.New(natsd.Config{Dir: dir.Path("nats"), Logger: p.logger("nats")})
	if err == nil {
		err = nats.Start()
	}
	if err != nil {
		return nil, errors.Join(err, database.Close())
	}
	return &services{
		postgresURL: database.URL(),
		bus:         nats.Access(),
		parts: lifecycle.Parts{
			{Name: "NATS", Run: nats.Run},
			{Name: "PostgreSQL", Run: database.Run, Ready: database.Ready},
		},
		close: func() error {
			nats.Stop()
			return database.Close()
		},
	}, nil
}
