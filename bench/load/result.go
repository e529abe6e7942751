package load

import (
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

const maxLatency = time.Hour

// Result is what a run saw. Each request is in either Statuses or Errors.
type Result struct {
	Elapsed  time.Duration
	Statuses map[int]int64
	// Errors counts the requests that got no answer, by cause.
	Errors map[string]int64
	// Wrong counts the answers that were not a redirect to the expected destination.
	Wrong      int64
	FirstWrong string
	// Unsent counts the requests of an open loop that fell so far behind that they were given up.
	Unsent int64

	microseconds *hdrhistogram.Histogram
}

func newResult() *Result {
	return &Result{
		Statuses:     map[int]int64{},
		Errors:       map[string]int64{},
		microseconds: hdrhistogram.New(1, maxLatency.Microseconds(), 3),
	}
}

// Answers returns the number of answers, whatever their status.
func (r *Result) Answers() int64 { return r.microseconds.TotalCount() }

// Latency returns the given percentile, from 0 to 100, of the time to a whole answer.
func (r *Result) Latency(percentile float64) time.Duration {
	return time.Duration(r.microseconds.ValueAtPercentile(percentile)) * time.Microsecond
}

// Err returns nil if every request got the right answer, and otherwise says what went wrong.
func (r *Result) Err() error {
	var errs []error
	if r.Wrong > 0 {
		errs = append(errs, fmt.Errorf("%d wrong answers, the first: %s", r.Wrong, r.FirstWrong))
	}
	if len(r.Errors) > 0 {
		errs = append(errs, fmt.Errorf("requests without an answer: %v", r.Errors))
	}
	if r.Unsent > 0 {
		errs = append(errs, fmt.Errorf("%d requests were due but never sent", r.Unsent))
	}
	return errors.Join(errs...)
}

func (r *Result) addAnswer(l *Link, a answer, latency time.Duration) {
	r.Statuses[a.status]++
	_ = r.microseconds.RecordValue(min(max(latency, 0), maxLatency).Microseconds()) // In range, so it cannot fail.
	if l.Location == "" || a.status/100 == 3 && string(a.location) == l.Location {
		return
	}
	if r.Wrong++; r.Wrong == 1 {
		r.FirstWrong = fmt.Sprintf("/%s gave %d %q, not a redirect to %q", l.Code, a.status, a.location, l.Location)
	}
}

// addError files err under its cause alone, since addresses would give each its own entry.
func (r *Result) addError(err error) {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno
	} else if netErr, ok := errors.AsType[net.Error](err); ok && netErr.Timeout() {
		err = errTimeout
	} else if errors.Is(err, io.EOF) {
		err = errClosed
	}
	r.Errors[err.Error()]++
}
