package lean

import (
	"errors"
	"os"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	maxEvents = 256
	// readSize takes the requests of browsers whole. Larger ones go to the server.
	readSize = 8 << 10
	// tick is how often a loop looks for connections that have timed out.
	tick = time.Second
	// turn is how long a busy loop runs before other goroutines get its core.
	turn = time.Millisecond

	hungUp = unix.EPOLLRDHUP | unix.EPOLLHUP | unix.EPOLLERR
)

// A loop is one goroutine that accepts connections and waits for the ones it holds.
type loop struct {
	listener *listener
	inline   Inline
	epoll    int
	// poller is epoll as a file, so that the loop sleeps in Go's own poller.
	poller *os.File
	raw    syscall.RawConn

	in, out []byte
	now     time.Time // of the current batch of events
	// placed counts the connections that this loop has shared out.
	placed int
	// woke is set when another goroutine has been given work.
	woke bool

	// mu guards the fields below and those of each conn, and is held while a held socket
	// is closed or rearmed, so that neither can happen to a descriptor that was reused.
	mu       sync.Mutex
	conns    map[int32]*conn
	serial   int32
	draining bool
}

func newLoop(l *listener, lane uint64) (*loop, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	lp := &loop{listener: l, epoll: epoll, in: make([]byte, readSize), conns: map[int32]*conn{}}
	if l.cfg.NewInline != nil {
		lp.inline = l.cfg.NewInline(lane)
	}
	err = errors.Join(
		unix.SetNonblock(epoll, true),
		unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, l.fd, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLEXCLUSIVE, Fd: -1}),
	)
	lp.poller = os.NewFile(uintptr(epoll), "epoll")
	if err == nil {
		lp.raw, err = lp.poller.SyscallConn()
	}
	if err != nil {
		return nil, errors.Join(err, lp.poller.Close())
	}
	return lp, nil
}

// interrupt makes the loop look at the listener's state now.
func (lp *loop) interrupt() { _ = lp.poller.SetReadDeadline(time.Unix(1, 0)) }

func (lp *loop) run() {
	defer lp.poller.Close()
	var (
		events    [maxEvents]unix.EpollEvent
		n         int
		turnStart time.Time
	)
	poll := func(epoll uintptr) bool {
		n = ready(epoll, events[:])
		return n > 0
	}
	for lp.tidy() {
		for lp.raw.Read(poll) == nil { // fails at the deadline that tidy set
			lp.now = time.Now()
			for _, event := range events[:n] {
				if event.Fd < 0 {
					// An accept that finds nothing costs more than a poll, so try again only when busy.
					lp.accept(n)
				} else {
					lp.handle(event)
				}
			}
			if lp.woke || lp.now.Sub(turnStart) > turn {
				lp.woke, turnStart = false, lp.now
				runtime.Gosched()
			}
		}
	}
}

func (lp *loop) accept(attempts int) {
	l := lp.listener
	for range attempts {
		if l.open.Load() >= l.maxOpen && !lp.shed() {
			return
		}
		switch fd, errno := accept(l.fd); errno {
		case 0:
			lp.start(fd)
		case unix.EMFILE, unix.ENFILE, unix.ENOBUFS, unix.ENOMEM:
			lp.shed()
			return
		default:
			return
		}
	}
}

// start serves a new connection. One that ends with its first response never meets epoll.
func (lp *loop) start(fd int) {
	if lp.inline == nil {
		lp.handOver(lp.hold(fd, lp.now), step{next: toServer})
		return
	}
	switch s := lp.serve(fd); s.next {
	case toClose:
		closeSocket(fd)
	case toServer, toWriter:
		lp.handOver(lp.hold(fd, lp.now), s)
	case toRest, toFirstRequest:
		timeout := lp.listener.cfg.IdleTimeout
		if s.next == toFirstRequest {
			timeout = lp.listener.cfg.ReadTimeout
		}
		// Whichever loop wakes first accepts, so lasting connections are shared out.
		lp.placed++
		lp.listener.loops[lp.placed%len(lp.listener.loops)].hold(fd, lp.now.Add(timeout))
	}
}

func (lp *loop) handle(event unix.EpollEvent) {
	lp.mu.Lock()
	c := lp.conns[event.Fd]
	if c == nil || c.serial != event.Pad { // closed earlier in this batch
		lp.mu.Unlock()
		return
	}
	lent, readable := c.session, event.Events&(unix.EPOLLIN|hungUp) != 0
	if lent == nil && readable {
		c.deadline = lp.now.Add(lp.listener.cfg.IdleTimeout)
	}
	lp.mu.Unlock()

	if lent != nil {
		lp.woke = lent.wake() || lp.woke
		return
	}
	if !readable {
		return
	}
	switch s := lp.serve(c.fd); {
	case s.next == toServer || s.next == toWriter:
		lp.handOver(c, s)
	case s.next == toClose || event.Events&hungUp != 0: // no further event would report the hang-up
		lp.mu.Lock()
		lp.drop(c)
		lp.mu.Unlock()
	}
}

// A step is what is left to do with a connection after one read.
type step struct {
	next      destination
	data      []byte // unanswered for toServer, unsent for toWriter
	keepAlive bool   // for toWriter
}

type destination int

const (
	toClose destination = iota
	toFirstRequest
	toRest
	toServer
	toWriter
)

// serve reads once from fd and answers inline if it can.
func (lp *loop) serve(fd int) step {
	n, errno := recv(fd, lp.in)
	switch {
	case errno == unix.EAGAIN:
		return step{next: toFirstRequest}
	case errno != 0 || n == 0:
		return step{next: toClose}
	case n == len(lp.in): // more may be waiting, and no further event would say so
		return step{next: toServer, data: lp.in}
	}
	response, keepAlive := lp.inline.Answer(lp.out[:0], lp.in[:n])
	if response == nil {
		return step{next: toServer, data: lp.in[:n]}
	}
	lp.out = response
	switch sent, errno := send(fd, response, !keepAlive); {
	case errno != 0 && errno != unix.EAGAIN:
		return step{next: toClose}
	case sent < len(response):
		return step{next: toWriter, data: response[sent:], keepAlive: keepAlive}
	case keepAlive:
		return step{next: toRest}
	default:
		return step{next: toClose}
	}
}

// handOver lends c to a goroutine that may wait.
func (lp *loop) handOver(c *conn, st step) {
	if c == nil {
		return
	}
	s := newSession(lp, c)
	lp.mu.Lock()
	c.session = s
	lp.mu.Unlock()
	lp.woke = true
	if st.next == toWriter {
		go s.finish(slices.Clone(st.data), st.keepAlive)
		return
	}
	s.unread = slices.Clone(st.data)
	lp.listener.handed <- s
}
