// Package report tells the origin how an edge is doing, and above all which changes are
// in effect on it, which is what proves a takedown.
package report

import (
	"context"
	"time"

	"waypost/edge/internal/mirror"
	"waypost/shared/feed"
	"waypost/shared/node"
	"waypost/shared/pace"
)

const (
	// checkInterval bounds both the delay of a proof and the rate of reports.
	checkInterval = 200 * time.Millisecond
	// settleTimeout keeps an edge with a slow disk from passing for disconnected.
	settleTimeout = time.Second
	// goodbyeTimeout is how long a stopping edge tries to say so.
	goodbyeTimeout = time.Second
)

// Reporter reports while Run runs.
type Reporter struct {
	Mirror *mirror.Mirror
	// Gather returns a report with all but what the mirror knows and the rate.
	Gather func() node.Report
	Send   func(context.Context, node.Report) error

	last   node.Report
	lastAt time.Time
	// durable is the last applied position that reached the disk.
	durable feed.Position
}

// Run reports until ctx ends, and once more then. A report that fails is not repeated:
// the next one says more, and the follower logs the outage.
func (r *Reporter) Run(ctx context.Context) {
	r.lastAt = time.Now()
	for pace.Sleep(ctx, checkInterval) {
		next := r.compose()
		if next.AppliedNumber != r.last.AppliedNumber || next.AppliedEpoch != r.last.AppliedEpoch ||
			next.State != r.last.State || time.Since(r.lastAt) > node.ReportInterval-checkInterval {
			r.send(ctx, next)
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), goodbyeTimeout)
	defer cancel()
	last := r.compose()
	last.Leaving = true
	r.send(ctx, last)
}

func (r *Reporter) compose() node.Report {
	report, status := r.Gather(), r.Mirror.Status()
	report.State, report.Links, report.ReplicaBytes = r.Mirror.State(), status.Links, status.Bytes
	report.AppliedEpoch, report.AppliedNumber = status.Applied.Epoch, status.Applied.Number
	report.RedirectsPerSecond = float64(report.Redirects-r.last.Redirects) / max(time.Since(r.lastAt), time.Millisecond).Seconds()
	return report
}

func (r *Reporter) send(ctx context.Context, report node.Report) {
	r.last, r.lastAt = report, time.Now()
	// A change that a restart would undo proves no takedown.
	if r.Mirror.Settle(settleTimeout) {
		r.durable = feed.Position{Epoch: report.AppliedEpoch, Number: report.AppliedNumber}
	}
	report.AppliedEpoch, report.AppliedNumber = r.durable.Epoch, r.durable.Number
	_ = r.Send(ctx, report)
}
