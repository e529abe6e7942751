package web

import (
	"bufio"
	"bytes"
	"time"

	"github.com/valyala/fasthttp"

	"waypost/edge/internal/lean"
	"waypost/edge/internal/resolve"
	"waypost/shared/link"
)

// noBody is the ContentLength of a request with neither a length nor an encoding.
const noBody = -2

// inline answers the commonest request without fasthttp's server: one whole HTTP/1.1 GET
// or HEAD of a cached link that redirects. It uses that server's parser and writer and
// the same redirect step, and declines everything else, so the two cannot disagree.
type inline struct {
	server *Server
	source bytes.Reader
	reader *bufio.Reader
	req    fasthttp.RequestHeader
	uri    fasthttp.URI
	resp   fasthttp.ResponseHeader
	exchange
}

func (s *Server) newInline(lane uint64) lean.Inline {
	in := &inline{server: s, exchange: exchange{lane: lane}}
	in.reader = bufio.NewReaderSize(&in.source, 8<<10)
	return in
}

// Answer implements lean.Inline.
func (in *inline) Answer(dst, request []byte) (response []byte, keepAlive bool) {
	defer func() {
		if p := recover(); p != nil {
			in.server.reportPanic(p)
			response = nil
		}
	}()
	if !in.parse(request) {
		return nil, false
	}
	t, now := parseTarget(&in.req), time.Now()
	if !in.server.resolver.Cached(t.host, link.FromPath(t.path), &in.row) {
		return nil, false
	}
	in.resp.Reset()
	in.resp.SetNoDefaultContentType(true)
	if in.server.redirect(&in.exchange, t, &in.req, &in.resp, resolve.Cache, now, now) != 0 {
		return nil, false
	}
	keepAlive = !in.req.ConnectionClose() && !in.server.draining.Load()
	if !keepAlive {
		in.resp.SetConnectionClose()
	}
	return in.resp.AppendBytes(dst), keepAlive
}

// parse reports whether request is exactly one request of the kind that is answered inline.
func (in *inline) parse(request []byte) bool {
	if !bytes.HasSuffix(request, []byte("\r\n\r\n")) {
		return false
	}
	in.source.Reset(request)
	in.reader.Reset(&in.source)
	req := &in.req
	return req.Read(in.reader) == nil && in.reader.Buffered()+in.source.Len() == 0 &&
		(req.IsGet() || req.IsHead()) && req.IsHTTP11() && req.ContentLength() == noBody &&
		req.PeekCanonical(bytesOf(fasthttp.HeaderExpect)) == nil &&
		// What the server checks before it calls its handler.
		req.RequestURI()[0] == '/' && bytes.IndexByte(req.Host(), '@') < 0 &&
		in.uri.Parse(req.Host(), req.RequestURI()) == nil
}
