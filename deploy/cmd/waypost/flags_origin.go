package main

import (
	"errors"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"waypost/origin"
)

// originFlags are for commands that run an origin.
type originFlags struct {
	BaseURL         string   `placeholder:"URL" help:"What short links start with (default: the last one given, else localhost)."`
	MaxURLBytes     int      `default:"8192" placeholder:"N" help:"Longest destination, at most 32768 (default: ${default})."`
	Schemes         []string `placeholder:"SCHEME" help:"Destination schemes to allow besides http, https, mailto, tel and sms."`
	LookupRate      rate     `default:"4000" placeholder:"N" help:"Edges' lookups a second that may reach PostgreSQL; 0 for no limit (default: ${default})."`
	PostgresURL     string   `placeholder:"URL" help:"An outside PostgreSQL (default: a private one in the data folder)."`
	PostgresURLFile string   `placeholder:"FILE" help:"Read --postgres-url from a file."`
	Bus             busFlags `embed:""`
}

// config leaves empty whichever services are to be private.
func (f originFlags) config() (cfg origin.Config, err error) {
	cfg = origin.Config{BaseURL: f.BaseURL, MaxURLBytes: f.MaxURLBytes, Schemes: f.Schemes, LookupRate: int(f.LookupRate)}
	if cfg.Bus, err = f.Bus.access(); err != nil {
		return cfg, err
	}
	if cfg.PostgresURL, err = secret("--postgres-url", f.PostgresURL, f.PostgresURLFile); err != nil || cfg.PostgresURL == "" {
		return cfg, err
	}
	return cfg, checkPostgresURL(cfg.PostgresURL)
}

// checkPostgresURL refuses what the driver would, as its own error repeats the URL.
func checkPostgresURL(raw string) error {
	isURL := strings.HasPrefix(raw, "postgres://") || strings.HasPrefix(raw, "postgresql://")
	if isURL {
		if err := checkEscapes("--postgres-url", raw); err != nil {
			return err
		}
	}
	_, err := pgconn.ParseConfig(raw)
	if err == nil {
		return nil
	}
	// An & in a password given as an option would make the rest of it another option.
	if reason, ok := errors.AsType[*pgconn.ParseConfigError](err); ok && isURL && !strings.Contains(raw, "password=") {
		reason.ConnString = "--postgres-url"
		return reason
	}
	return errors.New("--postgres-url must be a URL like postgres://HOST:5432/DATABASE, with any password percent-encoded")
}
