package destination

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWebPlatformTests(t *testing.T) {
	const path = "../../../../shared/testdata/wpt-url/urltestdata.json"
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		t.Skipf("the web-platform-tests URL cases are not at %s", path)
	}
	require.NoError(t, err)
	var entries []json.RawMessage
	require.NoError(t, json.Unmarshal(data, &entries))

	c, ran := newChecker(t, 0), 0
	for _, entry := range entries {
		if entry[0] == '"' {
			continue // a comment
		}
		var want struct {
			Input, Href, Username, Password string
			Base                            *string
			Failure                         bool
		}
		require.NoError(t, json.Unmarshal(entry, &want))
		if scheme, _ := cutScheme(stripIgnored(want.Input)); want.Base != nil || scheme != "http" && scheme != "https" {
			continue
		}
		ran++
		got, err := c.Check(want.Input, noneOurs)
		switch {
		case want.Failure:
			assert.Error(t, err, "%q became %q", want.Input, got)
		case want.Username != "" || want.Password != "":
			assert.ErrorIs(t, err, errCredentials, "%q", want.Input)
		default:
			assert.Equal(t, want.Href, got, "%q: %v", want.Input, err)
		}
	}
	assert.Greater(t, ran, 200)
	t.Logf("%d cases", ran)
}

// checkInvariants holds for any input: the shortcut agrees with the parser, and what is
// stored is safe in a header and is stored again unchanged.
func checkInvariants(t *testing.T, c *Checker, raw string) {
	if quick, ok := parseCanonical(raw); ok {
		full, err := c.parseTyped(raw)
		require.NoError(t, err, "%q", raw)
		require.Equal(t, full, quick)
	}
	stored, err := c.Check(raw, noneOurs)
	if err != nil {
		return
	}
	require.False(t, strings.ContainsFunc(stored, func(r rune) bool { return r < ' ' || r > '~' }), "%q", stored)
	require.Equal(t, strings.TrimSpace(stored), stored)
	again, err := c.Check(stored, noneOurs)
	require.NoError(t, err, "%q from %q", stored, raw)
	require.Equal(t, stored, again, "from %q", raw)
}

func TestEveryByteInEveryPlace(t *testing.T) {
	c := newChecker(t, 0)
	for _, raw := range []string{"https://a-1.example/b/%2e/c?d=e#f", "http://xn-a.0x/.", "http://a.b/c?d#e", "mailto:a?b#c"} {
		for at := range len(raw) + 1 {
			for b := range 256 {
				checkInvariants(t, c, raw[:at]+string([]byte{byte(b)})+raw[at:])
			}
		}
	}
}

func FuzzCheck(f *testing.F) {
	for _, raw := range []string{"https://example.com/a/b?c=d#e", "example.com:8443/a", "http://[::1]/", "https://bücher.example/../%2e", "mailto:a@example.com", "sms://a/b"} {
		f.Add(raw)
	}
	c := newChecker(f, 0)
	f.Fuzz(func(t *testing.T, raw string) { checkInvariants(t, c, raw) })
}
