package load

import (
	"bufio"
	"fmt"
	"io"
	"strings"
)

// Link is something to click.
type Link struct {
	// Code follows the slash in the request as it is, so it must already be escaped.
	Code string
	// Location is the expected destination. When it is empty, any answer is right.
	Location string
}

// ReadLinks reads a link per line: a code and, optionally, a tab and its destination.
func ReadLinks(r io.Reader) ([]Link, error) {
	text, err := io.ReadAll(r)
	if err != nil {
		return nil, fmt.Errorf("read links: %w", err)
	}
	var links []Link
	number := 0
	for line := range strings.Lines(string(text)) {
		number++
		if line = strings.TrimRight(line, "\r\n"); line == "" {
			continue
		}
		code, location, _ := strings.Cut(line, "\t")
		if code == "" || strings.ContainsFunc(code, func(r rune) bool { return r <= ' ' }) {
			return nil, fmt.Errorf("line %d: want a code without spaces, then optionally a tab and its destination", number)
		}
		links = append(links, Link{Code: code, Location: location})
	}
	return links, nil
}

// WriteLinks reverses ReadLinks.
func WriteLinks(w io.Writer, links []Link) error {
	out := bufio.NewWriter(w)
	for _, l := range links {
		fmt.Fprintf(out, "%s\t%s\n", l.Code, l.Location)
	}
	if err := out.Flush(); err != nil {
		return fmt.Errorf("write links: %w", err)
	}
	return nil
}
