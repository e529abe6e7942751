package visitor

import (
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// spend counts how many of n attempts are allowed.
func spend(l *Limiter, addr string, now time.Time, n int) (allowed int) {
	for range n {
		if l.Allow(netip.MustParseAddr(addr), now) {
			allowed++
		}
	}
	return allowed
}

func TestAnAllowanceRefills(t *testing.T) {
	const addr = "203.0.113.9"
	l, a, now := NewLimiter(10), netip.MustParseAddr(addr), time.Now()
	assert.False(t, l.Exhausted(a, now))
	assert.Zero(t, l.buckets.Len(), "looking remembers nobody")
	assert.Equal(t, 19, spend(l, addr, now, 19))
	assert.False(t, l.Exhausted(a, now))
	assert.Equal(t, 1, spend(l, addr, now, 100), "looking spends nothing")
	assert.True(t, l.Exhausted(a, now))
	assert.False(t, l.Exhausted(a, now.Add(time.Second)))
	assert.Equal(t, 10, spend(l, addr, now.Add(time.Second), 100), "refusals leave no debt")
	assert.Equal(t, 20, spend(l, addr, now.Add(time.Hour), 100))
}

func TestWhoSharesAnAllowance(t *testing.T) {
	for _, c := range []struct {
		first, second string
		shared        bool
	}{
		{"203.0.113.9", "203.0.113.10", false},
		{"203.0.113.9", "::ffff:203.0.113.9", true},
		{"::ffff:203.0.113.9", "::ffff:203.0.113.10", false},
		{"2001:db8:0:2::1", "2001:db8:0:2:ffff::2", true},
		{"2001:db8:0:2::1", "2001:db8:0:3::1", false},
		{"fe80::1%a", "fe80::2%b", true},
	} {
		l, now := NewLimiter(1), time.Now()
		spend(l, c.first, now, 2)
		assert.Equal(t, c.shared, l.Exhausted(netip.MustParseAddr(c.second), now), "%+v", c)
	}
}

func TestZeroMeansNoLimit(t *testing.T) {
	l, now := NewLimiter(0), time.Now()
	assert.Equal(t, 1000, spend(l, "203.0.113.9", now, 1000))
	assert.False(t, l.Exhausted(netip.MustParseAddr("203.0.113.9"), now))
}

func TestACrowdNeitherGrowsTheLimiterNorFreesABusyScanner(t *testing.T) {
	l, now := NewLimiter(1), time.Now()
	scanner, next := netip.MustParseAddr("203.0.113.9"), netip.MustParseAddr("10.0.0.0")
	spend(l, scanner.String(), now, 2)
	for i := range maxVisitors + 2000 {
		next = next.Next()
		l.Allow(next, now)
		if i%1000 == 0 {
			assert.True(t, l.Exhausted(scanner, now))
		}
	}
	assert.Equal(t, maxVisitors, l.buckets.Len())
}

func TestConcurrentRequestsShareOneAllowance(t *testing.T) {
	l, now := NewLimiter(50), time.Now()
	var allowed atomic.Int64
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() { allowed.Add(int64(spend(l, "203.0.113.9", now, 100))) })
	}
	wg.Wait()
	assert.EqualValues(t, 100, allowed.Load())
}
