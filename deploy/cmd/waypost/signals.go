package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// echoWindow is how soon a second signal counts as a copy of the first: make, sudo and
// timeout pass on a signal that the process group has already delivered.
const echoWindow = 100 * time.Millisecond

// untilSignalled returns a context that ends at the first SIGINT or SIGTERM. The second
// exits at once.
func untilSignalled() context.Context {
	// Ctrl-C also ends whatever reads our output through a pipe, and the next log line
	// must not cut the drain short.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		<-signals
		first := time.Now()
		cancel()
		fmt.Fprintln(os.Stderr, "Stopping. A second Ctrl-C exits at once.")
		for sig := range signals {
			if time.Since(first) > echoWindow {
				os.Exit(128 + int(sig.(syscall.Signal)))
			}
		}
	}()
	return ctx
}
