//go:build !linux

package lean

import (
	"errors"
	"net"
	"time"
)

// Listen returns ln, made to outlast a lack of file descriptors.
func Listen(ln net.Listener, _ Config) (net.Listener, error) { return patientListener{ln}, nil }

type patientListener struct{ net.Listener }

// Accept retries, because fasthttp stops serving at the first error.
func (l patientListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err == nil || errors.Is(err, net.ErrClosed) {
			return conn, err
		}
		time.Sleep(10 * time.Millisecond)
	}
}
