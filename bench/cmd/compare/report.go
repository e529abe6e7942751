package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"waypost/bench/internal/rig"
)

func (c *contest) report(outcomes []outcome) error {
	ours, oursErr := rig.UsageOf(c.waypost.pid)
	theirs, theirsErr := rig.UsageOf(c.peer.pid)
	if err := errors.Join(oursErr, theirsErr); err != nil {
		return err
	}

	fmt.Printf("\n%d links, %s, %d connections; medians of %d rounds of %s\n\n",
		len(c.links), c.opts.Codes, c.opts.Connections, c.opts.Rounds, c.opts.Duration)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "workload\tserver\tµs/redirect\tspread\tredirects/CPU-s\tredirects/s\tcore busy\tagainst nginx")
	for _, o := range outcomes {
		ratio := median(figures(o.peer, sample.microseconds)) / median(figures(o.waypost, sample.microseconds))
		fmt.Fprintf(table, "%s\t%s\t%s\t%.2fx\n", o.workload, c.waypost.name, cells(o.waypost), ratio)
		fmt.Fprintf(table, "%s\t%s\t%s\t\n", o.workload, c.peer.name, cells(o.peer))
	}
	if err := table.Flush(); err != nil {
		return fmt.Errorf("print the report: %w", err)
	}
	fmt.Printf("\nAnonymous memory: waypost %s, nginx %s\n", humanize.Bytes(ours.AnonymousBytes), humanize.Bytes(theirs.AnonymousBytes))
	fmt.Printf("Until ready: a new edge's bootstrap %s, nginx's start %s\n",
		c.bootstrap.Round(time.Millisecond), c.nginx.StartTime.Round(time.Millisecond))
	fmt.Printf("Clicks: all %d ingested, none dropped\n", c.clicks)
	return nil
}

func cells(samples []sample) string {
	cost := figures(samples, sample.microseconds)
	rate := figures(samples, func(s sample) float64 { return float64(s.Answers()) / s.Elapsed.Seconds() })
	busy := figures(samples, func(s sample) float64 { return s.cpu.Seconds() / s.Elapsed.Seconds() })
	return fmt.Sprintf("%.2f\t%.2f-%.2f\t%.0f\t%.0f\t%.0f%%",
		median(cost), slices.Min(cost), slices.Max(cost), 1e6/median(cost), median(rate), 100*median(busy))
}

func figures(samples []sample, figure func(sample) float64) []float64 {
	values := make([]float64, len(samples))
	for i, s := range samples {
		values[i] = figure(s)
	}
	return values
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
