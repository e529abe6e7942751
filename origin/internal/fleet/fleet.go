// Package fleet knows what the edges say about themselves. Reports pass through Postgres,
// so every origin sees every edge.
package fleet

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"waypost/origin/internal/store"
	"waypost/shared/node"
	"waypost/shared/pace"
)

const (
	recordEvery = 250 * time.Millisecond
	// spacing bounds the writes and reads that callers who wait can cause.
	spacing = 100 * time.Millisecond
	// maxGap is the longest pause in recording that cannot make a live edge look silent.
	maxGap = 2 * time.Second
	// lastRecordTimeout gives the reports in hand at a shutdown their chance.
	lastRecordTimeout = time.Second
	// maxBoots bounds the memory that one token can take. The boot last heard longest ago gives way.
	maxBoots = 64
)

// Fleet records reports and answers from them.
type Fleet struct {
	store *store.Store
	// record's result is when it began.
	record *pace.Shared[time.Time]
	survey *pace.Shared[store.Survey]
	// recorded is when the last write began, if it succeeded. Only the running one touches it.
	recorded time.Time

	ending   chan struct{}
	endWaits func()

	mu sync.Mutex
	// waiting holds the latest report of each boot of each edge, in the order they came.
	waiting map[node.ID][]store.Received
}

// New returns a Fleet that answers while Run runs.
func New(st *store.Store) *Fleet {
	f := &Fleet{store: st, waiting: map[node.ID][]store.Received{}, ending: make(chan struct{})}
	f.record, f.survey = pace.NewShared(spacing, f.write), pace.NewShared(spacing, f.read)
	f.endWaits = sync.OnceFunc(func() { close(f.ending) })
	return f
}

// Run records reports until ctx ends.
func (f *Fleet) Run(ctx context.Context) {
	var parts sync.WaitGroup
	parts.Go(func() { f.record.Run(ctx) })
	parts.Go(func() { f.survey.Run(ctx) })
	for f.record.Kick(); pace.Sleep(ctx, recordEvery); {
		f.record.Kick()
	}
	parts.Wait()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastRecordTimeout)
	defer cancel()
	_, _ = f.write(ctx)
}

// EndWaits makes those who wait, now or later, take the answer as it stands.
func (f *Fleet) EndWaits() { f.endWaits() }

// Report takes an edge's report. It does not wait for Postgres.
func (f *Fleet) Report(edge node.ID, r node.Report) {
	f.mu.Lock()
	defer f.mu.Unlock()
	others := slices.DeleteFunc(f.waiting[edge], func(w store.Received) bool { return w.Boot == r.Boot })
	if len(others) == maxBoots {
		others = slices.Delete(others, 0, 1)
	}
	f.waiting[edge] = append(others, store.Received{Edge: edge, Report: r, At: time.Now()})
}

func (f *Fleet) write(ctx context.Context) (time.Time, error) {
	f.mu.Lock()
	began, reports := time.Now(), slices.Concat(slices.Collect(maps.Values(f.waiting))...)
	f.mu.Unlock()
	if err := f.store.RecordReports(ctx, reports, began.Sub(f.recorded) > maxGap); err != nil {
		f.recorded = time.Time{}
		return began, err
	}
	f.recorded = began
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, r := range reports {
		f.waiting[r.Edge] = slices.DeleteFunc(f.waiting[r.Edge], func(w store.Received) bool { return w == r })
		if len(f.waiting[r.Edge]) == 0 {
			delete(f.waiting, r.Edge)
		}
	}
	return began, nil
}

// read returns a survey that closely follows a write, so that any gap in this origin's
// recording shows in it.
func (f *Fleet) read(ctx context.Context) (store.Survey, error) {
	for {
		began, err := f.record.Wait(ctx)
		if err != nil {
			return store.Survey{}, err
		}
		if v, err := f.store.Survey(ctx); err != nil || time.Since(began) <= maxGap {
			return v, err
		}
	}
}

// watch passes surveys to settled until it is content, fails, or the wait is over.
func (f *Fleet) watch(ctx context.Context, wait time.Duration, settled func(store.Survey) (bool, error)) error {
	for deadline := time.Now().Add(wait); ; {
		callCtx, cancel := context.WithTimeout(ctx, store.CallTimeout)
		v, err := f.survey.Wait(callCtx)
		cancel()
		if err != nil {
			return err
		}
		if done, err := settled(v); done || err != nil || time.Now().After(deadline) {
			return err
		}
		select {
		case <-f.ending:
			return nil
		default:
		}
	}
}
