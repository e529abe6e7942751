package web

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestVisitorsAnsweredTogetherEachGetTheirOwnLink(t *testing.T) {
	const visitors, rounds = 100, 20
	f := newFixture(t)
	destination := func(i int) string { return fmt.Sprintf("https://example.com/%d/%s", i, strings.Repeat("x", i*37%300)) }
	conns, replies := make([]net.Conn, visitors), make([]*bufio.Reader, visitors)
	for i := range conns {
		f.origin.Put(fmt.Sprint("v", i), destination(i))
		conn, err := net.Dial("tcp", f.addr)
		require.NoError(t, err)
		defer conn.Close()
		conns[i], replies[i] = conn, bufio.NewReader(conn)
	}
	for round := range rounds {
		for i, conn := range conns {
			_, err := io.WriteString(conn, request(fmt.Sprint("GET /v", (i+round)%visitors)))
			require.NoError(t, err)
		}
		for i, reply := range replies {
			resp, err := http.ReadResponse(reply, nil)
			require.NoError(t, err)
			require.NoError(t, resp.Body.Close())
			require.Equal(t, destination((i+round)%visitors), resp.Header.Get("Location"))
		}
	}
}
