package replica

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"waypost/edge/internal/disk"
	"waypost/edge/internal/feedtest"
	"waypost/shared/feed"
	"waypost/shared/link"
)

func loaded(t *testing.T, log *feedtest.Log) *Replica {
	store, err := disk.Open(t.TempDir(), slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, store.Close()) })
	r, err := Load(store, func(_ []link.Key, commit func()) { commit() })
	require.NoError(t, err)
	require.NoError(t, r.ApplyAnswer(r.Status(), log.Page(0)))
	return r
}

func TestPushedPagesNeitherSkipNorGoBack(t *testing.T) {
	log := feedtest.New(1)
	r := loaded(t, log)
	log.Put("a", "https://example.com/1")
	first := log.Page(1)
	newest := log.Put("a", "https://example.com/2")
	second := log.Page(2)

	require.ErrorIs(t, r.ApplyPushed(second), ErrGap)
	require.EqualValues(t, 1, r.Status().Head, "a refused page leaves no trace")
	for _, page := range []*feed.Page{first, second, first, second, first} {
		require.NoError(t, r.ApplyPushed(page))
	}
	held, err := r.Get(newest.Key)
	require.NoError(t, err)
	require.Equal(t, string(newest.Append(nil)), held)
	require.Equal(t, newest.Number, r.Status().Position)

	require.ErrorIs(t, r.ApplyPushed(feedtest.New(2).Page(0)), ErrGap, "another installation")
	require.ErrorIs(t, r.ApplyAnswer(r.Status(), feedtest.New(2).Page(0)), ErrForeign)
	log.NewEpoch()
	require.ErrorIs(t, r.ApplyPushed(log.Page(3)), ErrGap, "another epoch")
}

func TestNotCaughtUpWhileAnEditedRowLiesBeyondThePage(t *testing.T) {
	log := feedtest.New(1)
	log.Put("a", "https://example.com/1")
	log.Put("b", "https://example.com/b")
	log.Put("a", "https://example.com/2")
	log.SetPageLimit(2)
	r := loaded(t, log)
	require.EqualValues(t, 3, r.Status().Position, "past the number at which a was created")
	require.False(t, r.Status().CaughtUp())
	require.False(t, r.Status().Loaded)

	late := log.Page(3)
	late.To, late.Head, late.Links = 3, 3, nil
	require.NoError(t, r.ApplyPushed(late))
	require.False(t, r.Status().CaughtUp(), "an old heartbeat does not lower the head")
	require.NoError(t, r.ApplyPushed(log.Page(3)))
	require.True(t, r.Status().CaughtUp())
}

func TestPagesPushedDuringACallCountInTheHistoryTest(t *testing.T) {
	log := feedtest.New(1)
	r := loaded(t, log)
	asked, backup := r.Status(), log.Snapshot()
	log.Put("lost", "https://example.com/")
	require.NoError(t, r.ApplyPushed(log.Page(1)))
	log.Restore(backup)
	answer := log.Page(1)
	answer.Prior = feed.Position{Epoch: asked.Epoch, Number: 1}
	require.True(t, asked.Continues(answer))
	require.ErrorIs(t, r.ApplyAnswer(asked, answer), ErrDiverged)
}

func TestTheHistoryTestUsesAllThatWasSeen(t *testing.T) {
	status := Status{Epoch: 7, Position: 5, Head: 9, Seen: 9}
	for want, pages := range map[bool][]feed.Page{
		true:  {{Epoch: 7, Head: 9}, {Epoch: 8, Head: 9, Prior: feed.Position{Epoch: 7, Number: 9}}},
		false: {{Epoch: 7, Head: 8}, {Epoch: 8, Head: 99}, {Epoch: 8, Head: 99, Prior: feed.Position{Epoch: 7, Number: 8}}},
	} {
		for _, page := range pages {
			require.Equal(t, want, status.Continues(&page), "%+v", page)
		}
	}
}

func TestARenamedDomainGivesUpItsHost(t *testing.T) {
	log := feedtest.New(1)
	r := loaded(t, log)
	log.PutDomain(feed.Domain{ID: feedtest.DefaultDomain, Host: "new.example", Default: true})
	require.NoError(t, r.ApplyPushed(log.Page(1)))
	for host, want := range map[string]bool{feedtest.DefaultHost: false, "new.example": true, "localhost": true, "::1": true} {
		_, known := r.Domains().Lookup(host)
		require.Equal(t, want, known, host)
	}
}
