package httpserver

import (
	"bytes"
	"container/list"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/pipeline/pipeline/internal/intake"
)

const (
	// maxHeaderBytes is what net/http allows a header, before adding 4 KiB of its own.
	maxHeaderBytes = 12 << 10
	// maxHeaderLines bounds the map that a header is parsed into, which is far larger than its text.
	maxHeaderLines = 100
	// maxSubject bounds what is kept of a client certificate's subject.
	maxSubject = 512
)

var errLongHeader = errors.New("too many header lines")

// Conn is a client's connection. Its exported methods are for the handler of its current request.
type Conn struct {
	net.Conn // raw, TLS over it, or a stream of either

	raw            net.Conn
	handshake      *tls.Conn   // until the first read
	subject        string      // of the client's certificate
	direct         *directConn // until a request needs net/http
	server         *Server
	header         headerMeter
	body           body
	reminder       atomic.Pointer[reminder]
	dropped        atomic.Bool
	hasLargeBuffer bool

	// Guarded by server.mu.
	waiting   *list.Element // in server.idle or server.fresh, while there is no request
	graceEnds time.Time
	streams   int // of HTTP/2, whose handlers are running
}

// Read is for net/http.
func (c *Conn) Read(p []byte) (int, error) {
	if secure := c.handshake; secure != nil {
		c.handshake = nil
		if err := secure.Handshake(); err != nil {
			c.explain(err)
			return 0, io.EOF
		}
		if certificates := secure.ConnectionState().PeerCertificates; len(certificates) > 0 {
			subject := certificates[0].Subject.String()
			c.subject = subject[:min(len(subject), maxSubject)]
		}
	}
	if c.direct != nil {
		n, err := c.direct.serve(p)
		c.direct = nil
		c.header.count(p[:n])
		return n, err
	}
	if c.header.exceeded() {
		return 0, errLongHeader
	}
	n, err := c.Conn.Read(p)
	for n == 0 && err != nil {
		due := c.takeReminder(err)
		if due == nil {
			break
		}
		if err := due.call(); err != nil {
			return 0, err
		}
		c.setBodyDeadline()
		n, err = c.Conn.Read(p)
	}
	c.header.count(p[:n])
	return n, err
}

// Peer returns the client's address, and the subject of its certificate if it has one.
func (c *Conn) Peer() (address netip.AddrPort, subject string) {
	return c.raw.RemoteAddr().(*net.TCPAddr).AddrPort(), c.subject
}

// Gone returns a channel that closes if the client leaves after it has sent its whole request.
func (c *Conn) Gone() <-chan struct{} {
	if c.direct != nil {
		return c.direct.watch()
	}
	return c.body.request.Context().Done()
}

func (c *Conn) setIdleDeadline() {
	var deadline time.Time
	if timeout := c.server.settings.IdleTimeout; timeout > 0 {
		deadline = time.Now().Add(timeout)
	}
	_ = c.SetReadDeadline(deadline)
}

// CloseWrite lets net/http end its last answer without a reset.
func (c *Conn) CloseWrite() error {
	return c.Conn.(interface{ CloseWrite() error }).CloseWrite()
}

// explain reports a failed TLS handshake.
func (c *Conn) explain(err error) {
	if errors.Is(err, io.EOF) || errors.Is(err, net.ErrClosed) {
		return // a port check, or our own doing
	}
	c.server.logger.Warn("a TLS handshake failed", "peer", c.raw.RemoteAddr().String(), "error", err)
	c.server.countRefusal(intake.HandshakeFailed, err.Error())
	if plain, ok := errors.AsType[tls.RecordHeaderError](err); ok && plain.Conn != nil {
		_, _ = io.WriteString(c.raw, "HTTP/1.0 400 Bad Request\r\nContent-Type: application/json\r\n\r\n"+
			`{"reason":"BAD_REQUEST","message":"this port speaks TLS: use https://"}`+"\n")
	}
}

// drop closes the socket at once, where closing TLS would first try to write.
func (c *Conn) drop() {
	c.dropped.Store(true)
	_ = c.raw.Close()
}

// headerMeter counts the lines of a header that is still arriving. It is atomic because net/http
// reads from a second goroutine to notice a disconnect.
type headerMeter struct {
	expected atomic.Bool
	lines    atomic.Int64
}

func (m *headerMeter) expect(header bool) {
	m.expected.Store(header)
	m.lines.Store(0)
}

func (m *headerMeter) count(read []byte) {
	if m.expected.Load() {
		m.lines.Add(int64(bytes.Count(read, []byte{'\n'})))
	}
}

// exceeded is asked before a read. The last read of a header may take in lines of the body too, but
// no other follows it until the header has been parsed.
func (m *headerMeter) exceeded() bool { return m.lines.Load() > maxHeaderLines+1 }
