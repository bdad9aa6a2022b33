package httpserver

import (
	"net"
	"net/http"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
)

// net/http keeps what a client sends until the handler reads it, up to the connection's flow-control
// window. So a connection is charged its whole window, and one stream, for as long as it is open. Each
// further stream is charged while its handler runs, and is refused if that does not fit.
const (
	// http2Cost is what HTTP/2 adds to a connection beside its window: a frame, the tables of header
	// compression, a write buffer and the goroutines that read and write.
	http2Cost = 44 << 10
	// streamCost covers a handler's goroutine, its header, and its read and write buffers.
	streamCost = 28 << 10

	maxStreams     = 16
	maxFrame       = 16 << 10
	smallestWindow = 64 << 10
	largestWindow  = 2 << 20
)

// window returns how much a client may send on a connection ahead of the handlers.
func (s *Server) window() int {
	if s.settings.ReceiveBuffer == nil {
		return smallestWindow
	}
	return min(max(int(*s.settings.ReceiveBuffer), smallestWindow), largestWindow)
}

func (s *Server) enableHTTP2(server *http.Server) {
	server.Protocols = new(http.Protocols)
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true) // TLS is within Conn, where net/http does not see it
	server.HTTP2 = &http.HTTP2Config{
		MaxConcurrentStreams:          maxStreams,
		MaxReadFrameSize:              maxFrame,
		MaxReceiveBufferPerConnection: s.window(),
		MaxReceiveBufferPerStream:     s.window(),
		WriteByteTimeout:              drainTime,
	}
}

// stream is one request of an HTTP/2 connection. It has deadlines of its own.
type stream struct {
	net.Conn
	control *http.ResponseController
}

func (s stream) SetReadDeadline(t time.Time) error  { return s.control.SetReadDeadline(t) }
func (s stream) SetWriteDeadline(t time.Time) error { return s.control.SetWriteDeadline(t) }

func (c *Conn) isStream() bool {
	_, ok := c.Conn.(stream)
	return ok
}

// serveStream answers a request of an HTTP/2 connection, with a Conn of its own.
func (s *Server) serveStream(w http.ResponseWriter, r *http.Request, parent *Conn, handler Handler) {
	c := &Conn{Conn: stream{parent.Conn, http.NewResponseController(w)}, raw: parent.raw, subject: parent.subject, server: s}
	others, open := s.startStream(parent)
	if !open {
		return
	}
	defer s.endStream(parent)
	if others > 0 {
		if !s.pin(streamCost) {
			c.begin(r)
			s.refuseForMemory(w, c, "open connections and streams have reached their memory limit; raise memory.limit")
			return
		}
		defer s.memory.Release(streamCost, accounting.Pinned)
	}
	s.answer(w, r, c, handler)
}

// startStream counts a handler, which may outlive its connection, among what Serve waits for. It returns
// how many others the connection has, unless that has closed.
func (s *Server) startStream(c *Conn) (others int, open bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, listed := s.conns[c]; !listed || c.dropped.Load() {
		return 0, false
	}
	s.open.Add(1)
	c.streams++
	return c.streams - 1, true
}

func (s *Server) endStream(c *Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c.streams--
	s.releaseIfUnusedLocked(c)
	s.open.Done()
}
