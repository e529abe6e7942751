package e2e_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"waypost/bench/internal/rig"
)

func TestLocationIsTheDestinationByteForByte(t *testing.T) {
	for _, url := range []string{
		"https://example.com/app?ref=a%3D1%26b%3D2",
		"https://example.com/c%2B%2B.png?k=a%2fb",
		"https://example.com/?red+blue",
		"https://example.com/?print#p2",
		"https://example.com/?t=b&t=a",
		"https://example.com/" + strings.Repeat("x", 4980),
		"mailto:a@example.com?body=x%0D%0Ay",
		"tel:+15555550100",
	} {
		l := create(t, shared.API, rig.Fields{"url": url})
		assert.Equal(t, url, l.URL)
		shared.expect(t, visit{target: l.Code}, found(url))
	}
}

func TestDestinationsAreWrittenAsABrowserWould(t *testing.T) {
	for typed, want := range map[string]string{
		"https://example.com/a b/c%20d": "https://example.com/a%20b/c%20d",
		"https://bücher.example/":       "https://xn--bcher-kva.example/",
		"example.com/a":                 "https://example.com/a",
	} {
		shared.expect(t, visit{target: create(t, shared.API, rig.Fields{"url": typed}).Code}, found(want))
	}
}

func TestQueryForwarding(t *testing.T) {
	for _, c := range []struct {
		url, query, want string
		forward          bool
	}{
		{"https://example.com/#top", "?x=1", "https://example.com/?x=1#top", true},
		{"https://example.com/?ref=owner", "?ref=blog&x=1", "https://example.com/?ref=owner&x=1", true},
		{"https://example.com/", "?k=a%2fb+c", "https://example.com/?k=a%2fb+c", true},
		{"https://example.com/", "?x=1", "https://example.com/", false},
	} {
		l := create(t, shared.API, rig.Fields{"url": c.url, "forward_query": c.forward})
		shared.expect(t, visit{target: l.Code + c.query}, found(c.want))
	}
}

func TestPastedCodesArriveInOneHop(t *testing.T) {
	alias := newAlias()
	l := create(t, shared.API, rig.Fields{"url": "https://example.com/menu", "alias": alias})
	for _, target := range []string{alias + ".", alias + "/", alias + ")", strings.ToUpper(alias), alias + "?fbclid=a"} {
		shared.expect(t, visit{target: target}, found(l.URL))
	}
}

func TestBrowsersKeepOnlyWhatCannotEnd(t *testing.T) {
	for _, c := range []struct {
		fields       rig.Fields
		status       int
		cacheControl string
	}{
		{rig.Fields{}, http.StatusFound, "private, no-store"},
		{rig.Fields{"redirect_status": 301}, http.StatusMovedPermanently, "max-age=60"},
		{rig.Fields{"redirect_status": 301, "expires_at": "2100-01-01T00:00:00Z"}, http.StatusMovedPermanently, "private, no-store"},
	} {
		c.fields["url"] = "https://example.com/"
		got, header, err := visit{target: create(t, shared.API, c.fields).Code}.send(shared.EdgeAddr)
		require.NoError(t, err)
		assert.Equal(t, c.status, got.status)
		assert.Equal(t, c.cacheControl, header.Get("Cache-Control"))
	}
}

func TestLargeHeaders(t *testing.T) {
	l := create(t, shared.API, rig.Fields{"url": "https://example.com/"})
	with := func(cookieBytes int) visit {
		return visit{target: l.Code, headers: map[string]string{
			"Cookie":  "a=" + strings.Repeat("x", cookieBytes),
			"Referer": "https://example.org/" + strings.Repeat("x", 3000),
		}}
	}
	shared.expect(t, with(16_000), found(l.URL))
	shared.expect(t, with(28_000), found(l.URL))
	shared.expect(t, with(33_000), answer{status: http.StatusRequestHeaderFieldsTooLarge})
}

func TestOnlyPeopleCountAsClicks(t *testing.T) {
	const (
		mastodon = "http.rb/5.1.1 (Mastodon/4.2.10; +https://social.example/)"
		cubot    = "Mozilla/5.0 (Linux; Android 13; CUBOT X1) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/120.0.0.0 Mobile Safari/537.36"
	)
	for name, c := range map[string]struct {
		visit visit
		times int
		want  rig.Stats
	}{
		"preview":  {visit{headers: map[string]string{"User-Agent": mastodon}}, 500, rig.Stats{Clicks: 3, Bots: 500}},
		"HEAD":     {visit{method: http.MethodHead}, 2, rig.Stats{Clicks: 3, Bots: 2}},
		"prefetch": {visit{headers: map[string]string{"Sec-Purpose": "prefetch"}}, 2, rig.Stats{Clicks: 3, Bots: 2}},
		"phone":    {visit{headers: map[string]string{"User-Agent": cubot}}, 2, rig.Stats{Clicks: 5}},
	} {
		t.Run(name, func(t *testing.T) {
			l := create(t, shared.API, rig.Fields{"url": "https://example.com/"})
			c.visit.target = l.Code
			require.NoError(t, inParallel(c.times, 8, func(i int) error { return c.visit.gets(shared.edges()[i%2], found(l.URL)) }))
			require.NoError(t, inParallel(3, 1, func(i int) error { return visit{target: l.Code}.gets(shared.edges()[i%2], found(l.URL)) }))
			awaitStats(t, shared.API, l.Code, c.want)
		})
	}
}
