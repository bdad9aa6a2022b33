package httpserver

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"
)

// For each request net/http's server starts a goroutine, makes a context and reads the socket once more,
// which is an eighth of what a small POST of events costs. So a connection begins by serving plain uploads
// directly: see [parseUpload]. This happens within net/http's first read, and in its buffer. That read
// returns with the first request of any other kind, and net/http has the connection from then on. So
// whatever is unusual or malformed is still judged by net/http alone.

// largestUpload is the longest body that is served directly. For a longer one the saving is negligible.
const largestUpload = 256 << 10

// directConn is a connection while its requests are served directly.
type directConn struct {
	conn    *Conn
	handler Handler
	peer    string

	buffer  []byte
	pending []byte // the part of buffer that has been received and not used
	unread  int    // how much is left of the current request's body, in pending or still to come
	// Some clients end a POST with a line break that its length leaves out. This many such bytes may be skipped.
	strayAllowed int

	// gone is made when a handler asks whether its client has left. A goroutine then reads the socket, and has
	// buffer and pending until it closes watched.
	gone, watched chan struct{}

	response directResponse
}

// serve answers plain uploads. Like a read, it returns the start of the first other request, or an error.
func (d *directConn) serve(buffer []byte) (int, error) {
	c, s := d.conn, d.conn.server
	d.buffer = buffer
	for {
		if err := d.awaitRequest(); err != nil {
			return 0, err
		}
		request, headerSize := parseUpload(d.pending)
		if request == nil {
			c.setIdleDeadline() // for the rest of the header
			return copy(buffer, d.pending), nil
		}
		d.pending = d.pending[headerSize:]
		if keepAlive := d.answer(request); !keepAlive {
			return 0, io.EOF
		}
		s.track(c, http.StateIdle)
		c.setIdleDeadline()
	}
}

// awaitRequest returns once pending has the start of a request.
func (d *directConn) awaitRequest() error {
	for {
		switch {
		case len(d.pending) == 0:
			if err := d.receive(); err != nil {
				return err
			}
		case d.strayAllowed > 0 && (d.pending[0] == '\r' || d.pending[0] == '\n'):
			d.strayAllowed--
			d.pending = d.pending[1:]
		default:
			d.strayAllowed = 0
			return nil
		}
	}
}

// receive adds one read of the socket to pending, which must be shorter than buffer.
func (d *directConn) receive() error {
	kept := copy(d.buffer, d.pending)
	n, err := d.conn.Conn.Read(d.buffer[kept:])
	d.pending = d.buffer[:kept+n]
	if n > 0 {
		return nil // the next read meets the error again
	}
	return err
}

// answer serves a request, and reports whether the connection can take another.
func (d *directConn) answer(request *http.Request) bool {
	d.unread = int(request.ContentLength)
	request.Body = (*directBody)(d)
	request.RemoteAddr = d.peer
	d.response.reset(d)
	d.handle(request)
	if err := d.response.finish(); err != nil || d.response.closes() {
		return false
	}
	_ = d.conn.SetWriteDeadline(time.Time{})
	d.pending = d.pending[d.unread:]
	if request.Method == http.MethodPost {
		d.strayAllowed = len("\r\n\r\n")
	}
	return true
}

func (d *directConn) handle(request *http.Request) {
	defer d.stopWatching()
	d.conn.server.serveHTTP1(&d.response, request, d.conn, d.handler)
}

// awaitsBody reports whether some of the request's body has not been received.
func (d *directConn) awaitsBody() bool {
	return d.unread > 0 && d.unread > len(d.pending) // with nothing unread, a watcher may have pending
}

// watch returns a channel that closes if the client leaves. That cannot be seen behind a body that is
// still to be read, and the channel is then nil.
func (d *directConn) watch() <-chan struct{} {
	if d.gone != nil || d.unread > 0 {
		return d.gone
	}
	d.gone = make(chan struct{})
	d.watched = make(chan struct{})
	_ = d.conn.SetReadDeadline(time.Time{})
	go func() {
		defer close(d.watched)
		if err := d.receive(); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			close(d.gone)
		}
	}()
	return d.gone
}

func (d *directConn) stopWatching() {
	if d.gone == nil {
		return
	}
	_ = d.conn.SetReadDeadline(time.Unix(1, 0))
	<-d.watched
	d.gone = nil
}

// directBody reads the body of the current request.
type directBody directConn

func (b *directBody) Read(p []byte) (n int, err error) {
	if b.unread == 0 {
		return 0, io.EOF
	}
	p = p[:min(len(p), b.unread)]
	if len(b.pending) > 0 {
		n = copy(p, b.pending)
		b.pending = b.pending[n:]
	} else {
		n, err = b.conn.Conn.Read(p)
	}
	b.unread -= n
	switch {
	case b.unread == 0:
		return n, io.EOF
	case errors.Is(err, io.EOF):
		return n, io.ErrUnexpectedEOF
	}
	return n, err
}

func (*directBody) Close() error { return nil }

// headerReader presents a header to net/http's parser.
type headerReader struct {
	text     bytes.Reader
	buffered bufio.Reader
}

var headerReaders = sync.Pool{New: func() any { return new(headerReader) }}

// parseUpload returns the request that data starts with and the size of its header, if that is all in data
// and the request is a plain upload. Otherwise it returns nil. The request has no usable body yet.
func parseUpload(data []byte) (request *http.Request, headerSize int) {
	const end = "\r\n\r\n"
	before, _, whole := bytes.Cut(data, []byte(end))
	if !whole {
		return nil, 0
	}
	headerSize = len(before) + len(end)
	reader := headerReaders.Get().(*headerReader)
	defer headerReaders.Put(reader)
	reader.text.Reset(data[:headerSize])
	defer reader.text.Reset(nil)
	reader.buffered.Reset(&reader.text)

	request, err := http.ReadRequest(&reader.buffered)
	endedEarly := reader.buffered.Buffered()+reader.text.Len() > 0 // at a bare line feed
	if err != nil || endedEarly || !isPlainUpload(request) {
		return nil, 0
	}
	return request, headerSize
}

// isPlainUpload reports whether a request is a valid POST or PUT of HTTP/1.1, with a short body of known
// length, that asks nothing special of its connection.
func isPlainUpload(r *http.Request) bool {
	switch {
	case r.Method != http.MethodPost && r.Method != http.MethodPut:
		return false
	case r.Proto != "HTTP/1.1" || r.Close || !strings.HasPrefix(r.RequestURI, "/"):
		return false
	case r.ContentLength < 0 || r.ContentLength > largestUpload:
		return false
	case r.Header["Expect"] != nil || r.Header["Upgrade"] != nil:
		return false
	case r.Host == "" || !httpguts.ValidHostHeader(r.Host):
		return false
	}
	// net/http's server checks these after its parser.
	for name, values := range r.Header {
		if !httpguts.ValidHeaderFieldName(name) {
			return false
		}
		for _, value := range values {
			if !httpguts.ValidHeaderFieldValue(value) {
				return false
			}
		}
	}
	return true
}
