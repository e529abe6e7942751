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

// A read of the replica that the kernel serves from memory takes microseconds. One that
// takes longer than slowRead went to the device, and kept other visitors waiting; such
// reads are left to the server's goroutines for slowReadPenalty times as long.
const (
	slowRead        = 150 * time.Microsecond
	slowReadPenalty = 10
)

// inline answers the commonest request without fasthttp's server: one whole HTTP/1.1 GET
// or HEAD of a held link that redirects. It uses that server's parser and writer and
// the same redirect step, and declines everything else, so the two cannot disagree.
type inline struct {
	server *Server
	source bytes.Reader
	reader *bufio.Reader
	req    fasthttp.RequestHeader
	uri    fasthttp.URI
	resp   fasthttp.ResponseHeader
	exchange
	// diskAfter is when the replica may next be read inline.
	diskAfter time.Time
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
	tier := in.find(t, now)
	if tier == resolve.Nowhere {
		return nil, false
	}
	in.resp.Reset()
	in.resp.SetNoDefaultContentType(true)
	if in.server.redirect(&in.exchange, t, &in.req, &in.resp, tier, now, now) != 0 {
		return nil, false
	}
	keepAlive = !in.req.ConnectionClose() && !in.server.draining.Load()
	if !keepAlive {
		in.resp.SetConnectionClose()
	}
	return append(dst, in.resp.Header()...), keepAlive // AppendBytes would overwrite dst
}

func (in *inline) find(t target, now time.Time) resolve.Tier {
	resolver, code := in.server.resolver, link.FromPath(t.path)
	if now.Before(in.diskAfter) {
		if resolver.Cached(t.host, code, &in.row) {
			return resolve.Cache
		}
		return resolve.Nowhere
	}
	tier, _ := resolver.Held(t.host, code, &in.row) // the server meets the same error, and answers it
	if tier != resolve.Cache {
		if took := time.Since(now); took > slowRead {
			in.diskAfter = now.Add(took + min(took*slowReadPenalty, time.Second))
		}
	}
	return tier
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
		in.uri.Parse(req.Host(), bytesOf("/")) == nil // Read has checked the path
}
