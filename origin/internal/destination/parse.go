package destination

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	urlerrors "github.com/nlnwa/whatwg-url/errors"
	"github.com/nlnwa/whatwg-url/url"
)

// The parser's time grows with the square of a host's length and of the number of path
// segments. Real URLs stay far below these limits on the two.
const (
	maxAuthorityBytes = 1024
	maxSlashes        = 1024
)

var (
	errCredentials   = errors.New("the URL holds a user name or password, which every visitor would see; remove the part before the @")
	errNotWebAddress = errors.New("this is not a web address; give one such as https://example.com/page, or mailto:name@example.com for email")
	errHost          = errors.New("the URL's host is not a valid domain name or IP address; check it for typing mistakes")
)

// parser adds the caret, which joined the standard's path set after the library's release.
var parser = url.NewParser(url.WithPathPercentEncodeSet(url.PathPercentEncodeSet.Set('^')))

// target is a parsed destination. host and port are set for the web's two schemes only.
type target struct {
	href string
	web  bool
	host string
	port int
}

func webTarget(href, host string, port int) target {
	return target{href: href, web: true, host: strings.TrimRight(strings.Trim(host, "[]"), "."), port: port}
}

// parse applies the WHATWG parser to a URL that is cut at its scheme's colon.
func parse(scheme, rest string) (target, error) {
	authority := authorityOf(scheme, rest)
	if len(authority) > maxAuthorityBytes {
		return target{}, fmt.Errorf("the URL's host is %d bytes long and the limit is %d; check that a / follows it", len(authority), maxAuthorityBytes)
	}
	// Browsers drop an @ that has no name or password before it.
	if at := strings.LastIndexByte(authority, '@'); at > 0 && authority[:at] != ":" {
		return target{}, errCredentials
	}
	u, err := parser.Parse(scheme + ":" + rest)
	if err != nil {
		if t, ok := parseUncheckedPunycode(scheme, rest, authority); ok {
			return t, nil
		}
		return target{}, explain(err)
	}
	// The library reads a signed number, and doubled brackets, as an IP address.
	if u.IsIPv4() && strings.ContainsAny(authority, "+-") ||
		u.IsIPv6() && strings.Count(authority, "[")+strings.Count(authority, "]") != 2 {
		return target{}, errHost
	}
	if scheme != "http" && scheme != "https" {
		if rest == "" {
			return target{}, fmt.Errorf("the URL has nothing after its scheme; add what %s should open", scheme)
		}
		return target{href: u.Href(false)}, nil
	}
	port := u.DecodedPort()
	if u.Port() == "0" { // which DecodedPort takes for none
		port = 0
	}
	return webTarget(u.Href(false), u.Hostname(), port), nil
}

// parseUncheckedPunycode follows the current standard, which only lower-cases an ASCII
// host, where the library also wants its xn-- labels to decode. It parses a stand-in host.
func parseUncheckedPunycode(scheme, rest, authority string) (target, bool) {
	typed := upTo(authority, ":")
	host := strings.ToLower(typed)
	if !strings.Contains(host, "xn--") || strings.ContainsFunc(typed, func(r rune) bool { return r > '~' || r == '%' || r == '@' }) {
		return target{}, false
	}
	standIn := strings.ReplaceAll(host, "xn--", "xx--")
	t, err := parse(scheme, strings.Replace(rest, typed, standIn, 1))
	t.href, t.host = strings.Replace(t.href, standIn, host, 1), strings.TrimRight(host, ".")
	return t, err == nil
}

func explain(err error) error {
	switch urlerrors.Type(err) {
	case urlerrors.PortInvalid, urlerrors.PortOutOfRange:
		return errors.New("the URL's port is not a number from 0 to 65535; correct or remove it")
	case urlerrors.HostMissing, urlerrors.InvalidCredentials:
		return errors.New("the URL has no host; give one such as https://example.com/page")
	default:
		return errHost
	}
}

// parseSchemeless reads raw as an https URL, if it starts with something like a host.
func parseSchemeless(raw string) (target, error) {
	if strings.HasPrefix(raw, "//") {
		return parse("https", raw)
	}
	authority := upTo(raw, `/\?#`)
	name := strings.TrimRight(upTo(authority, ":"), ".")
	hostLike := strings.IndexByte(name, '.') > 0 || strings.HasPrefix(name, "[") || strings.EqualFold(name, "localhost")
	if !hostLike || strings.ContainsAny(authority, "@ ") {
		return target{}, errNotWebAddress
	}
	t, err := parse("https", "//"+raw)
	if err != nil {
		return target{}, err
	}
	// A browser reads 3.14 as the address 3.0.0.14, which nobody who leaves out the scheme means.
	if strings.Trim(t.host, digits+".") == "" && t.host != name {
		return target{}, errNotWebAddress
	}
	return t, nil
}

const digits = "0123456789"

// isHostAndPort tells example.com:8443/a from a URL with the scheme example.com.
func isHostAndPort(scheme, rest string) bool {
	_, err := strconv.ParseUint(upTo(rest, `/\?#`), 10, 64)
	return err == nil && (scheme == "localhost" || strings.Contains(scheme, "."))
}

// stripIgnored removes what the standard has a parser remove before it starts.
func stripIgnored(raw string) string {
	return strings.Map(func(r rune) rune {
		if r == '\t' || r == '\n' || r == '\r' {
			return -1
		}
		return r
	}, strings.TrimFunc(raw, func(r rune) bool { return r <= ' ' }))
}

// cutScheme returns raw's scheme in lower case and what follows the colon, or two empty strings.
func cutScheme(raw string) (scheme, rest string) {
	for i, r := range raw {
		switch {
		case 'a' <= r && r <= 'z', 'A' <= r && r <= 'Z':
		case i > 0 && strings.ContainsRune(digits+"+-.", r):
		case i > 0 && r == ':':
			return strings.ToLower(raw[:i]), raw[i+1:]
		default:
			return "", ""
		}
	}
	return "", ""
}

// authorityOf returns the credentials, host and port that the parser will find.
func authorityOf(scheme, rest string) string {
	switch scheme {
	case "http", "https", "ftp", "ws", "wss":
		return upTo(strings.TrimLeft(rest, `/\`), `/\?#`)
	}
	if rest, ok := strings.CutPrefix(rest, "//"); ok {
		return upTo(rest, "/?#")
	}
	return ""
}

func upTo(s, stops string) string {
	if i := strings.IndexAny(s, stops); i >= 0 {
		return s[:i]
	}
	return s
}
