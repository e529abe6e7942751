// Command compare measures a Waypost edge against nginx doing the same job, in one run.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"waypost/bench/internal/rig"
	"waypost/bench/load"
)

type options struct {
	Waypost     string            `default:"bin/waypost" type:"existingfile" help:"The binary to measure."`
	Links       int               `default:"1000000" help:"How many links to create."`
	Workloads   []workload        `default:"keep-alive,new-connection" enum:"keep-alive,new-connection" help:"What to time: ${enum}."`
	Codes       load.Distribution `default:"zipf" enum:"zipf,uniform" help:"How clicks spread over the links: ${enum}."`
	Connections int               `default:"128" help:"Requests in flight."`
	Rounds      int               `default:"9" help:"Timed rounds for each server and workload."`
	Duration    time.Duration     `default:"3s" help:"The length of a round, and of a warm-up."`
	Data        string            `type:"path" placeholder:"DIR" help:"Keep the seeded installation here, and reuse it if it is there."`
	CPUProfile  string            `name:"cpuprofile" type:"path" placeholder:"FILE" help:"Profile the edge during an extra round of the first workload."`
}

// Validate is called by kong.
func (o *options) Validate() error {
	if o.Links < 1 || o.Rounds < 1 || o.Connections < 1 || len(o.Workloads) == 0 {
		return errors.New("--links, --rounds, --connections and --workloads each need at least one")
	}
	if o.Duration < time.Second {
		return errors.New("--duration must be at least 1s, since CPU time is counted in steps of 10 ms")
	}
	return nil
}

func main() {
	var opts options
	cli := kong.Parse(&opts, kong.Description("Measure a Waypost edge against nginx. Needs Linux, two cores, nginx and taskset."))
	cli.FatalIfErrorf(run(&opts))
}

func run(opts *options) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	cores, err := chooseCores()
	if err != nil {
		return err
	}
	r, err := rig.New(opts.Waypost)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.Close()) }()

	serve, links, err := install(ctx, r, opts)
	if err != nil {
		return err
	}
	c, err := newContest(ctx, r, opts, cores, serve, links)
	if err != nil {
		return err
	}
	var outcomes []outcome
	for _, w := range opts.Workloads {
		o, err := c.measure(ctx, w)
		if err != nil {
			return fmt.Errorf("%s: %w", w, err)
		}
		outcomes = append(outcomes, o)
	}
	if opts.CPUProfile != "" {
		if err := c.profile(ctx, opts.Workloads[0], opts.CPUProfile); err != nil {
			return fmt.Errorf("profile the edge: %w", err)
		}
	}
	if err := c.verifyClicks(ctx); err != nil {
		return err
	}
	return c.report(outcomes)
}
