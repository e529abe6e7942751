package origin_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"waypost/shared/bus"
	"waypost/shared/feed"
	"waypost/shared/node"
)

func (c *client) changes(after feed.Position) *feed.Page {
	c.t.Helper()
	page, err := c.node.Changes(c.t.Context(), node.ChangesQuery{After: after})
	require.NoError(c.t, err)
	return page
}

func (c *client) head() feed.Position {
	page := c.changes(feed.Position{Number: node.Latest})
	return feed.Position{Epoch: page.Epoch, Number: page.Head}
}

// follower is the least that a replica does, and checks each page that it applies.
type follower struct {
	at    feed.Position
	rows  map[string]feed.Row
	pages int
}

func (f *follower) catchUp(c *client) {
	for {
		page := c.changes(f.at)
		require.Equal(c.t, f.at.Number, page.From)
		last, size := page.From, 0
		for _, r := range page.Links {
			require.Greater(c.t, r.Number, last)
			last, size = r.Number, size+r.Size()
			f.rows[r.Code] = r
		}
		require.LessOrEqual(c.t, last, page.To)
		require.LessOrEqual(c.t, size, feed.MaxRowBytes)
		f.at = feed.Position{Epoch: page.Epoch, Number: page.To}
		f.pages++
		if page.To == page.Head {
			return
		}
	}
}

func TestAFollowerMissesNothingFromConcurrentWriters(t *testing.T) {
	const writers, rounds = 8, 25
	s := newSite(t)
	origins := []*client{s.start(), s.start()}
	done := make(chan struct{})
	go func() {
		defer close(done)
		together(writers, func(w int) reply {
			for i := range rounds {
				code := fmt.Sprint("w", w, "-", i)
				assert.Equal(t, 201, origins[w%2].do("POST /v1/links", aliased(code)).status)
				assert.Equal(t, 200, origins[i%2].do("PATCH /v1/links/"+code, to("example.org/"+code)).status)
				if i%5 == 0 {
					assert.Equal(t, 204, origins[w%2].do("DELETE /v1/links/"+code, "").status)
				}
			}
			return reply{}
		})
	}()
	live := follower{rows: map[string]feed.Row{}}
	for writing := true; writing; {
		select {
		case <-done:
			writing = false
		default:
		}
		live.catchUp(origins[live.pages%2])
	}

	late := follower{rows: map[string]feed.Row{}}
	late.catchUp(origins[0])
	assert.Equal(t, late.rows, live.rows)
	assert.Len(t, live.rows, writers*rounds)
	assert.EqualValues(t, 1+writers*(2*rounds+rounds/5), live.at.Number, "one number for the domain and each change")
	assert.True(t, live.rows["w3-5"].Deleted)
	assert.Equal(t, "https://example.org/w3-6", live.rows["w3-6"].URL)

	for range 50 {
		code := origins[0].create(to("example.com")).Code
		live.catchUp(origins[1])
		require.Contains(t, live.rows, code, "an acknowledged create is in the next page of any origin")
	}
}

func TestPagesEndAtTheirByteAndRowLimits(t *testing.T) {
	c := newSite(t).start()
	c.batch(slices.Repeat([]string{to("example.com/" + strings.Repeat("a", 8000))}, 300))
	f := follower{rows: map[string]feed.Row{}}
	f.catchUp(c)
	assert.Len(t, f.rows, 300)
	assert.Equal(t, 3, f.pages)

	for range 9 {
		c.batch(slices.Repeat([]string{to("tel:1")}, 1000))
	}
	f.catchUp(c)
	assert.Len(t, f.rows, 9300)
	assert.Equal(t, 5, f.pages)

	past := c.changes(feed.Position{Epoch: f.at.Epoch, Number: f.at.Number + 5})
	assert.Equal(t, &feed.Page{
		Installation: past.Installation, Epoch: f.at.Epoch, From: f.at.Number, To: f.at.Number, Head: f.at.Number,
	}, past)
}

