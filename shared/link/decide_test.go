package link_test

import (
	"flag"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"waypost/shared/link"
)

// TestMain fixes the seed of the property tests; -rapid.seed still overrides it.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

func TestDecide(t *testing.T) {
	const url, cacheable = "https://example.com/c%2B%2B.png?k=a%2fb", "max-age=60"
	now := time.Date(2030, 5, 1, 9, 0, 0, 0, time.UTC)
	soon := now.Add(time.Microsecond)
	for name, c := range map[string]struct {
		link   link.Link
		state  link.State
		status int
		cache  string
	}{
		"302":                      {link.Link{Status: 302}, link.Active, 302, link.NoStore},
		"301":                      {link.Link{Status: 301}, link.Active, 301, cacheable},
		"307":                      {link.Link{Status: 307}, link.Active, 307, cacheable},
		"308":                      {link.Link{Status: 308}, link.Active, 308, cacheable},
		"about to expire":          {link.Link{Status: 301, ExpiresAt: soon}, link.Active, 301, link.NoStore},
		"at its expiry":            {link.Link{Status: 301, ExpiresAt: now}, link.Cooling, 410, link.NoStore},
		"expiry with an offset":    {link.Link{Status: 302, ExpiresAt: time.Date(2030, 5, 1, 12, 0, 0, 0, time.FixedZone("", 3*3600))}, link.Cooling, 410, link.NoStore},
		"about to start":           {link.Link{Status: 301, StartsAt: soon}, link.Scheduled, 404, link.NoStore},
		"at its start":             {link.Link{Status: 302, StartsAt: now}, link.Active, 302, link.NoStore},
		"deleted":                  {link.Link{Status: 301, Deleted: true}, link.Cooling, 410, link.NoStore},
		"deleted before its start": {link.Link{Status: 302, Deleted: true, StartsAt: soon}, link.Cooling, 410, link.NoStore},
	} {
		t.Run(name, func(t *testing.T) {
			c.link.URL = url
			answer := link.Decide(&c.link, link.Visit{Time: now, Query: "not=forwarded"}, []byte("the last location"))
			assert.Equal(t, c.state, c.link.StateAt(now))
			assert.Equal(t, c.status, answer.Status)
			assert.Equal(t, c.cache, answer.CacheControl)
			if c.state == link.Active {
				assert.Equal(t, url, string(answer.Location))
			} else {
				assert.Empty(t, answer.Location)
			}
		})
	}
}

func forward(destination, query string) string {
	l := link.Link{URL: destination, Status: 302, ForwardQuery: true}
	return string(link.Decide(&l, link.Visit{Query: query}, nil).Location)
}

func TestForwardQuery(t *testing.T) {
	const site = "https://example.com/"
	for _, c := range []struct{ owner, visitor, want string }{
		{"", "", ""},
		{"", "x=1", "?x=1"},
		{"#top", "x=1", "?x=1#top"},
		{"#/page?x=2", "x=1", "?x=1#/page?x=2"},
		{"?ref=owner", "ref=blog&x=1", "?ref=owner&x=1"},
		{"?ref=owner", "ref=blog", "?ref=owner"},
		{"?ref=owner", "r%65f=blog&ref", "?ref=owner"},
		{"?a+b=1", "a%20b=2", "?a+b=1"},
		{"?ref=owner", "Ref=blog", "?ref=owner&Ref=blog"},
		{"?print#p2", "print=no&t=b&t=a", "?print&t=b&t=a#p2"},
		{"?k=a%2fb", "q=a%3D1+%zz", "?k=a%2fb&q=a%3D1+%zz"},
		{"?", "x=1", "?x=1"},
		{"?a=1&", "x=1", "?a=1&x=1"},
		{"", "&&x=1&", "?x=1"},
		{"", "&", ""},
	} {
		assert.Equal(t, site+c.want, forward(site+c.owner, c.visitor), "%q visited with %q", c.owner, c.visitor)
	}
	assert.Equal(t, "mailto:a@example.com", forward("mailto:a@example.com", "bcc=b@example.com"))
}

func TestForwardingOnlyEverInsertsBeforeTheFragment(t *testing.T) {
	query := rapid.StringMatching(`[ab=&%+?16]{0,12}`)
	rapid.Check(t, func(t *rapid.T) {
		base := "https://example.com/" + query.Draw(t, "owner")
		location := forward(base+"#top", query.Draw(t, "visitor"))
		require.True(t, strings.HasPrefix(location, base) && strings.HasSuffix(location, "#top"), location)
	})
}

func TestDecideDoesNotAllocate(t *testing.T) {
	for _, forwards := range []bool{false, true} {
		l := link.Link{URL: "https://example.com/?ref=owner#top", Status: 302, ForwardQuery: forwards}
		var buf []byte
		assert.Zero(t, testing.AllocsPerRun(100, func() {
			buf = link.Decide(&l, link.Visit{Query: "ref=blog&x=a%20b"}, buf).Location
		}))
	}
}
