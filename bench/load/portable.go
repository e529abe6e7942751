package load

import (
	"context"
	"io"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"
)

// drivePortable runs a goroutine per connection.
func drivePortable(ctx context.Context, cfg *Config, addr netip.AddrPort, result *Result) error {
	plan := &schedule{cfg: cfg, start: time.Now()}
	var (
		clients sync.WaitGroup
		mu      sync.Mutex // Guards result.
	)
	var stream uint64
	for range cfg.Connections {
		stream++
		visits := newVisitor(cfg, stream)
		clients.Go(func() {
			c := client{cfg: cfg, addr: addr, received: make([]byte, maxAnswerBytes)}
			defer c.hangUp()
			var request []byte
			for due, ok := plan.await(ctx); ok; due, ok = plan.await(ctx) {
				var l *Link
				request, l = visits.next(request)
				a, err := c.exchange(request)
				latency := time.Since(due)

				mu.Lock()
				if err != nil {
					result.addError(err)
				} else {
					result.addAnswer(l, a, latency)
				}
				mu.Unlock()

				if err != nil {
					c.hangUp()
					time.Sleep(retryPause)
				} else if a.closing || cfg.ConnectionPerClick {
					_, _ = io.Copy(io.Discard, c.conn) // The server closes first, or the deadline passes.
					c.hangUp()
				}
			}
		})
	}
	clients.Wait()
	if ctx.Err() == nil {
		result.Unsent = plan.total() - plan.sent.Load()
	}
	return nil
}

// schedule tells clients when to send.
type schedule struct {
	cfg   *Config
	start time.Time
	// claimed and sent count the turns of an open loop.
	claimed, sent atomic.Int64
}

func (s *schedule) total() int64 { return int64(s.cfg.Duration.Seconds() * float64(s.cfg.Rate)) }

// await blocks until the next request is due and returns when that was, or false at the end.
func (s *schedule) await(ctx context.Context) (time.Time, bool) {
	now := time.Now()
	if s.cfg.Rate == 0 {
		return now, ctx.Err() == nil && now.Sub(s.start) < s.cfg.Duration
	}
	// A backlog holds the worst latencies, so it gets one timeout past the end to clear.
	turn := s.claimed.Add(1) - 1
	if turn >= s.total() || now.Sub(s.start) > s.cfg.Duration+s.cfg.Timeout {
		return now, false
	}
	due := s.start.Add(time.Duration(float64(turn) / float64(s.cfg.Rate) * float64(time.Second)))
	select {
	case <-ctx.Done():
	case <-time.After(due.Sub(now)):
	}
	s.sent.Add(1)
	return due, ctx.Err() == nil
}

// client is one connection at a time, dialled when needed.
type client struct {
	cfg      *Config
	addr     netip.AddrPort
	conn     net.Conn
	received []byte
}

func (c *client) exchange(request []byte) (answer, error) {
	deadline := time.Now().Add(c.cfg.Timeout)
	if c.conn == nil {
		dialer := net.Dialer{Deadline: deadline, KeepAlive: -1}
		conn, err := dialer.Dial("tcp", c.addr.String())
		if err != nil {
			return answer{}, err
		}
		c.conn = conn
	}
	if err := c.conn.SetDeadline(deadline); err != nil {
		return answer{}, err
	}
	if _, err := c.conn.Write(request); err != nil {
		return answer{}, err
	}
	for filled := 0; ; {
		n, err := c.conn.Read(c.received[filled:])
		if err != nil {
			return answer{}, err
		}
		filled += n
		if a, whole, err := parseAnswer(c.received[:filled]); whole || err != nil {
			return a, err
		}
	}
}

func (c *client) hangUp() {
	if c.conn != nil {
		_ = c.conn.Close()
		c.conn = nil
	}
}
