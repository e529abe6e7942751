package link_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"waypost/shared/link"
)

func TestCodesTriedForAPath(t *testing.T) {
	longest := strings.Repeat("é", link.MaxCodeLength)
	for path, want := range map[string][]string{
		"/menu":          {"menu"},
		"/menu.":         {"menu.", "menu"},
		"/menu/":         {"menu/", "menu"},
		"/menu)":         {"menu)", "menu"},
		"/MENU":          {"MENU", "menu"},
		"/Menu).":        {"Menu).", "Menu", "menu"},
		"/menu%3E%20":    {"menu> ", "menu"},
		"/menu%E2%80%8B": {"menu\u200b", "menu"},
		"/menu%E3%80%82": {"menu。", "menu"},
		"/menu%0A":       {"menu"},
		"/menu-":         {"menu-"},
		"/menu_":         {"menu_"},
		"/c++":           {"c++"},
		"/a%2Fb":         {"a/b"},
		"/a%2520b":       {"a%20b"},
		"/5%off":         {"5%off"},
		"/cafe%CC%81":    {"café"},
		"/cafe\u0301":    {"café"},
		"/-x":            {"-x"},
		"/" + longest:    {longest},

		"/":                 {},
		"/a%00b":            {},
		"/a%FFb":            nil,
		"/" + longest + "a": {},
		"/-":                {},
		"/-/healthz":        {},
		"/robots.txt":       {},
		"/favicon.ico":      {},
		"/.well-known/a":    {},
	} {
		assert.Equal(t, want, link.Spellings(link.FromPath(path)), path)
	}
}

func FuzzSpellings(f *testing.F) {
	for _, path := range []string{"/Menu).", "/caf%C3%A9", "/%", "/-/a", "/\xff"} {
		f.Add(path)
	}
	f.Fuzz(func(t *testing.T, path string) {
		for _, code := range link.Spellings(link.FromPath(path)) {
			require.NotContains(t, code, "\x00")
			require.Equal(t, strings.ToValidUTF8(code, ""), code)
			require.False(t, link.Reserved(code))
		}
	})
}
