package httpserver

import (
	"bufio"
	"cmp"
	"io"
	"net/http"
	"net/http/httputil"
	"strconv"
	"sync"
	"time"
)

// mostHeld is how much of an answer's body is held back, so that a short one is sent with its length.
const mostHeld = 2 << 10

var responseWriters = sync.Pool{New: func() any { return new(bufio.Writer) }}

// directResponse is the http.ResponseWriter of a request that is served directly.
type directResponse struct {
	direct *directConn
	header http.Header
	status int
	held   []byte

	// These are set when the header is written.
	out    *bufio.Writer
	chunks io.WriteCloser // over out; nil if the body's length is known
}

func (w *directResponse) reset(direct *directConn) {
	if w.header == nil {
		w.header = http.Header{}
	}
	clear(w.header)
	*w = directResponse{direct: direct, header: w.header}
}

func (w *directResponse) Header() http.Header { return w.header }

func (w *directResponse) WriteHeader(status int) { w.status = cmp.Or(w.status, status) }

func (w *directResponse) Write(p []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	if w.status == http.StatusNoContent {
		return 0, http.ErrBodyNotAllowed
	}
	held := 0
	if w.out == nil {
		held = min(len(p), mostHeld-len(w.held))
		w.held = append(w.held, p[:held]...)
	}
	if held == len(p) {
		return held, nil
	}
	w.start(false)
	n, err := w.writeBody(p[held:])
	return held + n, err
}

// FlushError is for http.ResponseController.
func (w *directResponse) FlushError() error {
	w.start(false)
	return w.out.Flush()
}

// finish sends what is left of the answer.
func (w *directResponse) finish() error {
	w.start(true)
	defer responseWriters.Put(w.out)
	defer w.out.Reset(nil)
	if w.chunks != nil {
		_ = w.chunks.Close()
		_, _ = w.out.WriteString("\r\n")
	}
	return w.out.Flush()
}

// closes reports whether the answer is the connection's last.
func (w *directResponse) closes() bool { return w.header.Get("Connection") == "close" }

// start writes the header and the held body, unless it has done so. complete says that no more will follow.
// Here and in finish, out keeps any error for its next flush.
func (w *directResponse) start(complete bool) {
	if w.out != nil {
		return
	}
	w.WriteHeader(http.StatusOK)
	w.out = responseWriters.Get().(*bufio.Writer)
	w.out.Reset(w.direct.conn.Conn)
	if w.direct.awaitsBody() {
		w.header.Set("Connection", "close")
	}
	if w.header["Content-Type"] == nil && len(w.held) > 0 {
		w.header.Set("Content-Type", http.DetectContentType(w.held))
	}

	head := append(w.out.AvailableBuffer(), "HTTP/1.1 "...)
	head = strconv.AppendInt(head, int64(w.status), 10)
	head = append(head, ' ')
	head = append(head, http.StatusText(w.status)...)
	if w.header["Date"] == nil {
		head = append(head, "\r\nDate: "...)
		head = time.Now().UTC().AppendFormat(head, http.TimeFormat)
	}
	switch {
	case w.status == http.StatusNoContent || w.header["Content-Length"] != nil:
	case complete:
		head = append(head, "\r\nContent-Length: "...)
		head = strconv.AppendInt(head, int64(len(w.held)), 10)
	default:
		head = append(head, "\r\nTransfer-Encoding: chunked"...)
		w.chunks = httputil.NewChunkedWriter(w.out)
	}
	_, _ = w.out.Write(append(head, "\r\n"...))
	_ = w.header.Write(w.out)
	_, _ = w.out.WriteString("\r\n")
	_, _ = w.writeBody(w.held)
}

func (w *directResponse) writeBody(p []byte) (int, error) {
	if w.chunks != nil {
		return w.chunks.Write(p)
	}
	return w.out.Write(p)
}
