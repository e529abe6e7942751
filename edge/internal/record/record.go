// Package record gathers clicks in memory and seals them into batches.
package record

import (
	"context"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sys/cpu"

	"waypost/edge/internal/spool"
	"waypost/shared/clicks"
)

const (
	sealInterval = 100 * time.Millisecond
	// segmentSize is when a shard starts another segment, so that any segment fits a batch.
	segmentSize = 256 << 10
	// maxSegments caps what a shard holds if sealing falls behind: about a million clicks.
	maxSegments = 64
)

// Recorder is safe for concurrent use.
type Recorder struct {
	shards  []shard
	send    func(spool.Batch)
	dropped prometheus.Counter
	last    clicks.BatchID // touched only by Run
	sealed  atomic.Int64
}

// A shard is one core's buffer, so that clicks on one link meet at no lock.
type shard struct {
	mu sync.Mutex
	// segments is never empty, and its last one is being written.
	segments []*clicks.Segment
	spare    *clicks.Segment
	_        cpu.CacheLinePad
}

// New returns a recorder that gives each batch to send, which must not wait.
func New(send func(spool.Batch), dropped prometheus.Counter) *Recorder {
	r := &Recorder{
		shards: make([]shard, runtime.GOMAXPROCS(0)), send: send, dropped: dropped,
		last: clicks.BatchID{Boot: rand.Int64()},
	}
	for i := range r.shards {
		r.shards[i].segments, r.shards[i].spare = []*clicks.Segment{{}}, &clicks.Segment{}
	}
	return r
}

// Record keeps a copy of c. Callers that pass different lanes rarely share a lock.
func (r *Recorder) Record(lane uint64, c *clicks.Click) {
	s := &r.shards[lane%uint64(len(r.shards))]
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.segments[len(s.segments)-1].Size() >= segmentSize {
		if len(s.segments) == maxSegments {
			r.dropped.Inc()
			return
		}
		s.segments = append(s.segments, &clicks.Segment{})
	}
	s.segments[len(s.segments)-1].Add(c)
}

// Sealed returns how many clicks have been put into batches.
func (r *Recorder) Sealed() int64 { return r.sealed.Load() }

// Run seals what was recorded every 100 ms, and once more when ctx ends.
func (r *Recorder) Run(ctx context.Context) {
	defer r.seal()
	ticker := time.NewTicker(sealInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			r.seal()
		case <-ctx.Done():
			return
		}
	}
}

func (r *Recorder) seal() {
	var taken []*clicks.Segment
	for i := range r.shards {
		s := &r.shards[i]
		s.mu.Lock()
		if s.segments[0].Len() > 0 {
			taken = append(taken, s.segments...)
			s.spare.Reset() // sealed last time, so its memory is free again
			s.spare, s.segments = s.segments[0], []*clicks.Segment{s.spare}
		}
		s.mu.Unlock()
	}
	for len(taken) > 0 {
		n, size, count := 0, 0, 0
		for ; n < len(taken) && size+taken[n].Size() <= clicks.MaxSegmentBytes; n++ {
			size += taken[n].Size()
			count += taken[n].Len()
		}
		r.last.Number++
		r.sealed.Add(int64(count))
		r.send(spool.Batch{Data: clicks.Seal(r.last, taken[:n]), Clicks: count})
		taken = taken[n:]
	}
}
