package codes

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"waypost/shared/link"
)

// MaxAliasLength is the most characters in an alias.
const MaxAliasLength = 64

// Alias returns a chosen code as it is stored, in lower case. The error is worded for
// the person who chose it.
func Alias(raw string) (string, error) {
	if n := utf8.RuneCountInString(raw); n == 0 || n > MaxAliasLength {
		return "", fmt.Errorf("the alias has %d characters; use 1 to %d, or leave it out to get a generated code", n, MaxAliasLength)
	}
	alias := strings.ToLower(raw)
	if link.Reserved(alias) {
		return "", fmt.Errorf("the alias %q is reserved for browsers and Waypost itself; choose another", alias)
	}
	// This reads raw because lower-casing turns some other letters into ASCII ones.
	for _, r := range raw {
		if r != '-' && r != '_' && !strings.ContainsRune(Alphabet, r) {
			return "", fmt.Errorf("the alias holds %q; use only the letters a to z, digits, - and _", r)
		}
	}
	return alias, nil
}
