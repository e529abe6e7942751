// Command load sends browser-shaped clicks to a redirect server and reports what came back.
package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"waypost/bench/load"
)

type options struct {
	Links          *os.File          `arg:"" help:"File with a link per line: a code and, optionally, a tab and the expected Location. - is standard input."`
	Addr           string            `default:"127.0.0.1:8080" help:"The server's host and port."`
	Host           string            `help:"The Host header, if not the address."`
	Codes          load.Distribution `default:"zipf" enum:"zipf,uniform" help:"How clicks spread over the links: ${enum}."`
	Seed           uint64            `default:"1" help:"Seed for the order of clicks."`
	Connections    int               `default:"128" help:"The most requests in flight."`
	NewConnections bool              `help:"Open a connection for each click."`
	Rate           int               `help:"Requests per second, with latency counted from when each was due. By default each follows the last answer."`
	Duration       time.Duration     `default:"5s" help:"How long to send."`
	Timeout        time.Duration     `default:"10s" help:"How long to wait for an answer."`
	AllowRemote    bool              `help:"Allow a server that is not on loopback. Use it only on your own."`
	Portable       bool              `help:"Use a goroutine per connection instead of epoll."`
}

func main() {
	var opts options
	cli := kong.Parse(&opts, kong.Description("Send clicks to a redirect server. Fails if any gets a wrong answer or none."))
	cli.FatalIfErrorf(run(&opts))
}

func run(opts *options) error {
	links, err := load.ReadLinks(opts.Links)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	result, err := load.Run(ctx, load.Config{
		Addr:               opts.Addr,
		Host:               opts.Host,
		Links:              links,
		Distribution:       opts.Codes,
		Seed:               opts.Seed,
		Connections:        opts.Connections,
		ConnectionPerClick: opts.NewConnections,
		Rate:               opts.Rate,
		Duration:           opts.Duration,
		Timeout:            opts.Timeout,
		AllowRemote:        opts.AllowRemote,
		Portable:           opts.Portable,
	})
	if errors.Is(err, load.ErrNotLoopback) {
		return fmt.Errorf("%w; pass --allow-remote if the server is yours", err)
	} else if err != nil {
		return err
	}

	fmt.Printf("%d answers in %s, %.0f/s\n",
		result.Answers(), result.Elapsed.Round(time.Millisecond), float64(result.Answers())/result.Elapsed.Seconds())
	for _, status := range slices.Sorted(maps.Keys(result.Statuses)) {
		fmt.Printf("status %d: %d\n", status, result.Statuses[status])
	}
	fmt.Printf("latency: p50 %s, p90 %s, p99 %s, p99.9 %s, max %s\n",
		result.Latency(50), result.Latency(90), result.Latency(99), result.Latency(99.9), result.Latency(100))
	return result.Err()
}
