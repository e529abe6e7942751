package e2e_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"waypost/bench/internal/rig"
)

func TestANewLinkIsNeverHiddenByAnEarlier404(t *testing.T) {
	for name, addr := range map[string]string{"built-in edge": shared.EdgeAddr, "joined edge": shared.joined.Addr} {
		t.Run(name, func(t *testing.T) {
			require.NoError(t, inParallel(1000, 16, func(int) error { return visitCreateVisit(t.Context(), shared.API, addr) }))
		})
	}
}

func visitCreateVisit(ctx context.Context, api *rig.API, addr string) error {
	alias := newAlias()
	if err := (visit{target: alias}).gets(addr, answer{status: http.StatusNotFound}); err != nil {
		return err
	}
	l, err := api.Create(ctx, rig.Fields{"url": "https://example.com/" + alias, "alias": alias})
	if err != nil {
		return err
	}
	return visit{target: alias}.gets(addr, found(l.URL))
}

func TestEditsDeletesAndRestoresReachEveryEdge(t *testing.T) {
	l := create(t, shared.API, rig.Fields{"url": "https://example.com/0"})
	click := visit{target: l.Code}
	shared.expect(t, click, found(l.URL))
	for i := 1; i <= 5; i++ {
		l.URL = fmt.Sprintf("https://example.com/%d", i)
		_, err := shared.API.Edit(t.Context(), l.Code, rig.Fields{"url": l.URL})
		require.NoError(t, err)
		shared.converge(t, click, found(l.URL))
		shared.expect(t, click, found(l.URL))
	}
	require.NoError(t, shared.API.Delete(t.Context(), l.Code))
	shared.converge(t, click, answer{status: http.StatusGone})
	require.NoError(t, shared.API.Restore(t.Context(), l.Code))
	shared.converge(t, click, found(l.URL))
}

func TestACachedLinkStopsAtItsExpiryInstant(t *testing.T) {
	t.Parallel()
	// Read without its offset, this time would be three hours away.
	expiry := time.Now().Add(3 * time.Second).Truncate(time.Second).In(time.FixedZone("", 3*60*60))
	l := create(t, shared.API, rig.Fields{"url": "https://example.com/", "expires_at": expiry.Format(time.RFC3339)})
	click := visit{target: l.Code}
	for _, addr := range shared.edges() {
		// On a busy machine the link may have expired already.
		if err := click.gets(addr, found(l.URL)); time.Now().Before(expiry) {
			require.NoError(t, err)
		}
	}
	time.Sleep(time.Until(expiry))
	shared.expect(t, click, answer{status: http.StatusGone})
}

func TestALinkIsAbsentUntilItStarts(t *testing.T) {
	l := create(t, shared.API, rig.Fields{"url": "https://example.com/", "starts_at": "2100-01-01T00:00:00Z"})
	shared.expect(t, visit{target: l.Code}, answer{status: http.StatusNotFound})
	_, err := shared.API.Edit(t.Context(), l.Code, rig.Fields{"starts_at": nil})
	require.NoError(t, err)
	shared.converge(t, visit{target: l.Code}, found(l.URL))
}

func TestAnEditTouchesOnlyTheFieldsItNames(t *testing.T) {
	l := create(t, shared.API, rig.Fields{"url": "https://example.com/", "expires_at": "2100-05-01T12:00:00+03:00"})
	l, err := shared.API.Edit(t.Context(), l.Code, rig.Fields{"title": "Menu"})
	require.NoError(t, err)
	require.NotNil(t, l.ExpiresAt)
	assert.Equal(t, "2100-05-01T09:00:00Z", l.ExpiresAt.UTC().Format(time.RFC3339))

	l, err = shared.API.Edit(t.Context(), l.Code, rig.Fields{"expires_at": nil})
	require.NoError(t, err)
	assert.Nil(t, l.ExpiresAt)
	assert.Equal(t, "Menu", l.Title)
}
