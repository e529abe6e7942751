// Package lifecycle runs the parts of a process together and stops them in order.
package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"time"

	"waypost/shared/ops"
)

const pollInterval = 20 * time.Millisecond

// Part is something that runs until its context ends.
type Part struct {
	Name string
	Run  func(ctx context.Context) error
	// Ready is nil for a part that has no say in readiness.
	Ready ops.Readiness
}

// Parts are listed in the order they stop: each before those it depends on.
type Parts []Part

// Run starts every part at once. When ctx ends or any part returns, it stops them one by
// one, and returns their errors.
func (parts Parts) Run(ctx context.Context) error {
	ctx, stopAll := context.WithCancel(ctx)
	defer stopAll()
	stops := make([]func() error, len(parts))
	for i, part := range parts {
		partCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
		done := make(chan error, 1)
		go func() {
			done <- part.run(partCtx)
			stopAll()
		}()
		stops[i] = func() error {
			cancel()
			return <-done
		}
	}
	<-ctx.Done()
	var errs []error
	for _, stop := range stops {
		errs = append(errs, stop())
	}
	return errors.Join(errs...)
}

func (p Part) run(ctx context.Context) error {
	err := p.Run(ctx)
	switch {
	case ctx.Err() != nil && (err == nil || errors.Is(err, context.Canceled)):
		return nil
	case err == nil:
		return fmt.Errorf("%s stopped by itself", p.Name)
	}
	return fmt.Errorf("%s: %w", p.Name, err)
}

// Ready returns the reason that the most basic unready part gives.
func (parts Parts) Ready(ctx context.Context) error {
	for i := len(parts) - 1; i >= 0; i-- {
		if part := parts[i]; part.Ready != nil {
			if err := part.Ready(ctx); err != nil {
				return fmt.Errorf("%s: %w", part.Name, err)
			}
		}
	}
	return nil
}

// AwaitReady waits until every part is ready, and reports false if ctx ends first.
func (parts Parts) AwaitReady(ctx context.Context) bool {
	for parts.Ready(ctx) != nil {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(pollInterval):
		}
	}
	return ctx.Err() == nil
}
