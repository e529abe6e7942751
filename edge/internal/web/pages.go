package web

import (
	"fmt"
	"net/http"

	"github.com/valyala/fasthttp"

	"waypost/shared/link"
)

// pageFormat takes a title and a sentence. No page holds anything that a visitor sent.
const pageFormat = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width,initial-scale=1">
<meta name="robots" content="noindex">
<title>%[1]s</title>
<style>:root{color-scheme:light dark}body{font:1.1rem/1.5 system-ui,sans-serif;max-width:32rem;margin:20vh auto;padding:0 1.5rem}h1{font-size:1.5rem}</style>
<h1>%[1]s</h1>
<p>%[2]s</p>
</html>
`

// pages holds the body for each status that is not a redirect.
type pages map[int]string

func newPages() pages {
	p := pages{}
	for status, text := range map[int][2]string{
		http.StatusBadRequest:                  {"Bad request", "This request could not be read."},
		http.StatusNotFound:                    {"Link not found", "There is no link at this address. Check that it was copied whole."},
		http.StatusMethodNotAllowed:            {"Method not allowed", "This link answers GET and HEAD requests."},
		http.StatusRequestTimeout:              {"Request timed out", "The request took too long to arrive."},
		http.StatusGone:                        {"Link no longer available", "This link has expired or was removed by its owner."},
		http.StatusRequestEntityTooLarge:       {"Request too large", "A request's body can be at most 64 KiB."},
		http.StatusRequestHeaderFieldsTooLarge: {"Request too large", "A request's headers can be at most 32 KiB. Clearing this site's cookies may help."},
		http.StatusTooManyRequests:             {"Too many unknown links", "Your address has asked for many links that do not exist. Try again in a moment."},
		http.StatusServiceUnavailable:          {"Please try again", "This link cannot be looked up just now. Try again in a few seconds."},
	} {
		p[status] = fmt.Sprintf(pageFormat, text[0], text[1])
	}
	return p
}

func (p pages) write(resp *fasthttp.Response, status int) {
	resp.SetStatusCode(status)
	resp.Header.SetContentType("text/html; charset=utf-8")
	resp.Header.Set(fasthttp.HeaderCacheControl, link.NoStore)
	switch status {
	case http.StatusServiceUnavailable, http.StatusTooManyRequests:
		resp.Header.Set(fasthttp.HeaderRetryAfter, "2")
	case http.StatusMethodNotAllowed:
		resp.Header.Set(fasthttp.HeaderAllow, "GET, HEAD")
	}
	resp.SetBodyString(p[status])
}
