// Package fleet_test runs every role as a process of its own, over outside PostgreSQL,
// NATS and Redis, and breaks them. docs/failures.md says what each failure should look like.
package fleet_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"waypost/bench/internal/rig"
	"waypost/bench/internal/rig/outside"
	"waypost/deploy/postgres"
)

const (
	// patience only ends a test that has failed; nothing here is timed.
	patience = 90 * time.Second
	// pause keeps the checks from taking the processor away from what they wait for.
	pause = 100 * time.Millisecond
)

// binary is set before any test runs.
var binary string

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) error {
	if outside.IsNATS() {
		return outside.RunNATS()
	}
	postgres.IgnoreEnvironment()
	// A fleet mostly waits for timeouts, so the default of one test per core is too few.
	if err := flag.Set("test.parallel", "5"); err != nil {
		return err
	}
	dir, err := rig.TempDir()
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if binary, err = rig.Build(context.Background(), dir); err != nil {
		return err
	}
	m.Run() // The testing package exits with its result.
	return nil
}

func await(t *testing.T, check func() error) {
	t.Helper()
	require.NoError(t, rig.Await(t.Context(), patience, func() error {
		err := check()
		if err != nil {
			time.Sleep(pause)
		}
		return err
	}))
}

// series is one metric of one node.
type series struct {
	node   *rig.Node
	name   string
	labels []string
}

func metric(node *rig.Node, name string, labels ...string) series {
	return series{node, "waypost_" + name, labels}
}

func (s series) value(t *testing.T) int64 {
	t.Helper()
	value, err := s.node.Metric(t.Context(), s.name, s.labels...)
	require.NoError(t, err)
	return value
}

func (s series) await(t *testing.T, want string, holds func(int64) bool) {
	t.Helper()
	await(t, func() error {
		value, err := s.node.Metric(t.Context(), s.name, s.labels...)
		if err == nil && !holds(value) {
			return fmt.Errorf("%s%v at %s is %d, not %s", s.name, s.labels, s.node.OpsAddr, value, want)
		}
		return err
	})
}

func (s series) awaitValue(t *testing.T, want int64) {
	t.Helper()
	s.await(t, fmt.Sprint(want), func(value int64) bool { return value == want })
}

func (s series) awaitAtLeast(t *testing.T, least int64) {
	t.Helper()
	s.await(t, fmt.Sprint("at least ", least), func(value int64) bool { return value >= least })
}

func (s series) awaitRise(t *testing.T, by int64) {
	t.Helper()
	s.awaitAtLeast(t, s.value(t)+by)
}
