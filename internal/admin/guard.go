package admin

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/pipeline/pipeline/internal/config"
)

// guard decides who may ask. A loopback listener need have no token, so it must keep out the web
// pages that a browser on the same machine runs: by their origin, and by the Host header when a
// page has pointed its own name at 127.0.0.1. Any other listener has a token and goes by many names.
type guard struct {
	token    atomic.Pointer[token]
	loopback bool
}

func newGuard(settings config.Admin, loopback bool) *guard {
	g := &guard{loopback: loopback}
	g.token.Store(newToken(settings.Token))
	return g
}

// public checks every request.
func (g *guard) public(next http.Handler) http.Handler {
	return handler(func(w http.ResponseWriter, r *http.Request) error {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		switch {
		case g.loopback && !isLoopbackName(r.Host):
			return refuse(http.StatusForbidden, "the Host header names another host: use localhost or the listener's loopback address")
		case r.ContentLength != 0 && !isTrace(r):
			w.Header().Set("Connection", "close")
			return refuse(http.StatusRequestEntityTooLarge, "this route takes no body: put parameters in the query")
		}
		next.ServeHTTP(w, r)
		return nil
	})
}

// private checks a request that reads the daemon's state or changes it.
func (g *guard) private(next http.Handler) http.Handler {
	return handler(func(w http.ResponseWriter, r *http.Request) error {
		token := g.token.Load()
		switch {
		case isCrossOrigin(r):
			return refuse(http.StatusForbidden, "a page from another origin may not use the admin API")
		case !token.credentials.Allows(r):
			w.Header().Set("WWW-Authenticate", token.credentials.Challenge())
			return refuse(http.StatusUnauthorized, "the admin token is missing or wrong")
		}
		ctx, cancel := context.WithCancelCause(r.Context())
		defer cancel(nil)
		defer context.AfterFunc(token.valid, func() { cancel(errTokenChanged) })()
		next.ServeHTTP(w, r.WithContext(ctx))
		return nil
	})
}

func isLoopbackName(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	ip := net.ParseIP(host)
	// No host at all is HTTP/1.0, which load balancers probe with and browsers do not speak.
	return hostPort == "" || strings.EqualFold(host, "localhost") || ip.IsLoopback() || ip.IsUnspecified()
}

// isCrossOrigin covers reads as well as changes: a page cannot see the answer, but it could hold taps open.
func isCrossOrigin(r *http.Request) bool {
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" {
		return site != "same-origin" && site != "none"
	}
	origin := r.Header.Get("Origin")
	parsed, err := url.Parse(origin)
	return origin != "" && (err != nil || parsed.Host == "" || parsed.Host != r.Host)
}
