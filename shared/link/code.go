package link

import (
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// MaxCodeLength is the most characters that any code has.
const MaxCodeLength = 190

// Storable reports whether code could be in the database at all. Anything else is
// known to be absent without asking.
func Storable(code string) bool {
	return code != "" && utf8.ValidString(code) && utf8.RuneCountInString(code) <= MaxCodeLength &&
		!strings.ContainsFunc(code, unicode.IsControl)
}

// Reserved reports whether code is a name that browsers and Waypost itself use.
func Reserved(code string) bool {
	first, _, _ := strings.Cut(code, "/")
	return first == "-" || first == ".well-known" || code == "robots.txt" || code == "favicon.ico"
}

// FromPath returns the code that a raw request path spells: percent-decoded, in NFC,
// without the leading slash. A stray percent sign stands for itself.
func FromPath(path string) string {
	code := strings.TrimPrefix(path, "/")
	if !strings.ContainsFunc(code, func(r rune) bool { return r == '%' || r >= utf8.RuneSelf }) {
		return code
	}
	if decoded, err := url.PathUnescape(code); err == nil {
		code = decoded
	}
	return norm.NFC.String(code)
}

// Spellings returns the codes to try for a typed or pasted one, best first: as it
// is, without trailing punctuation, and that in lower case.
func Spellings(code string) []string {
	if !utf8.ValidString(code) {
		return nil // lower-casing would turn the bad bytes into a code that holds U+FFFD
	}
	trimmed := strings.TrimRightFunc(code, isTrailingNoise)
	spellings := slices.Compact([]string{code, trimmed, strings.ToLower(trimmed)})
	return slices.DeleteFunc(spellings, func(s string) bool { return !Storable(s) || Reserved(s) })
}

// isTrailingNoise matches what sentences, chat markup and mail quoting leave at the
// end of a link. Hyphen and underscore are alias characters, so they count as code.
func isTrailingNoise(r rune) bool {
	if r == '-' || r == '_' {
		return false
	}
	return unicode.IsPunct(r) || unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) || strings.ContainsRune("<>`|~", r)
}
