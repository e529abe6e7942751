package feed_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"waypost/shared/feed"
	"waypost/shared/link"
	"waypost/shared/wire"
)

const (
	lookupBody = "\x0b" + "\x0c\xad\x02" + "\x02" + "\x01\x25" + storedRow
	firstKey   = "\x01\x04menu"
	keysBody   = firstKey + "\xac\x02\x05café"
)

func sampleKeys() []link.Key {
	return []link.Key{{Domain: 1, Code: "menu"}, {Domain: 300, Code: "café"}}
}

func TestLookupAndKeyFormatsNeverChange(t *testing.T) {
	lookup, err := feed.DecodeLookup(wire.Seal(1, []byte(lookupBody)))
	require.NoError(t, err)
	assert.Equal(t, &feed.Lookup{
		Installation: 11, Head: feed.Position{Epoch: 12, Number: 301}, Answered: 2, Links: []feed.Row{sampleRow()},
	}, lookup)
	keys, err := feed.DecodeKeys(wire.Seal(1, []byte(keysBody)), 2)
	require.NoError(t, err)
	assert.Equal(t, sampleKeys(), keys)
}

func TestLookupsRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := &feed.Lookup{
			Installation: feed.Installation(rapid.Int64().Draw(t, "installation")),
			Head:         feed.Position{Epoch: feed.Epoch(rapid.Int64().Draw(t, "epoch")), Number: feed.Number(rapid.Int64Min(0).Draw(t, "head"))},
			Answered:     rapid.IntRange(1, feed.MaxLookupKeys).Draw(t, "answered"),
		}
		want.Links = append(want.Links, rapid.SliceOfN(rapid.Custom(drawRow), 0, 20).Draw(t, "rows")...)
		got, err := feed.DecodeLookup(want.Encode())
		require.NoError(t, err)
		require.Equal(t, want, got)
	})
}

func TestKeysRoundTrip(t *testing.T) {
	key := rapid.Custom(func(t *rapid.T) link.Key {
		return link.Key{Domain: link.DomainID(rapid.Int32().Draw(t, "domain")), Code: rapid.StringMatching(`[\pL\d/ -]{1,20}`).Draw(t, "code")}
	})
	rapid.Check(t, func(t *rapid.T) {
		want := append([]link.Key(nil), rapid.SliceOfN(key, 0, 20).Draw(t, "keys")...)
		got, err := feed.DecodeKeys(feed.EncodeKeys(want), len(want))
		require.NoError(t, err)
		require.Equal(t, want, got)
	})
}

func TestTheLongestKeysFitALookupAndAreTrimmedFromAHotSet(t *testing.T) {
	keys := slices.Repeat([]link.Key{{Domain: -1, Code: strings.Repeat("𝒶", link.MaxCodeLength)}}, feed.MaxHotKeys)
	got, err := feed.DecodeKeys(feed.EncodeKeys(keys), feed.MaxHotKeys)
	require.NoError(t, err)
	assert.Greater(t, len(got), feed.MaxLookupKeys)
	assert.Less(t, len(got), feed.MaxHotKeys)
	assert.Equal(t, keys[:len(got)], got)
}

func TestCutLookupsAndKeysAreRefused(t *testing.T) {
	for cut := range len(lookupBody) {
		_, err := feed.DecodeLookup(wire.Seal(1, []byte(lookupBody[:cut])))
		assert.ErrorIs(t, err, wire.ErrMalformed, cut)
	}
	for cut := 1; cut < len(keysBody); cut++ {
		if cut != len(firstKey) { // that is a whole list of one
			_, err := feed.DecodeKeys(wire.Seal(1, []byte(keysBody[:cut])), 2)
			assert.ErrorIs(t, err, wire.ErrMalformed, cut)
		}
	}
	sealed := feed.EncodeKeys(sampleKeys())
	for cut := range sealed {
		_, err := feed.DecodeKeys(sealed[:cut], 2)
		assert.ErrorIs(t, err, wire.ErrMalformed, cut)
	}
}

func TestBadLookupsAndKeysAreRefused(t *testing.T) {
	for _, code := range []string{"", "a\x00", "\xff", strings.Repeat("a", link.MaxCodeLength+1)} {
		_, err := feed.DecodeKeys(feed.EncodeKeys([]link.Key{{Domain: 1, Code: code}}), 1)
		assert.ErrorIs(t, err, wire.ErrMalformed, "%q", code)
	}
	_, err := feed.DecodeKeys(feed.EncodeKeys(sampleKeys()), 1)
	assert.ErrorIs(t, err, wire.ErrMalformed, "too many keys")
	_, err = feed.DecodeKeys(wire.Seal(1, wire.AppendText(wire.AppendInt(nil, int64(1)<<32), "a")), 1)
	assert.ErrorIs(t, err, wire.ErrMalformed, "a domain out of range")
	_, err = feed.DecodeLookup(wire.Seal(1, []byte(lookupBody+"\x00")))
	assert.ErrorIs(t, err, wire.ErrMalformed, "bytes left over")
	_, err = feed.DecodeKeys(wire.Seal(2, []byte(keysBody)), 2)
	assert.ErrorIs(t, err, wire.ErrVersion)
	_, err = feed.DecodeLookup(wire.Seal(2, []byte(lookupBody)))
	assert.ErrorIs(t, err, wire.ErrVersion)
}

func FuzzDecodeLookup(f *testing.F) {
	f.Add([]byte(lookupBody))
	f.Add([]byte("\x01\x01\x00\x01\x00"))
	f.Fuzz(func(t *testing.T, body []byte) {
		lookup, err := feed.DecodeLookup(wire.Seal(1, body))
		if err != nil {
			return
		}
		encoded := lookup.Encode()
		again, err := feed.DecodeLookup(encoded)
		require.NoError(t, err)
		require.Equal(t, encoded, again.Encode())
	})
}

func FuzzDecodeKeys(f *testing.F) {
	f.Add([]byte(keysBody))
	f.Add([]byte{})
	f.Fuzz(func(t *testing.T, body []byte) {
		keys, err := feed.DecodeKeys(wire.Seal(1, body), feed.MaxLookupKeys)
		if err != nil {
			return
		}
		again, err := feed.DecodeKeys(feed.EncodeKeys(keys), feed.MaxLookupKeys)
		require.NoError(t, err)
		require.Equal(t, keys, again)
	})
}
