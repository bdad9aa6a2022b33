package outputtest

import (
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// Request is one that a [Server] has received.
type Request struct {
	*http.Request
	// Text is its body, inflated.
	Text string
}

// Server is an HTTP server on loopback that keeps its requests.
type Server struct {
	*httptest.Server

	mu       sync.Mutex
	requests []Request
}

// Serve starts a server, with TLS unless config is nil. A nil answer is 200 for everything.
func Serve(t testing.TB, config *tls.Config, answer func(http.ResponseWriter, Request)) *Server {
	s := new(Server)
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		text, err := readBody(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		request := Request{r, string(text)}
		s.mu.Lock()
		s.requests = append(s.requests, request)
		s.mu.Unlock()
		if answer != nil {
			answer(w, request)
		}
	}))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.TLS = config
	if config == nil {
		s.Start()
	} else {
		s.StartTLS()
	}
	t.Cleanup(s.Close)
	return s
}

// Requests returns those received so far.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func readBody(r *http.Request) ([]byte, error) {
	switch r.Header.Get("Content-Encoding") {
	case "gzip":
		inflated, err := gzip.NewReader(r.Body)
		if err != nil {
			return nil, err
		}
		return io.ReadAll(inflated)
	case "zstd":
		inflated, err := zstd.NewReader(r.Body)
		if err != nil {
			return nil, err
		}
		defer inflated.Close()
		return io.ReadAll(inflated)
	}
	return io.ReadAll(r.Body)
}
