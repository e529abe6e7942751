package destination

import (
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func noneOurs(string, int) bool { return false }

func newChecker(t testing.TB, maxBytes int, schemes ...string) *Checker {
	t.Helper()
	c, err := NewChecker(maxBytes, schemes)
	require.NoError(t, err)
	return c
}

func TestKeptByteForByte(t *testing.T) {
	for _, raw := range []string{
		"https://example.com/app?ref=a%3D1%26b%3D2",
		"https://example.com/c%2B%2B.png?k=a%2fb",
		"https://example.com/?red+blue",
		"https://example.com/?print#p2",
		"https://example.com/?t=b&t=a",
		"https://example.com/?#",
		"https://example.com/100%",
		"https://example.com/@user?to=a@example.com",
		"http://[2001:db8::1]:8080/",
		"https://example.com/" + strings.Repeat("a", 5000),
		"mailto:a@example.com?body=x%0D%0Ay",
		"tel:+15555550100",
		"tel:123",
		"sms:+15555550100?body=hi",
		"zoommtg://zoom.example/join?confno=1",
	} {
		got, err := newChecker(t, 0, "ZoomMtg:").Check(raw, noneOurs)
		require.NoError(t, err, raw)
		assert.Equal(t, raw, got)
	}
}

func TestSerialisedAsABrowserWould(t *testing.T) {
	for raw, want := range map[string]string{
		"https://example.com/a b/c%20d":          "https://example.com/a%20b/c%20d",
		"https://bücher.example/":                "https://xn--bcher-kva.example/",
		"HTTPS://EXAMPLE.com:443":                "https://example.com/",
		" https://example.com/a/../b \n":         "https://example.com/b",
		"https://example.com/\r\nSet-Cookie: a":  "https://example.com/Set-Cookie:%20a",
		"https://example.com/a\x00\x7fb":         "https://example.com/a%00%7Fb",
		`https://example.com\@other.example/`:    "https://example.com/@other.example/",
		"mailto:a@example.com?subject=grüß dich": "mailto:a@example.com?subject=gr%C3%BC%C3%9F%20dich",

		"example.com":                       "https://example.com/",
		"example.com/a":                     "https://example.com/a",
		"example.com?to=a@example.org":      "https://example.com/?to=a@example.org",
		"example.com/?u=http://example.org": "https://example.com/?u=http://example.org",
		"Example.com:8443/a":                "https://example.com:8443/a",
		"localhost":                         "https://localhost/",
		"localhost:3000":                    "https://localhost:3000/",
		"//example.com":                     "https://example.com/",
		"192.0.2.1:8080/a":                  "https://192.0.2.1:8080/a",
		"[::1]:8080":                        "https://[::1]:8080/",
		"bücher.example/a":                  "https://xn--bcher-kva.example/a",
	} {
		got, err := newChecker(t, 0).Check(raw, noneOurs)
		require.NoError(t, err, raw)
		assert.Equal(t, want, got, raw)
	}
}

func TestRefused(t *testing.T) {
	for reason, inputs := range map[string][]string{
		"is empty":              {"", " \t\n"},
		"not valid UTF-8":       {"https://example.com/\xff"},
		"never allowed":         {"javascript:1", " JaVa\tScRiPt:alert(1)", "data:text/html,a", "file:///a", "vbscript:a", "blob:https://example.com/a"},
		"is not allowed":        {"ftp://example.com/", "intranet:8080", "user:secret@example.com", "view-source:https://example.com/"},
		"user name or password": {"https://a:b@example.com/", "https://example.com@other.example/", "https://:b@example.com", `https:\\a@example.com`, "//a@example.com", "sms://a@example.com"},
		"not a web address":     {"a@example.com", "/path", "./a.html", "../a", "hello", "hello.", "see example.com", "?a=b.c", "#a.b", "3.14", "42"},
		"has no host":           {"https://", "https:", "//", "http://:80/"},
		"host is not a valid":   {"https://exa mple.com/", "http://256.0.0.1/", "http://[::1", "http://[[::1]]/", "http://-1/"},
		"from 0 to 65535":       {"https://example.com:65536/", "https://example.com:x/", "example.com:99999"},
		"nothing after":         {"mailto:", "tel:"},
		"the limit is 1024":     {"https://" + strings.Repeat("a", 1025) + "/", "https://example.com" + strings.Repeat("/a", 1025)},

		"9000 bytes long and the limit is 8192": {"https://example.com/" + strings.Repeat("a", 8980)},
		"once encoded and the limit is 8192":    {"https://example.com/" + strings.Repeat("é", 2000)},
	} {
		for _, raw := range inputs {
			_, err := newChecker(t, 0).Check(raw, noneOurs)
			assert.ErrorContains(t, err, reason, "%.60q", raw)
		}
	}
}

func TestLoops(t *testing.T) {
	ours := func(host string, port int) bool {
		return host == "s.example.com" && (port == 80 || port == 443) || (host == "::1" || host == "127.0.0.1") && port == 8080
	}
	for raw, loops := range map[string]bool{
		"https://s.example.com/a":      true,
		"https://S.EXAMPLE.COM:443/a":  true,
		"http://s.example.com./a":      true,
		"s.example.com/a":              true,
		"https://ｓ。example.%63om/":     true,
		"http://[0::1]:8080/a":         true,
		"http://0x7f.1:8080/a":         true,
		"https://s.example.com:8443/a": false,
		"https://s.example.com:0/a":    false,
		"https://as.example.com/a":     false,
		"mailto:a@s.example.com":       false,
	} {
		_, err := newChecker(t, 0).Check(raw, ours)
		if loops {
			assert.ErrorContains(t, err, "would loop", raw)
		} else {
			assert.NoError(t, err, raw)
		}
	}
}

func TestOperatorSettings(t *testing.T) {
	for _, limit := range []int{-1, 32769} {
		_, err := NewChecker(limit, nil)
		assert.ErrorContains(t, err, "32768")
	}
	for _, scheme := range []string{"javascript", "DATA", "file:", "vbscript", "blob", "", "a b", "a://", "1a"} {
		_, err := NewChecker(0, []string{scheme})
		assert.Error(t, err, scheme)
	}
	longest := "https://example.com/" + strings.Repeat("a", 32768-20)
	_, err := newChecker(t, 32768).Check(longest, noneOurs)
	require.NoError(t, err)
	_, err = newChecker(t, 32768).Check(longest+"a", noneOurs)
	assert.ErrorContains(t, err, "limit is 32768")
}

func hostileInputs() map[string]string {
	fill := func(s string) string { return strings.Repeat(s, 32000/len(s)) }
	var han strings.Builder
	for r := range rune(330) {
		han.WriteRune(0x4e00 + r)
	}
	return map[string]string{
		"user name":     "https://" + fill("a") + "@example.com",
		"at signs":      "https://" + fill("@") + "example.com",
		"long host":     "https://" + fill("é"),
		"punycode":      "https://" + han.String(),
		"opaque host":   "sms://" + fill("%"),
		"opaque path":   "mailto:" + fill("%"),
		"slashes":       "https:" + fill("/"),
		"segments":      "https://example.com" + fill("/a") + " b",
		"empty segment": "https://example.com" + fill("/") + " b",
		"long segments": "https://example.com" + strings.Repeat("/"+strings.Repeat("a", 30), 1000) + " b",
		"dot segments":  "https://example.com" + fill("/a/.."),
		"query":         "https://example.com?" + fill("é"),
		"scheme":        fill("a") + ":",
	}
}

// The parser's quadratic paths all build strings, so memory shows them without a clock.
func TestHostileInputCostsLittle(t *testing.T) {
	c := newChecker(t, HighestMaxBytes)
	for name, raw := range hostileInputs() {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, _ = c.Check(raw, noneOurs)
		runtime.ReadMemStats(&after)
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(32<<20), name)
	}
}

func BenchmarkCheck(b *testing.B) {
	inputs := hostileInputs()
	inputs["usual"] = "https://www.example.com/articles/2030/spring-sale?utm_source=newsletter&utm_medium=email"
	inputs["needs the parser"] = "https://www.Example.com/articles/2030/spring sale?utm_source=newsletter&utm_medium=email"
	c := newChecker(b, HighestMaxBytes)
	for name, raw := range inputs {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, _ = c.Check(raw, noneOurs)
			}
		})
	}
}
