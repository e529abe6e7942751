package lean

import (
	"errors"
	"fmt"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

// maxConnections is below the number at which fasthttp would turn new visitors away.
const maxConnections = 250_000

type listener struct {
	cfg   Config
	fd    int
	addr  net.Addr
	loops []*loop
	// handed carries connections from the loops to Accept.
	handed chan *session

	// open counts the connections that loops hold, and maxOpen caps it.
	open    atomic.Int64
	maxOpen int64

	closing   atomic.Bool
	accepting sync.WaitGroup // loops that may still hand a connection over
	closeOnce sync.Once
}

// Listen takes over the socket of ln, which it closes, and starts one loop for each core.
func Listen(ln net.Listener, cfg Config) (net.Listener, error) {
	fd, err := takeSocket(ln)
	if err != nil {
		return nil, fmt.Errorf("take over the socket on %s: %w", ln.Addr(), err)
	}
	var files unix.Rlimit
	err = errors.Join(
		unix.Getrlimit(unix.RLIMIT_NOFILE, &files),
		// Accepted sockets inherit this, which saves a call on each.
		unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1),
		// Accept only once there is something to read, so that the first read finds the request.
		unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_DEFER_ACCEPT, 1),
	)
	limit := int64(min(files.Cur, maxConnections)) //nolint:gosec // bounded by min
	l := &listener{
		cfg: cfg, fd: fd, addr: ln.Addr(), handed: make(chan *session, maxEvents),
		maxOpen: max(limit-int64(cfg.ReservedFiles), limit/2),
	}
	for lane := uint64(0); err == nil && len(l.loops) < runtime.GOMAXPROCS(0); lane++ {
		var lp *loop
		if lp, err = newLoop(l, lane); err == nil {
			l.loops = append(l.loops, lp)
		}
	}
	for _, lp := range l.loops {
		l.accepting.Add(1)
		go lp.run()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("listen on %s: %w", ln.Addr(), err), l.Close())
	}
	return l, nil
}

// takeSocket returns a descriptor for ln's socket that Go's poller does not watch.
func takeSocket(ln net.Listener) (fd int, err error) {
	defer ln.Close()
	conn, ok := ln.(syscall.Conn)
	if !ok {
		return 0, errors.New("not a TCP listener")
	}
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	var dupErr error
	err = raw.Control(func(original uintptr) { fd, dupErr = unix.FcntlInt(original, unix.F_DUPFD_CLOEXEC, 0) })
	return fd, errors.Join(err, dupErr)
}

// Accept returns the next connection with a request that was not answered inline.
func (l *listener) Accept() (net.Conn, error) {
	s, ok := <-l.handed
	if !ok {
		return nil, net.ErrClosed
	}
	return s, nil
}

// Close stops accepting and closes idle connections. When it returns, nothing more is
// answered inline. The server may finish with the connections that it was handed.
func (l *listener) Close() (err error) {
	l.closeOnce.Do(func() {
		l.closing.Store(true)
		for _, lp := range l.loops {
			lp.interrupt()
		}
		l.accepting.Wait()
		close(l.handed)
		err = unix.Close(l.fd)
	})
	return err
}

func (l *listener) Addr() net.Addr { return l.addr }
