package lifecycle_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"waypost/deploy/internal/lifecycle"
)

// recording returns parts that note when they stop. Were two to stop at once, the race
// detector would say so.
func recording(stopped *[]string, names ...string) (parts lifecycle.Parts) {
	for _, name := range names {
		parts = append(parts, lifecycle.Part{Name: name, Run: func(ctx context.Context) error {
			<-ctx.Done()
			*stopped = append(*stopped, name)
			return ctx.Err()
		}})
	}
	return parts
}

func TestStopsInOrder(t *testing.T) {
	var stopped []string
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.NoError(t, recording(&stopped, "edge", "origin", "database").Run(ctx))
	assert.Equal(t, []string{"edge", "origin", "database"}, stopped)
}

func TestOnePartEndingStopsTheRest(t *testing.T) {
	for want, result := range map[string]error{"bus: broken": errors.New("broken"), "bus stopped by itself": nil} {
		var stopped []string
		parts := append(recording(&stopped, "edge", "origin"),
			lifecycle.Part{Name: "bus", Run: func(context.Context) error { return result }})
		assert.EqualError(t, parts.Run(t.Context()), want)
		assert.Equal(t, []string{"edge", "origin"}, stopped)
	}
}

func TestReadyNamesTheMostBasicCause(t *testing.T) {
	away := func(context.Context) error { return errors.New("away") }
	parts := lifecycle.Parts{{Name: "origin", Ready: away}, {Name: "database", Ready: away}, {Name: "ops"}}
	assert.EqualError(t, parts.Ready(t.Context()), "database: away")
	assert.True(t, parts[2:].AwaitReady(t.Context()))
}
