package destination

import "strings"

// parseCanonical recognises the usual web URL, which the parser would return unchanged
// at many times the cost. It declines whatever it is not sure of.
func parseCanonical(raw string) (target, bool) {
	port := 443
	rest, ok := strings.CutPrefix(raw, "https://")
	if !ok {
		port = 80
		if rest, ok = strings.CutPrefix(raw, "http://"); !ok {
			return target{}, false
		}
	}
	slash := strings.IndexByte(rest, '/')
	if slash < 0 || !plainHost(rest[:slash]) || !plainTail(rest[slash:]) {
		return target{}, false
	}
	return webTarget(raw, rest[:slash], port), true
}

// plainHost accepts lower-case ASCII names that are neither Punycode nor a number.
func plainHost(host string) bool {
	for i := range len(host) {
		if b := host[i]; !isLower(b) && !isDigit(b) && b != '-' && b != '.' {
			return false
		}
	}
	last := host[strings.LastIndexByte(host, '.')+1:]
	return last != "" && isLower(last[0]) && len(host) <= maxAuthorityBytes && !strings.Contains(host, "xn--")
}

// plainTail accepts a path, query and fragment with nothing to escape and nothing
// that could begin a dot segment.
func plainTail(tail string) bool {
	for i := range len(tail) {
		switch b := tail[i]; b {
		case '/':
			if next := tail[i+1:]; strings.HasPrefix(next, ".") || strings.HasPrefix(next, "%2") {
				return false
			}
		case '"', '\'', '<', '>', '\\', '^', '`', '{', '|', '}':
			return false
		default:
			if b <= ' ' || b > '~' {
				return false
			}
		}
	}
	return true
}

func isLower(b byte) bool { return 'a' <= b && b <= 'z' }
func isDigit(b byte) bool { return '0' <= b && b <= '9' }
