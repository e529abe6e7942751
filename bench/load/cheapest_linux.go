package load

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

type slotState int

const (
	// idle has no socket, and the next sweep opens one.
	idle slotState = iota
	sending
	receiving
	// closing has its answer and waits for the server to close.
	closing
)

// slot is one client of the closed loop.
type slot struct {
	index int32
	state slotState
	fd    int
	// watched is the set of events that epoll reports for fd.
	watched  uint32
	link     *Link
	began    time.Duration
	request  []byte
	sent     int
	received []byte
}

// poller drives every connection from one goroutine, at two system calls per request
// on keep-alive. Its times count from start.
type poller struct {
	cfg      *Config
	family   int
	addr     unix.Sockaddr
	epoll    int
	slots    []slot
	visitor  *visitor
	result   *Result
	start    time.Time
	open     int
	draining bool
	// connected are new connections, whose requests go out together before the next wait.
	// A client's side of a connection costs more than the server's, so requests sent one
	// by one would each wake the server, and the time measured would be that of waking.
	connected []*slot
}

func driveCheapest(ctx context.Context, cfg *Config, addr netip.AddrPort, result *Result) error {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return fmt.Errorf("create epoll: %w", err)
	}
	defer unix.Close(epoll)

	p := poller{cfg: cfg, epoll: epoll, visitor: newVisitor(cfg, 0), result: result, start: time.Now()}
	if ip, port := addr.Addr(), int(addr.Port()); ip.Is4() {
		p.family, p.addr = unix.AF_INET, &unix.SockaddrInet4{Addr: ip.As4(), Port: port}
	} else {
		p.family, p.addr = unix.AF_INET6, &unix.SockaddrInet6{Addr: ip.As16(), Port: port}
	}
	for i := int32(0); int(i) < cfg.Connections; i++ {
		p.slots = append(p.slots, slot{index: i, received: make([]byte, 0, maxAnswerBytes)})
	}
	defer func() {
		for i := range p.slots {
			p.hangUp(&p.slots[i])
		}
	}()
	return p.run(ctx)
}

func (p *poller) run(ctx context.Context) error {
	events := make([]unix.EpollEvent, len(p.slots))
	var nextSweep time.Duration
	for {
		now := time.Since(p.start)
		p.draining = now >= p.cfg.Duration || ctx.Err() != nil
		if now >= nextSweep {
			p.sweep(now)
			nextSweep = now + retryPause
		}
		for _, s := range p.connected {
			if s.state == sending { // Unless the sweep timed it out.
				p.send(s)
			}
		}
		p.connected = p.connected[:0]
		if p.draining && p.open == 0 {
			return nil
		}
		n, err := unix.EpollWait(p.epoll, events, int(retryPause.Milliseconds()))
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return fmt.Errorf("wait on epoll: %w", err)
		}
		for _, event := range events[:n] {
			p.advance(&p.slots[event.Fd], event.Events)
		}
	}
}

// sweep starts the idle slots and times out the stuck ones.
func (p *poller) sweep(now time.Duration) {
	for i := range p.slots {
		switch s := &p.slots[i]; {
		case s.state == idle:
			p.begin(s)
		case now-s.began < p.cfg.Timeout:
		case s.state == closing:
			p.hangUp(s)
		default:
			p.fail(s, errTimeout)
		}
	}
}

func (p *poller) advance(s *slot, events uint32) {
	switch s.state {
	case idle:
	case sending:
		p.send(s)
	case receiving:
		p.receive(s, events&unix.EPOLLRDHUP != 0)
	case closing:
		p.hangUp(s)
		p.begin(s)
	}
}

// begin sends the slot's next request, on a new connection if it has none.
func (p *poller) begin(s *slot) {
	if p.draining {
		p.hangUp(s)
		return
	}
	s.request, s.link = p.visitor.next(s.request)
	s.began, s.sent, s.received = time.Since(p.start), 0, s.received[:0]
	if s.state != idle {
		p.send(s)
	} else if err := p.connect(s); err != nil {
		p.fail(s, err)
	} else {
		p.connected = append(p.connected, s)
	}
}

func (p *poller) connect(s *slot) error {
	fd, err := unix.Socket(p.family, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	s.fd, s.state, s.watched = fd, sending, 0
	p.open++
	if err := unix.Connect(fd, p.addr); !errors.Is(err, unix.EINPROGRESS) {
		return err
	}
	return nil
}

func (p *poller) send(s *slot) {
	n, errno := transfer(unix.SYS_SENDTO, s.fd, s.request[s.sent:])
	if errno != 0 && errno != unix.EAGAIN {
		p.fail(s, errno)
		return
	}
	events := uint32(unix.EPOLLIN | unix.EPOLLRDHUP)
	s.state = receiving
	if s.sent += n; s.sent < len(s.request) {
		s.state, events = sending, unix.EPOLLOUT
	}
	if err := p.watch(s, events); err != nil {
		p.fail(s, err)
	}
}

func (p *poller) receive(s *slot, peerClosed bool) {
	filled := len(s.received)
	n, errno := transfer(unix.SYS_RECVFROM, s.fd, s.received[filled:cap(s.received)])
	switch {
	case errno == unix.EAGAIN:
		return
	case errno != 0:
		p.fail(s, errno)
		return
	case n == 0:
		p.fail(s, errClosed)
		return
	}
	s.received = s.received[:filled+n]
	a, whole, err := parseAnswer(s.received)
	if err != nil {
		p.fail(s, err)
		return
	}
	if !whole {
		return
	}
	p.result.addAnswer(s.link, a, time.Since(p.start)-s.began)
	if peerClosed {
		p.hangUp(s)
	} else if a.closing || p.cfg.ConnectionPerClick {
		s.state = closing
		return
	}
	p.begin(s)
}

func (p *poller) watch(s *slot, events uint32) error {
	if s.watched == events {
		return nil
	}
	op := unix.EPOLL_CTL_MOD
	if s.watched == 0 {
		op = unix.EPOLL_CTL_ADD
	}
	s.watched = events
	return unix.EpollCtl(p.epoll, op, s.fd, &unix.EpollEvent{Events: events, Fd: s.index})
}

func (p *poller) fail(s *slot, err error) {
	p.result.addError(err)
	p.hangUp(s)
}

func (p *poller) hangUp(s *slot) {
	if s.state != idle {
		// A process being forked holds a copy of the socket, so closing alone could leave it in the set.
		_ = unix.EpollCtl(p.epoll, unix.EPOLL_CTL_DEL, s.fd, nil)
		_ = unix.Close(s.fd)
		s.state = idle
		p.open--
	}
}

// transfer sends or receives without telling Go's scheduler, which is safe because the
// socket never blocks. buf must not be empty.
func transfer(call uintptr, fd int, buf []byte) (int, unix.Errno) {
	//nolint:gosec // The kernel needs the buffer's address, and returns at most its length.
	n, _, errno := unix.RawSyscall6(call, uintptr(fd), uintptr(unsafe.Pointer(&buf[0])), uintptr(len(buf)), unix.MSG_NOSIGNAL, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), 0 //nolint:gosec // As above.
}
