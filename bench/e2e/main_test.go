// Package e2e_test uses Waypost as its users do: through the real binary.
package e2e_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"testing"

	"waypost/bench/internal/rig"
)

// TestMain sets these before any test runs. Tests that stop or break nothing share the
// serve and the edge joined to it, each under aliases of its own.
var (
	binary string
	shared fleet
)

type fleet struct {
	*rig.Serve
	joined *rig.Edge
}

// edges returns the addresses of the built-in edge and the joined one.
func (f fleet) edges() []string { return []string{f.EdgeAddr, f.joined.Addr} }

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	// The tests wait about as much as they compute. The command line, read later, overrides this.
	if err := flag.Set("test.parallel", strconv.Itoa(max(4, runtime.GOMAXPROCS(0)))); err != nil {
		return err
	}
	// The race detector would hold each exit for a second, and so hide a command that returns too soon.
	if err := os.Setenv("GORACE", os.Getenv("GORACE")+" atexit_sleep_ms=0"); err != nil {
		return err
	}
	ctx := context.Background()
	dir, err := rig.TempDir()
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if binary, err = rig.Build(ctx, dir); err != nil {
		return err
	}
	r, err := rig.New(binary)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.Close()) }()
	if shared, err = startFleet(ctx, r); err != nil {
		return err
	}
	m.Run() // The testing package exits with its result.
	return nil
}

func startFleet(ctx context.Context, r *rig.Rig) (f fleet, err error) {
	// Tests ask for many links that do not exist, all from one address.
	opts := rig.Options{Flags: []string{"--rate-miss", "0", "--drain-delay", "0s"}}
	if f.Serve, err = r.Serve(ctx, opts); err != nil {
		return f, err
	}
	if f.joined, err = r.Edge(ctx, f.API, opts); err != nil {
		return f, err
	}
	return f, f.joined.Await(ctx, patience, func() error { return rig.Ready(ctx, f.joined.Addr) })
}
