package replica

import (
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"waypost/edge/internal/disk"
	"waypost/shared/feed"
	"waypost/shared/link"
)

// These bytes are on the disks of running edges. If they must change, so must formatVersion.
const (
	goldenStatus = `{"format":1,"installation":11,"epoch":12,"position":13,"head":14,"applied":{"epoch":15,"number":16},` +
		`"seen":17,"floor":18,"sparse_until":19,"outgrown":20,"links":21,"bytes":22,"loaded":true}`

	goldenDomainKey, goldenDomain = "d\x00\x00\x01\x02", "\x01\x01\x82\x02\x09s.example"
	goldenLinkKey, goldenLink     = "l\x00\x00\x01\x02Ab", "\x1e\x02\x07\x82\x02\x02Ab\xb3\x02\x0chttps://e.co\x05\x06"
	goldenGoneKey, goldenGone     = "l\x00\x00\x01\x02x", "\x01\x03\x08\x82\x02\x01x\xae\x02\x00"
)

func goldenPage() *feed.Page {
	return &feed.Page{
		Installation: 11, Epoch: 12, To: 3, Head: 3,
		Domains: []feed.Domain{{Number: 1, ID: 258, Host: "s.example", Default: true}},
		Links: []feed.Row{
			{Number: 2, Link: link.Link{
				Key: link.Key{Domain: 258, Code: "Ab"}, ID: 7, URL: "https://e.co", Status: 307, ForwardQuery: true, Pinned: true,
				StartsAt: time.UnixMicro(5).UTC(), ExpiresAt: time.UnixMicro(6).UTC(),
			}},
			{Number: 3, Link: link.Link{Key: link.Key{Domain: 258, Code: "x"}, ID: 8, Status: 302, Deleted: true}},
		},
	}
}

func holding(t *testing.T, writes disk.Writes) *Replica {
	store, err := disk.Open(t.TempDir(), slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, store.Close()) })
	store.Write(writes)
	require.NoError(t, store.Sync())
	r, err := Load(store, func(_ []link.Key, commit func()) { commit() })
	require.NoError(t, err)
	return r
}

func TestTheStoredFormatIsRead(t *testing.T) {
	r := holding(t, disk.Writes{
		"s": goldenStatus, goldenDomainKey: goldenDomain, goldenLinkKey: "time" + goldenLink, goldenGoneKey: "time" + goldenGone,
	})
	require.Equal(t, Status{
		Installation: 11, Epoch: 12, Position: 13, Head: 14, Applied: feed.Position{Epoch: 15, Number: 16},
		Seen: 17, Floor: 18, SparseUntil: 19, Outgrown: 20, Links: 21, Bytes: 22, Loaded: true,
	}, r.Status())
	require.Equal(t, goldenStatus, r.Status().encode())
	var rows []feed.Row
	require.NoError(t, r.Each(func(host string, row *feed.Row) error {
		require.Equal(t, "s.example", host)
		rows = append(rows, *row)
		return nil
	}))
	require.Equal(t, goldenPage().Links, rows)
}

func TestTheStoredFormatIsWritten(t *testing.T) {
	r, began := holding(t, nil), time.Now().Unix()
	require.NoError(t, r.ApplyAnswer(r.Status(), goldenPage()))
	require.NoError(t, r.store.Sync())
	stored := map[string]string{}
	require.NoError(t, r.store.Scan(nil, nil, func(key, value []byte) bool {
		if key[0] == 'l' {
			stamp := int64(value[0])<<24 | int64(value[1])<<16 | int64(value[2])<<8 | int64(value[3])
			require.WithinRange(t, time.Unix(stamp, 0), time.Unix(began, 0), time.Now())
			value = value[4:]
		}
		stored[string(key)] = string(value)
		return true
	}))
	require.Equal(t, map[string]string{
		"s": `{"format":1,"installation":11,"epoch":12,"position":3,"head":3,"applied":{"epoch":12,"number":3},` +
			`"seen":3,"floor":0,"sparse_until":0,"outgrown":0,"links":2,"bytes":88,"loaded":true}`,
		goldenDomainKey: goldenDomain, goldenLinkKey: goldenLink, goldenGoneKey: goldenGone,
	}, stored)
}
