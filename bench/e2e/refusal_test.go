package e2e_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"waypost/bench/internal/rig"
)

func TestBadDestinationsCreateNothing(t *testing.T) {
	for url, reason := range map[string]string{
		"https://example.com/" + strings.Repeat("x", 8980): "8,?192",
		"javascript:1": "javascript",
	} {
		alias := newAlias()
		_, err := shared.API.Create(t.Context(), rig.Fields{"url": url, "alias": alias})
		assert.Regexp(t, reason, refusal(t, http.StatusUnprocessableEntity, err))
		shared.expect(t, visit{target: alias}, answer{status: http.StatusNotFound})
	}
}

func TestUnreachableAliasesAreRefused(t *testing.T) {
	for _, alias := range []string{"a?b", "/", " ", "robots.txt"} {
		_, err := shared.API.Create(t.Context(), rig.Fields{"url": "https://example.com/", "alias": alias})
		assert.Contains(t, refusal(t, http.StatusUnprocessableEntity, err), "alias")
	}
}

func TestALinkCannotLeadToItself(t *testing.T) {
	t.Parallel()
	s := ownServe(t, rig.Options{Flags: []string{"--base-url", "https://s.example.com"}})
	l := create(t, s.API, rig.Fields{"url": "https://example.com/", "alias": "a"})
	assert.Equal(t, "https://s.example.com/a", l.ShortURL)
	_, err := s.API.Edit(t.Context(), "a", rig.Fields{"url": "https://S.EXAMPLE.COM:443/a"})
	refusal(t, http.StatusUnprocessableEntity, err)
	require.NoError(t, visit{target: "a"}.gets(s.EdgeAddr, found(l.URL)))

	l = create(t, shared.API, rig.Fields{"url": "https://example.com/"})
	_, err = shared.API.Edit(t.Context(), l.Code, rig.Fields{"url": l.ShortURL})
	refusal(t, http.StatusUnprocessableEntity, err)
}

func TestOneOfManyRacersGetsAnAlias(t *testing.T) {
	const racers = 50
	alias, links, errs := newAlias(), make([]rig.Link, racers), make([]error, racers)
	require.NoError(t, inParallel(racers, racers, func(i int) error {
		links[i], errs[i] = shared.API.Create(t.Context(), rig.Fields{"url": "https://example.com/" + newAlias(), "alias": alias})
		return nil
	}))
	var winners []rig.Link
	for i, err := range errs {
		if err == nil {
			winners = append(winners, links[i])
		} else {
			refusal(t, http.StatusConflict, err)
		}
	}
	require.Len(t, winners, 1)
	shared.expect(t, visit{target: alias}, found(winners[0].URL))
}

func TestRacersShareANewTag(t *testing.T) {
	tags := []string{newAlias()}
	require.NoError(t, inParallel(20, 20, func(int) error {
		l, err := shared.API.Create(t.Context(), rig.Fields{"url": "https://example.com/", "tags": tags})
		assert.Equal(t, tags, l.Tags)
		return err
	}))
}
