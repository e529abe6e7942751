package web

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"waypost/edge/internal/feedtest"
	"waypost/shared/feed"
	"waypost/shared/link"
)

func TestRedirects(t *testing.T) {
	const (
		site           = "https://example.com/"
		never, aMinute = "private, no-store", "max-age=60"
	)
	past, future, long := time.Now().Add(-time.Hour), time.Now().Add(time.Hour), site+strings.Repeat("x", 5000)
	f := newFixture(t)
	for _, tc := range []struct {
		code              string
		link              link.Link
		request           string
		status            int
		location, caching string
	}{
		{"plain", link.Link{URL: site}, "GET /plain", 302, site, never},
		{"head", link.Link{URL: site}, "HEAD /head", 302, site, never},
		{"post", link.Link{URL: site}, "POST /post", 405, "", never},
		{"p301", link.Link{URL: site, Status: 301}, "GET /p301", 301, site, aMinute},
		{"p307", link.Link{URL: site, Status: 307}, "POST /p307", 307, site, aMinute},
		{"p308", link.Link{URL: site, Status: 308}, "GET /p308", 308, site, aMinute},
		{"ending", link.Link{URL: site, Status: 301, ExpiresAt: future}, "GET /ending", 301, site, never},
		{"early", link.Link{URL: site, StartsAt: future}, "GET /early", 404, "", never},
		{"expired", link.Link{URL: site, ExpiresAt: past}, "GET /expired", 410, "", never},
		{"deleted", link.Link{URL: site, Deleted: true}, "GET /deleted", 410, "", never},

		{"escapes", link.Link{URL: site + "c%2B%2B.png?k=a%2fb&r=a%3D1"}, "GET /escapes", 302, site + "c%2B%2B.png?k=a%2fb&r=a%3D1", never},
		{"query", link.Link{URL: site + "?t=b&t=a&red+blue#p2"}, "GET /query", 302, site + "?t=b&t=a&red+blue#p2", never},
		{"mail", link.Link{URL: "mailto:a@example.com?body=x%0D%0Ay"}, "GET /mail", 302, "mailto:a@example.com?body=x%0D%0Ay", never},
		{"long", link.Link{URL: long}, "GET /long", 302, long, never},
		{"ignore", link.Link{URL: site}, "GET /ignore?fbclid=a", 302, site, never},
		{"top", link.Link{URL: site + "#top", ForwardQuery: true}, "GET /top?x=1", 302, site + "?x=1#top", never},
		{"own", link.Link{URL: site + "?ref=owner", ForwardQuery: true}, "GET /own?ref=blog&x=1", 302, site + "?ref=owner&x=1", never},

		{"upper", link.Link{URL: site}, "GET /UPPER", 302, site, never},
		{"slash", link.Link{URL: site}, "GET /slash/", 302, site, never},
		{"dot", link.Link{URL: site}, "GET /Dot).", 302, site, never},
		{"Menu", link.Link{URL: site}, "GET /Menu", 302, site, never},
		{"café/a+b", link.Link{URL: site}, "GET /cafe%CC%81/a+b", 302, site, never},
		{"proxy", link.Link{URL: site}, "GET http://s.example.com/proxy", 302, site, never},
		{"other", link.Link{URL: site}, "GET /others", 404, "", never},
		{"dots", link.Link{URL: site}, "GET /a/../dots", 404, "", never},
		{"nul", link.Link{URL: site}, "GET /nul%00", 404, "", never},
		{"bad\uFFFD", link.Link{URL: site}, "GET /bad%FF", 404, "", never},
		{"raw\uFFFD", link.Link{URL: site}, "GET /raw\xff", 404, "", never},
	} {
		t.Run(tc.request, func(t *testing.T) {
			check := func(when string) {
				got := f.ask(t, tc.request)
				assert.Equal(t, tc.status, got.status, when)
				assert.Equal(t, tc.location, got.header.Get("Location"), when)
				assert.Equal(t, tc.caching, got.header.Get("Cache-Control"), when)
			}
			tc.link.Key = feedtest.Key(tc.code)
			f.origin.PutLink(tc.link)
			check("cold, and not yet pushed")
			f.warm(t, tc.link.Key)
			check("cached")
		})
	}
}

func TestHosts(t *testing.T) {
	f := newFixture(t)
	f.origin.PutDomain(feed.Domain{ID: 2, Host: "go.example"})
	f.origin.PutLink(link.Link{Key: link.Key{Domain: 2, Code: "menu"}, URL: "https://example.com/other"})
	for host, location := range map[string]string{
		"S.Example.COM.:443": menuURL, "localhost:8080": menuURL, "192.0.2.1": menuURL, "[::1]:80": menuURL,
		"go.example": "https://example.com/other", "unknown.example": "",
	} {
		got := f.ask(t, "GET /menu", "Host: "+host)
		assert.Equal(t, location, got.header.Get("Location"), host)
		assert.Equal(t, location == "", got.status == http.StatusNotFound, host)
	}
}

func TestNoAnswerOutlivesAChange(t *testing.T) {
	f := newFixture(t)
	require.Equal(t, 404, f.ask(t, "GET /new").status)
	f.origin.Put("new", menuURL)
	require.Equal(t, 302, f.ask(t, "GET /new").status)

	f.origin.Delete(feedtest.Key("menu"))
	require.NoError(t, f.mirror.ApplyPushed(f.origin.Page(0)))
	require.Equal(t, 410, f.ask(t, "GET /menu").status)
}

func TestWhatTheEdgeCannotKnowGets503(t *testing.T) {
	f := newFixture(t)
	f.origin.SetOutage(errors.New("origin down"))
	for line, status := range map[string]int{"GET /menu": 302, "GET /MENU.": 302, "GET /unknown": 503, "GET /-/readyz": 200} {
		got := f.ask(t, line)
		assert.Equal(t, status, got.status, line)
		assert.Equal(t, status == 503, got.header.Get("Retry-After") != "", line)
	}
}

func TestOnlyRedirectsAreRecordedAndOnlyPeopleAsPeople(t *testing.T) {
	f := newFixture(t)
	f.ask(t, "GET /unknown", "User-Agent: miss")
	f.ask(t, "GET /menu", "User-Agent: person")
	f.ask(t, "GET /MENU", "User-Agent: typist")
	f.ask(t, "HEAD /menu", "User-Agent: probe")
	f.ask(t, "GET /menu", "User-Agent: chrome", "sec-purpose: prefetch;prerender")
	f.ask(t, "GET /MENU", "User-Agent: safari", "X-Purpose: preview")
	automatic := map[string]bool{}
	for _, c := range f.clicks(t, 5) {
		automatic[c.UserAgent] = c.Automatic
	}
	require.Equal(t, map[string]bool{"person": false, "typist": false, "probe": true, "chrome": true, "safari": true}, automatic)
}

func TestHeaderLimit(t *testing.T) {
	f := newFixture(t)
	for size, status := range map[int]int{16 << 10: 302, 32 << 10: 302, 32<<10 + 1: 431, 100 << 10: 431} {
		cookie := "Cookie: " + strings.Repeat("x", size-len("Host: localhost\r\nCookie: \r\n"))
		assert.Equal(t, status, f.ask(t, "GET /menu", "Host: localhost", cookie).status, fmt.Sprint(size, " bytes"))
	}
}
