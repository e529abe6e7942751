package load

import (
	"bytes"
	"errors"
	"strconv"
)

// maxAnswerBytes has room for the longest destination that Waypost can be set to allow.
const maxAnswerBytes = 64 << 10

var (
	errMalformed = errors.New("answer is not HTTP/1 with a Content-Length")
	errTooLarge  = errors.New("answer is over 64 KiB")
	errSurplus   = errors.New("bytes after the answer")
	errClosed    = errors.New("connection closed before the answer")
	errTimeout   = errors.New("timeout")
)

type answer struct {
	status int
	// location points into the parsed buffer.
	location []byte
	closing  bool
}

// parseAnswer reads all that a connection has received since its request. It does not
// allocate, and whole is false while more is needed.
func parseAnswer(data []byte) (a answer, whole bool, err error) {
	head, body, found := bytes.Cut(data, []byte("\r\n\r\n"))
	if !found {
		if len(data) >= maxAnswerBytes {
			return a, false, errTooLarge
		}
		return a, false, nil
	}
	if len(head) < len("HTTP/1.1 200") || !bytes.HasPrefix(head, []byte("HTTP/1.")) {
		return a, false, errMalformed
	}
	if a.status, err = strconv.Atoi(string(head[9:12])); err != nil {
		return a, false, errMalformed
	}
	length := -1
	for line := range bytes.Lines(head) {
		name, value, _ := bytes.Cut(line, []byte(":"))
		switch {
		case isNamed(name, "Location"):
			a.location = bytes.TrimSpace(value)
		case isNamed(name, "Connection"):
			a.closing = isNamed(bytes.TrimSpace(value), "close")
		case isNamed(name, "Content-Length"):
			if length, err = strconv.Atoi(string(bytes.TrimSpace(value))); err != nil {
				return a, false, errMalformed
			}
		}
	}
	switch {
	case length < 0:
		return a, false, errMalformed
	case length > maxAnswerBytes-(len(data)-len(body)):
		return a, false, errTooLarge
	case len(body) > length:
		return a, false, errSurplus
	}
	return a, len(body) == length, nil
}

func isNamed(text []byte, name string) bool {
	return len(text) == len(name) && bytes.EqualFold(text, []byte(name))
}