func TestCommitsAreAnnounced(t *testing.T) {
	s := newSite(t)
	c := s.start()
	conn, err := bus.Connect(s.nats.Access().Endpoint, s.config().Logger)
	require.NoError(t, err)
	defer conn.Close()
	sub, err := conn.SubscribeSync(bus.Commits)
	require.NoError(t, err)
	require.NoError(t, conn.Flush())
	for range 3 {
		c.create(to("example.com"))
		_, err = sub.NextMsg(patience)
		require.NoError(t, err)
	}
	s.nats.Stop()
	c.create(to("example.com"))
}

func TestANewBaseURLRenamesTheDefaultDomain(t *testing.T) {
	s := newSite(t)
	c := s.start()
	c.create(aliased("a"))
	before, head := c.changes(feed.Position{}).Domains, c.head()
	require.Equal(t, []feed.Domain{{Number: 1, ID: before[0].ID, Host: "s.example.com", Default: true}}, before)
	c.stop()

	cfg := s.config()
	cfg.BaseURL = "https://Bücher.example/"
	c = s.launch(cfg).await(200)
	page := c.changes(head)
	assert.Equal(t, head.Epoch, page.Epoch, "an origin's restart is no new epoch")
	assert.Equal(t, []feed.Domain{{Number: 3, ID: before[0].ID, Host: "xn--bcher-kva.example", Default: true}}, page.Domains)
	assert.Equal(t, "https://xn--bcher-kva.example/a", c.do("GET /v1/links/a", "").link(200).ShortURL)

	c.stop()
	cfg = s.config()
	cfg.BaseURL, cfg.FallbackURL = "", "http://localhost:8080"
	c = s.launch(cfg).await(200)
	assert.Equal(t, "https://xn--bcher-kva.example/a", c.do("GET /v1/links/a", "").link(200).ShortURL, "a start without one renames nothing")
}

func TestARestartOfPostgresContinuesTheHistory(t *testing.T) {
	s := newSite(t)
	origins := []*client{s.start(), s.start()}
	origins[0].create(aliased("before"))
	old := origins[0].head()
	s.pg.Stop()
	s.pg.Start()
	origins[1].await(200).create(aliased("after"))

	for _, c := range origins {
		page := c.changes(old)
		assert.NotEqual(t, old.Epoch, page.Epoch)
		assert.Equal(t, old, page.Prior)
		require.Len(t, page.Links, 1)
		assert.Zero(t, c.changes(c.head()).Prior)
		assert.Zero(t, c.changes(feed.Position{Epoch: 7}).Prior)
	}
	assert.Equal(t, 1, s.count("epochs"), "two origins end an epoch once")
}

func TestARestoreUnderALiveOriginEndsTheEpochAtTheBackup(t *testing.T) {
	s := newSite(t)
	c := s.start()
	run := func(program string, args ...string) {
		out, err := exec.Command(filepath.Join(s.pg.BinDir(), program), append(args, "--dbname", s.pg.URL())...).CombinedOutput()
		require.NoError(t, err, string(out))
	}
	c.create(aliased("kept"))
	backedUp, dump := c.head(), filepath.Join(t.TempDir(), "dump")
	run("pg_dump", "--format=custom", "--file", dump)
	c.create(aliased("lost"))
	lost, seen := c.changes(backedUp).Links[0], c.head()

	run("pg_restore", "--clean", dump)
	c.await(200).create(aliased("new"))
	page := c.changes(seen)
	assert.NotEqual(t, seen.Epoch, page.Epoch)
	assert.Equal(t, backedUp, page.Prior, "which is short of what was seen, so a replica rebuilds")
	made := c.changes(backedUp).Links[0]
	assert.Equal(t, lost.Number, made.Number)
	assert.Greater(t, made.ID, lost.ID, "a forgotten link's id is not used again")

	// Half a restore must not be served as if it were all.
	s.exec(`DROP TABLE links, feed_counter`)
	run("pg_restore", "--table=links", "--table=feed_counter", "--schema-only", dump)
	run("pg_restore", "--table=feed_counter", "--data-only", dump)
	_, err := c.node.Changes(t.Context(), node.ChangesQuery{})
	assert.ErrorContains(t, err, "503")
}
