package e2e_test

import (
	"bufio"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/valyala/fasthttp"
)

// conn is a connection to an edge, for tests that decide what is sent on it and when.
type conn struct {
	net.Conn
	replies *bufio.Reader
}

func dial(t *testing.T, addr string) conn {
	t.Helper()
	c, err := net.DialTimeout("tcp", addr, patience)
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return newConn(c)
}

func newConn(c net.Conn) conn { return conn{c, bufio.NewReaderSize(c, 1<<10)} }

func request(path string) string {
	return "GET " + path + " HTTP/1.1\r\nHost: localhost\r\nUser-Agent: " + chrome + "\r\n\r\n"
}

func (c conn) say(text string) error {
	if err := c.SetDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	_, err := io.WriteString(c, text)
	return err
}

func (c conn) hear() (answer, error) {
	resp := fasthttp.AcquireResponse()
	defer fasthttp.ReleaseResponse(resp)
	if err := resp.Read(c.replies); err != nil {
		return answer{}, err
	}
	return answer{resp.StatusCode(), string(resp.Header.Peek("Location"))}, nil
}

func (c conn) ask(text string) (answer, error) {
	if err := c.say(text); err != nil {
		return answer{}, err
	}
	return c.hear()
}
