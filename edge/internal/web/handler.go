package web

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"runtime/debug"
	"time"

	"github.com/valyala/fasthttp"

	"waypost/edge/internal/resolve"
	"waypost/shared/clicks"
	"waypost/shared/feed"
	"waypost/shared/link"
	"waypost/shared/ops"
)

// exchange is the working memory of one request, kept for the next so that none is allocated.
type exchange struct {
	row      feed.Row
	location []byte
	lane     uint64
	served   uint64
}

// handle answers any request.
func (s *Server) handle(ctx *fasthttp.RequestCtx) {
	defer func() {
		if p := recover(); p != nil {
			s.reportPanic(p)
			ctx.Response.Reset()
			s.pages.write(&ctx.Response, http.StatusServiceUnavailable)
			ctx.SetConnectionClose()
		}
	}()
	if s.draining.Load() {
		ctx.SetConnectionClose()
	}
	req, t := &ctx.Request.Header, parseTarget(&ctx.Request.Header)
	switch {
	case len(req.RawHeaders()) > maxHeaderBytes+len("\r\n"):
		s.refuse(ctx, http.StatusRequestHeaderFieldsTooLarge, resolve.Nowhere)
	case t.path == ops.HealthPath:
		writeHealth(ctx, nil)
	case t.path == ops.ReadyPath:
		writeHealth(ctx, s.Ready(context.Background()))
	default:
		s.click(ctx, t)
	}
}

func (s *Server) click(ctx *fasthttp.RequestCtx, t target) {
	x := s.exchanges.Get().(*exchange)
	defer s.exchanges.Put(x)
	x.lane = ctx.ConnID()

	admit := func() bool { return !s.misses.Exhausted(s.client(ctx), ctx.Time()) }
	// Not ctx, which is done as soon as a shutdown begins: requests under way should finish.
	tier, err := s.resolver.Resolve(context.Background(), t.host, link.FromPath(t.path), &x.row, admit)
	status := http.StatusNotFound
	switch {
	case errors.Is(err, resolve.ErrNotAdmitted):
		status = http.StatusTooManyRequests
	case err != nil:
		status = http.StatusServiceUnavailable
	case tier != resolve.Nowhere:
		status = s.redirect(x, t, &ctx.Request.Header, &ctx.Response.Header, tier, ctx.Time(), time.Now())
	}
	// Only a 404 is charged, so that a crowd behind one address can still open a cold link.
	if status == http.StatusNotFound && !s.misses.Allow(s.client(ctx), time.Now()) {
		status = http.StatusTooManyRequests
	}
	if status != 0 {
		s.refuse(ctx, status, tier)
	}
}

// client returns the visitor's address, which must not be logged, stored or sent on.
func (s *Server) client(ctx *fasthttp.RequestCtx) netip.Addr {
	peer, _ := netip.AddrFromSlice(ctx.RemoteIP())
	return s.proxies.Address(peer.Unmap(), &ctx.Request.Header)
}

// redirect answers a click on x.row, records it and returns 0. If the link does not
// redirect, it does nothing and returns the status to refuse with.
func (s *Server) redirect(x *exchange, t target, req *fasthttp.RequestHeader, resp *fasthttp.ResponseHeader,
	tier resolve.Tier, start, now time.Time,
) (refusal int) {
	answer := link.Decide(&x.row.Link, link.Visit{Query: t.query, Time: now}, x.location)
	x.location = answer.Location
	if len(answer.Location) == 0 {
		return answer.Status
	}
	// Only 307 and 308 carry a method and its body to the destination.
	if !req.IsGet() && !req.IsHead() && answer.Status < http.StatusTemporaryRedirect {
		return http.StatusMethodNotAllowed
	}
	resp.SetStatusCode(answer.Status)
	resp.SetCanonical(bytesOf(fasthttp.HeaderLocation), answer.Location) // ctx.Redirect would rewrite it
	resp.SetCanonical(bytesOf(fasthttp.HeaderCacheControl), bytesOf(answer.CacheControl))
	resp.SetContentLength(0)

	s.recorder.Record(x.lane, &clicks.Click{
		Link: x.row.ID, Time: now, Automatic: isAutomatic(req), UserAgent: view(req.UserAgent()),
	})
	x.served++
	s.metrics.count(answer.Status, tier, start, x.served)
	return 0
}

func (s *Server) refuse(ctx *fasthttp.RequestCtx, status int, tier resolve.Tier) {
	s.pages.write(&ctx.Response, status)
	s.metrics.count(status, tier, ctx.Time(), ctx.ID())
}

// handleUnreadable answers a request that fasthttp could not parse.
func (s *Server) handleUnreadable(ctx *fasthttp.RequestCtx, err error) {
	status := http.StatusBadRequest
	if _, ok := errors.AsType[*fasthttp.ErrSmallBuffer](err); ok {
		status = http.StatusRequestHeaderFieldsTooLarge
	} else if netErr, ok := errors.AsType[net.Error](err); ok && netErr.Timeout() {
		status = http.StatusRequestTimeout
	} else if errors.Is(err, fasthttp.ErrBodyTooLarge) {
		status = http.StatusRequestEntityTooLarge
	}
	s.pages.write(&ctx.Response, status)
	s.metrics.count(status, resolve.Nowhere, time.Now(), 0)
}

func writeHealth(ctx *fasthttp.RequestCtx, trouble error) {
	ctx.SetContentType("text/plain; charset=utf-8")
	ctx.Response.Header.Set(fasthttp.HeaderCacheControl, link.NoStore)
	if trouble != nil {
		ctx.SetStatusCode(http.StatusServiceUnavailable)
		ctx.SetBodyString(trouble.Error() + "\n")
		return
	}
	ctx.SetBodyString("ok\n")
}

func (s *Server) reportPanic(p any) {
	s.metrics.panics.Inc()
	s.log.Error("panic while answering a request", "panic", p, "stack", string(debug.Stack()))
}
