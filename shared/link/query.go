package link

import (
	"net/url"
	"slices"
	"strings"
)

func isWeb(destination string) bool {
	return strings.HasPrefix(destination, "https://") || strings.HasPrefix(destination, "http://")
}

// appendForwarded appends destination with the visitor's parameters placed before
// its fragment. Neither side is re-encoded, and the owner's parameter wins on the same key.
func appendForwarded(dst []byte, destination, visitor string) []byte {
	base, _, _ := strings.Cut(destination, "#")
	_, owner, hasQuery := strings.Cut(base, "?")

	// Sorted, so that two long queries do not cost their product.
	taken := make([]string, 0, 16)
	for param := range strings.SplitSeq(owner, "&") {
		if param != "" {
			taken = append(taken, paramKey(param))
		}
	}
	slices.Sort(taken)

	separator := "&"
	if !hasQuery {
		separator = "?"
	} else if owner == "" || strings.HasSuffix(owner, "&") {
		separator = ""
	}
	dst = append(dst, base...)
	for param := range strings.SplitSeq(visitor, "&") {
		if _, clash := slices.BinarySearch(taken, paramKey(param)); clash || param == "" {
			continue
		}
		dst = append(append(dst, separator...), param...)
		separator = "&"
	}
	return append(dst, destination[len(base):]...)
}

// paramKey returns a parameter's name as the destination's server will read it,
// so that r%65f cannot pass for something other than ref.
func paramKey(param string) string {
	key, _, _ := strings.Cut(param, "=")
	if decoded, err := url.QueryUnescape(key); err == nil {
		return decoded
	}
	return key
}
