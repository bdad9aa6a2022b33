//go:build soak

package soak

import (
	"cmp"
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"sync"
)

// routes are those that faults strike. "spare" takes the copies that best-effort outputs send.
var routes = append([]string{"durable", "ordered", "confirmed", "streams", "spare"}, drawnPipelines...)

type mood int

const (
	healthy mood = iota
	stalled
	failing
	resetting // it takes the events, and breaks the connection in place of an answer
)

// destination is the HTTP server that every pipeline delivers to, each at a route of its own.
type destination struct {
	observe func(route string, lines []byte)

	mu       sync.Mutex
	changed  *sync.Cond
	moods    map[string]mood
	requests map[string]int
}

func newDestination(observe func(string, []byte)) *destination {
	d := &destination{observe: observe, moods: map[string]mood{}, requests: map[string]int{}}
	d.changed = sync.NewCond(&d.mu)
	return d
}

func (d *destination) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var reader io.Reader = r.Body
	if r.Header.Get("Content-Encoding") == "gzip" {
		inflated, err := gzip.NewReader(r.Body)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		reader = inflated
	}
	body, err := io.ReadAll(reader)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	if lines, err := linesOf(r, body); err == nil {
		body = lines // or else the oracle finds it altered
	}
	route := cmp.Or(r.Header.Get("X-Route"), strings.TrimPrefix(r.URL.Path, "/"))
	d.mu.Lock()
	defer d.mu.Unlock()
	for d.moods[route] == stalled {
		d.changed.Wait()
	}
	if d.moods[route] == failing {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	d.observe(route, body)
	if d.moods[route] == resetting {
		panic(http.ErrAbortHandler)
	}
	d.requests[route]++
	confirm(w, r)
}

func (d *destination) set(m mood, routes ...string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, route := range routes {
		d.moods[route] = m
	}
	d.changed.Broadcast()
}

func (d *destination) served(route string) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.requests[route]
}
