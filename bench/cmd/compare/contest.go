package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"waypost/bench/internal/rig"
	"waypost/bench/load"
)

const (
	patience       = 10 * time.Minute
	ingestPatience = 2 * time.Minute
	ingestedMetric = "waypost_origin_clicks_total"
	droppedMetric  = "waypost_edge_clicks_dropped_total"
)

type workload string

const newConnection workload = "new-connection"

// server is one side of the contest.
type server struct {
	name string
	addr string
	pid  int
}

// contest is an edge and nginx that hold the same links and take turns on one core.
type contest struct {
	opts          *options
	links         []load.Link
	serve         *rig.Serve
	edge          *rig.Edge
	nginx         *rig.Nginx
	waypost, peer server
	bootstrap     time.Duration
	// seed changes with each pair of rounds, so that no cache has seen the same clicks before.
	seed uint64
	// clicks counts the edge's redirects, warm-ups included.
	clicks int64
}

func newContest(ctx context.Context, r *rig.Rig, opts *options, cpus cores, serve *rig.Serve, links []load.Link) (*contest, error) {
	c := &contest{opts: opts, links: workloadOf(links), serve: serve}

	// A restart is the sure way to pin PostgreSQL's processes too.
	if err := serve.Stop(); err != nil {
		return nil, err
	}
	serve.CPUs = cpus.load
	if err := errors.Join(serve.Start(ctx), pinSelf(cpus.load)); err != nil {
		return nil, err
	}
	if err := awaitQuiet(ctx, serve.PID()); err != nil {
		return nil, err
	}

	var err error
	start := time.Now()
	if c.edge, err = r.Edge(ctx, serve.API, rig.Options{Launch: rig.Launch{CPUs: cpus.server}}); err != nil {
		return nil, err
	}
	if err := c.edge.Await(ctx, patience, func() error { return rig.Ready(ctx, c.edge.Addr) }); err != nil {
		return nil, err
	}
	c.bootstrap = time.Since(start)
	if err := awaitQuiet(ctx, c.edge.PID()); err != nil {
		return nil, err
	}
	if c.nginx, err = r.Nginx(ctx, c.links, rig.Launch{CPUs: cpus.server}); err != nil {
		return nil, err
	}
	c.waypost = server{name: "waypost", addr: c.edge.Addr, pid: c.edge.PID()}
	c.peer = server{name: "nginx", addr: c.nginx.Addr, pid: c.nginx.WorkerPID}
	runtime.GC() // Now rather than during a round.
	return c, nil
}

// workloadOf drops the codes that nginx's map cannot tell from an earlier one, and
// shuffles the rest so that popular links are not neighbours in either server's memory.
func workloadOf(links []load.Link) []load.Link {
	seen := make(map[string]bool, len(links))
	kept := make([]load.Link, 0, len(links))
	for _, l := range links {
		if folded := strings.ToLower(l.Code); !seen[folded] {
			seen[folded] = true
			kept = append(kept, l)
		}
	}
	rand.New(rand.NewPCG(1, 0)).Shuffle(len(kept), func(i, j int) { kept[i], kept[j] = kept[j], kept[i] })
	return kept
}

// awaitQuiet waits out background work, such as compaction after a bootstrap.
func awaitQuiet(ctx context.Context, pid int) error {
	const window = 500 * time.Millisecond
	return rig.Await(ctx, patience, func() error {
		before, beforeErr := rig.UsageOf(pid)
		time.Sleep(window)
		after, afterErr := rig.UsageOf(pid)
		if used := after.CPU - before.CPU; used > window/10 {
			return fmt.Errorf("process %d still uses %s of CPU in %s", pid, used, window)
		}
		return errors.Join(beforeErr, afterErr)
	})
}

// sample is one round on one server.
type sample struct {
	*load.Result
	cpu time.Duration
}

func (s sample) microseconds() float64 { return float64(s.cpu.Microseconds()) / float64(s.Answers()) }

// outcome holds the timed rounds of a workload, in pairs that shared a seed.
type outcome struct {
	workload      workload
	waypost, peer []sample
}

func (c *contest) measure(ctx context.Context, w workload) (outcome, error) {
	o := outcome{workload: w}
	for round := range c.opts.Rounds + 1 {
		c.seed++
		ours, err := c.round(ctx, c.waypost, w)
		if err != nil {
			return o, err
		}
		theirs, err := c.round(ctx, c.peer, w)
		if err != nil {
			return o, err
		}
		label := "warm-up"
		if round > 0 {
			label = fmt.Sprintf("round %d", round)
			o.waypost, o.peer = append(o.waypost, ours), append(o.peer, theirs)
		}
		fmt.Printf("%s, %s: waypost %.2f µs, nginx %.2f µs\n", w, label, ours.microseconds(), theirs.microseconds())
	}
	return o, nil
}

// round stops the edge's clock only once its clicks are ingested. That charges it for
// sending them all, and leaves the load's core free for the next round.
func (c *contest) round(ctx context.Context, s server, w workload) (sample, error) {
	before, err := rig.UsageOf(s.pid)
	if err != nil {
		return sample{}, err
	}
	result, err := load.Run(ctx, load.Config{
		Addr:               s.addr,
		Links:              c.links,
		Distribution:       c.opts.Codes,
		Seed:               c.seed,
		Connections:        c.opts.Connections,
		ConnectionPerClick: w == newConnection,
		Duration:           c.opts.Duration,
	})
	if err != nil {
		return sample{}, err
	}
	if err := errors.Join(result.Err(), ctx.Err()); err != nil {
		return sample{}, fmt.Errorf("%s: %w", s.name, err)
	}
	if result.Statuses[http.StatusFound] != result.Answers() {
		return sample{}, fmt.Errorf("%s: want only 302s, got %v", s.name, result.Statuses)
	}
	if s == c.waypost {
		c.clicks += result.Answers()
		if err := c.awaitIngest(ctx); err != nil {
			return sample{}, err
		}
	}
	after, err := rig.UsageOf(s.pid)
	return sample{Result: result, cpu: after.CPU - before.CPU}, err
}

func (c *contest) profile(ctx context.Context, w workload, path string) error {
	c.seed++
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		_, err := c.round(ctx, c.waypost, w)
		return err
	})
	group.Go(func() error {
		profile, err := c.edge.CPUProfile(ctx, c.opts.Duration)
		if err != nil {
			return err
		}
		return os.WriteFile(path, profile, 0o600)
	})
	return group.Wait()
}

func (c *contest) awaitIngest(ctx context.Context) error {
	return c.serve.Await(ctx, ingestPatience, func() error {
		ingested, err := c.serve.Metric(ctx, ingestedMetric)
		if err == nil && ingested < c.clicks {
			time.Sleep(100 * time.Millisecond) // Scraping takes CPU from the ingest.
			return fmt.Errorf("only %d of %d clicks were ingested", ingested, c.clicks)
		}
		return err
	})
}

// verifyClicks fails unless every redirect was counted exactly once.
func (c *contest) verifyClicks(ctx context.Context) error {
	ingested, ingestedErr := c.serve.Metric(ctx, ingestedMetric)
	dropped, droppedErr := c.edge.Metric(ctx, droppedMetric)
	if err := errors.Join(ingestedErr, droppedErr); err != nil {
		return err
	}
	if ingested != c.clicks || dropped != 0 {
		return fmt.Errorf("of %d redirects, %d were ingested as clicks and %d dropped", c.clicks, ingested, dropped)
	}
	return nil
}
